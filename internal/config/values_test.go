package config

import (
	"slices"
	"testing"
)

func TestFilterTakesPatternsAsPeopleTypeThem(t *testing.T) {
	filter := (&Entry{Name: "db", ExcludeTools: []string{"drop", " truncate ", "db__delete_*", "web__query", "d*x"}}).Tools()
	tools := []string{"drop", "truncate", "delete_row", "query", "index"}
	if got := slices.DeleteFunc(slices.Clone(tools), filter.Allows); !slices.Equal(got, tools[:3]) {
		t.Errorf("hidden are %q", got)
	}
	if got := filter.Unmatched(tools); !slices.Equal(got, []string{"web__query", "d*x"}) {
		t.Errorf("unmatched are %q", got)
	}
}
