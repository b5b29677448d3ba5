package config

import (
	"slices"
	"testing"

	"github.com/mcpmux/mcpmux/internal/toolname"
)

func TestPastedToolListsFilter(t *testing.T) {
	for keys, want := range map[string][]string{
		`"tools":["a","b"]`:                         {"a", "b"},
		`"tools":["*"]`:                             {"a", "b", "c"},
		`"tools":"a, c"`:                            {"a", "c"},
		`"tools":[]`:                                {},
		`"tools":{"a":{"approval":"ask"}}`:          {"a", "b", "c"},
		`"tools":["a"],"includeTools":["b"]`:        {"b"},
		`"blockedTools":["b"]`:                      {"a", "c"},
		`"blockedTools":["b"],"excludeTools":["c"]`: {"a"},
	} {
		filter := entryOf(t, `{"command":"x",`+keys+`}`).Tools()
		if got := slices.DeleteFunc([]string{"a", "b", "c"}, func(tool string) bool { return !filter.Allows(tool) }); !slices.Equal(got, want) {
			t.Errorf("%s offers %v, want %v", keys, got, want)
		}
	}
}

func TestPastedTimeoutLimitsACall(t *testing.T) {
	for value, want := range map[string]int{
		`120`: 120_000, `3600`: 3_600_000, `120000`: 120_000, `1.5`: 1500, `"90"`: 90_000, `"2m"`: 120_000, `0`: 0, `1e300`: LongestMs,
		`120,"requestTimeoutMs":5`: 5, `-1`: DefaultRequestTimeoutMs, `"NaN"`: DefaultRequestTimeoutMs, `{}`: DefaultRequestTimeoutMs,
	} {
		e := entryOf(t, `{"command":"x","timeout":`+value+`}`)
		if e.RequestTimeoutMs != want || (len(e.Warnings) > 0) != (want == DefaultRequestTimeoutMs) {
			t.Errorf("%s gives %d ms and %v, want %d", value, e.RequestTimeoutMs, e.Warnings, want)
		}
	}
}

func TestPastedKeysKeepAnApproval(t *testing.T) {
	if entryOf(t, `{"command":"x","timeout":9,"tools":["a"],"blockedTools":["b"]}`).Fingerprint != entryOf(t, `{"command":"x"}`).Fingerprint {
		t.Error("the keys changed the fingerprint")
	}
}

func TestAFilterTakesTheNameThatUsersSee(t *testing.T) {
	const server, tool = "my.db", "table.drop"
	for _, name := range []string{"my_db__table_drop", "my.db__table.drop", "my_db__table_*", "my_db__ta_" + toolname.Hash(server, tool, "")} {
		hides, offers := ToolFilter{Server: server, Exclude: []string{name}}, ToolFilter{Server: server, Include: []string{name}}
		if hides.Allows(tool) || !hides.Allows("query") || !offers.Allows(tool) || offers.Allows("query") || len(hides.Unmatched([]string{tool})) > 0 {
			t.Errorf("%s does not select %s alone", name, tool)
		}
	}
	bare := []string{"table_drop"}
	if (ToolFilter{Exclude: bare}).Allows(tool) || (ToolFilter{Include: bare}).Allows(tool) {
		t.Error("a name that may be another tool's must hide, and not offer")
	}
}
