package servers

import (
	"reflect"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcpmux/mcpmux/ctl/internal/complete"
	"github.com/mcpmux/mcpmux/ctl/internal/configfile"
	"github.com/mcpmux/mcpmux/ctl/internal/edit"
	"github.com/mcpmux/mcpmux/internal/config"
)

// completeChange completes a server, and then its keys and their values.
func completeChange(cmd *cobra.Command, given []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if len(given) == 0 {
		return complete.Server(cmd, given, typed)
	}
	var words []string
	change, err := parseChange(typed)
	if err != nil {
		for name, t := range keyTypes() {
			if t.Kind() == reflect.Map {
				words = append(words, name+".")
			} else if t.Kind() != reflect.Struct {
				words = append(words, name+"=")
			}
		}
		slices.Sort(words)
		return words, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
	}
	var values []string
	switch _, kind, _ := resolveKey(change.Key); {
	case change.Key == "mode":
		values = []string{string(config.Shared), string(config.PerProject), string(config.PerSession)}
	case change.Key == "type":
		values = []string{string(config.Stdio), string(config.HTTP), string(config.SSE)}
	case change.Key == includeTools || change.Key == excludeTools:
		values = complete.Harmless(complete.OwnToolNames(cmd.Context(), ".", given[0]))
	case kind == reflect.Bool || kind == reflect.Pointer:
		values = []string{"true", "false"}
	}
	lastItem := change.Value[strings.LastIndex(change.Value, ",")+1:]
	for _, value := range values {
		words = append(words, strings.TrimSuffix(typed, lastItem)+value)
	}
	return words, cobra.ShellCompDirectiveNoFileComp
}

// completeSetKeys completes a server, and then the keys that its entry has.
func completeSetKeys(cmd *cobra.Command, given []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if len(given) == 0 {
		return complete.Server(cmd, given, typed)
	}
	project, _ := cmd.Flags().GetBool("project")
	f, _ := chooseFile(project) // Without a file there are no keys.
	doc, err := edit.Open(f.path)
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	var keys []string
	for _, member := range edit.Members(doc.Get(configfile.Path(doc, given[0])...)) {
		keys = append(keys, member.Name)
		for _, inner := range edit.Members(member.Value) {
			keys = append(keys, member.Name+"."+inner.Name)
		}
	}
	return slices.DeleteFunc(complete.Harmless(keys), func(key string) bool {
		_, _, err := resolveKey(key)
		return err != nil || slices.Contains(given[1:], key)
	}), cobra.ShellCompDirectiveNoFileComp
}
