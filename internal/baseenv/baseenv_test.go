package baseenv

import (
	"slices"
	"testing"
)

func TestFilterKeepsOnlyTheBase(t *testing.T) {
	got := Filter([]string{"ANTHROPIC_API_KEY=k", "HOME=/h", "LC_TERMINAL=iTerm2", "LC_ALL=C", "PWD=/p", "https_proxy=a=b", "PATHS=x"})
	if want := []string{"HOME=/h", "LC_ALL=C", "https_proxy=a=b"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// os/exec takes a nil environment to mean all of the parent's.
func TestFilterNeverReturnsNil(t *testing.T) {
	if Filter([]string{"SECRET=1"}) == nil {
		t.Error("got nil")
	}
}
