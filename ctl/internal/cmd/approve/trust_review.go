package approve

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/known"
	"github.com/mcpmux/mcpmux/internal/trust"
)

// reviewField is one line of what an entry would do. Its value is quoted as for a
// shell and never cut, so that two different entries never read the same.
type reviewField struct{ label, value string }

// printReview shows what the waiting items of a file would run.
// It masks nothing: the file's author chooses what looks like a secret, so a mask could cover code.
func printReview(out *ui.Printer, file *config.File, waiting []trust.Item) {
	out.Printf("%s asks to run:\n", ui.Bold(ui.Path(file.Path)))
	for _, item := range waiting {
		var fields []reviewField
		var line int
		if item.Entry != nil {
			line, fields = item.Entry.Line, entryFields(file, item)
		} else {
			line, fields = item.Tenant.Line, tenantFields(item.Tenant)
		}
		out.Printf("\n%s (%s, line %d)\n", ui.Bold(ui.ShellWord(item.Name)), ui.Yellow(string(item.State)), line)
		for _, field := range fields {
			out.Hanging(ui.Dim(fmt.Sprintf("  %-9s", field.label)), ui.Plain(field.value))
		}
	}
	out.Printf("\n")
}

func entryFields(file *config.File, item trust.Item) []reviewField {
	e := item.Entry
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
	add("issuer", e.OAuth.Issuer)
	add("scopes", e.OAuth.Scopes...)
	add("cwd", e.Cwd)
	addEach("env", e.Env)
	add("envFile", e.EnvFile)
	fields = append(fields, variableFields(item)...)
	if e.InheritEnv != nil && e.InheritEnv.All {
		add("inherits", "*")
	} else if e.InheritEnv != nil {
		add("inherits", e.InheritEnv.Names...)
	}
	add("ignores", file.IgnoreEnv...)
	add("watches", e.Watch...)
	add("offers", e.IncludeTools...)
	add("hides", e.ExcludeTools...)
	if e.RecordCalls {
		add("records", "calls")
	}
	add("mode", string(known.Decide(known.EntryOf(e)).Mode))
	return fields
}

// variableFields shows a value only if it picks code. The others are the user's own, and no part of the approval.
func variableFields(item trust.Item) []reviewField {
	added := map[string]bool{}
	for _, v := range item.Added {
		added[v.Name] = item.State == trust.Changed
	}
	var fields []reviewField
	for _, v := range item.Variables {
		field := reviewField{"  sets", ui.ShellWord(v.Name)}
		if v.PicksCode {
			field.value += "=" + ui.ShellWord(v.Value)
		}
		if added[v.Name] {
			field.label = "  adds"
		}
		fields = append(fields, field)
	}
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
