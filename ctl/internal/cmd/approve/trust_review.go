package approve

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/trust"
)

// reviewField is one line of what an entry would do. Its value is quoted as for a
// shell and never cut, so that two different entries never read the same.
type reviewField struct{ label, value string }

// PrintReview shows what the waiting items of a file would run.
func PrintReview(out *ui.Printer, file *config.File, waiting []trust.Item, reveal bool) {
	shown := file.Redacted()
	if reveal {
		shown = file
	}
	out.Printf("%s asks to run:\n", ui.Bold(ui.Path(file.Path)))
	anyMasked := false
	for _, item := range waiting {
		var written, fields []reviewField
		var line int
		if item.Entry != nil {
			line, written, fields = item.Entry.Line, entryFields(item.Entry), entryFields(shown.Server(item.Name))
		} else {
			line, written, fields = item.Tenant.Line, tenantFields(item.Tenant), tenantFields(shown.TenantContext)
		}
		out.Printf("\n%s (%s, line %d)\n", ui.Bold(ui.ShellWord(item.Name)), ui.Yellow(string(item.State)), line)
		for i, field := range fields {
			value := ui.Plain(field.value)
			if field != written[i] {
				value, anyMasked = ui.Yellow(field.value), true
			}
			out.Hanging(ui.Dim(fmt.Sprintf("  %-9s", field.label)), value)
		}
	}
	out.Printf("\n")
	if anyMasked {
		// A file's author chooses what looks like a secret, so a mask may cover code.
		out.Hanging(ui.Yellow("note: "), ui.Plain("*** hides what looks like a secret, but could be anything. "+
			"If you did not write this file, read it whole with --show-secrets."))
		out.Printf("\n")
	}
}

func entryFields(e *config.Entry) []reviewField {
	var fields []reviewField
	add := func(label string, words ...string) {
		if slices.ContainsFunc(words, func(word string) bool { return word != "" }) {
			fields = append(fields, reviewField{label, shellWords(words)})
		}
	}
	addEach := func(label string, values map[string]string) {
		for _, name := range slices.Sorted(maps.Keys(values)) {
			fields = append(fields, reviewField{label, ui.ShellWord(name) + "=" + ui.ShellWord(values[name])})
		}
	}
	add("command", append([]string{e.Command}, e.Args...)...)
	add("url", e.URL)
	addEach("header", e.Headers)
	add("clientId", e.OAuth.ClientID)
	add("secret", e.OAuth.ClientSecret)
	add("scopes", e.OAuth.Scopes...)
	add("cwd", e.Cwd)
	addEach("env", e.Env)
	add("envFile", e.EnvFile)
	if e.InheritEnv != nil && !e.InheritEnv.All {
		add("inherits", e.InheritEnv.Names...)
	}
	add("mode", string(e.Mode))
	return fields
}

func tenantFields(t *config.TenantContext) []reviewField {
	fields := []reviewField{{"fetches", ui.ShellWord(t.Path)}}
	if t.BaseURL != "" {
		fields = append(fields, reviewField{"from", ui.ShellWord(t.BaseURL)})
	}
	if t.APIKey == "" {
		return append(fields, reviewField{"sends", "the API_KEY of your environment"})
	}
	return append(fields, reviewField{"sends", ui.ShellWord(t.APIKey)})
}

func shellWords(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = ui.ShellWord(word)
	}
	return strings.Join(quoted, " ")
}
