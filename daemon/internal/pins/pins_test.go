package pins

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

var docs = Key{File: "/home/config.json", Server: "docs"}

// listing takes names and definitions in turn.
func listing(pairs ...string) Listing {
	var o Listing
	for pair := range slices.Chunk(pairs, 2) {
		o.Tools = append(o.Tools, Definition{pair[0], jsonrpc.Raw(pair[1])})
	}
	return o
}

func expect(t *testing.T, s *Store, o Listing, want ...Change) string {
	t.Helper()
	changes, digest, err := s.Check(docs, o)
	if err != nil || !slices.Equal(changes, want) {
		t.Fatalf("Check gave %v, %v; want %v", changes, err, want)
	}
	return digest
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestChangesWaitForApprovalAcrossRestarts(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "pins")
	first, second := listing("a", `{"v":1}`, "b", `{}`), listing("c", `{}`, "b", `{}`, "a", `{"v":2}`)
	first.Instructions, second.Instructions = "old", "new"
	expect(t, Open(dir), first)

	s := Open(dir)
	digest := expect(t, s, second, Change{"", `"old"`, `"new"`}, Change{"a", `{"v":1}`, `{"v":2}`}, Change{"c", "", `{}`})
	if err := s.Approve(docs, listing("a", `{"v":3}`), digest); !errors.Is(err, ErrStale) || s.Revision() != 0 {
		t.Fatalf("approving what was not shown gave %v at revision %d", err, s.Revision())
	}
	must(t, s.Approve(docs, second, digest))
	if s.Revision() != 1 {
		t.Errorf("revision %d after one approval", s.Revision())
	}
	expect(t, s, second)
	expect(t, Open(dir), second)
	expect(t, Open(dir), listing("a", `{"v":1}`), Change{"a", `{"v":2}`, `{"v":1}`})
}

func TestComparisonIsByMeaning(t *testing.T) {
	for _, c := range []struct {
		pinned, current string
		same            bool
	}{
		{`{"a":1,"b":{"c":"é","d":[]}}`, ` { "b": {"d": [ ], "c": "\u00e9"}, "a": 1 }`, true},
		{`{"a": 1, "a": 2}`, `{"a": 1, "a": 2}`, true},
		{"{\"a\": \"\xff\\ud800\"}", "{\"a\": \"\xff\\ud800\"}", true},
		{`{"a":9007199254740993}`, `{"a":9007199254740992}`, false},
		{`{"a":1e400}`, `{"a":1e401}`, false},
		{`{"a":[1,2]}`, `{"a":[2,1]}`, false},
		{`{"a":1,"a":2}`, `{"a":2,"a":1}`, false},
		{`{"a":"\ud800"}`, `{"a":"\ud801"}`, false},
	} {
		dir := t.TempDir()
		expect(t, Open(dir), listing("t", c.pinned))
		changes, _, err := Open(dir).Check(docs, listing("t", c.current))
		if err != nil || (len(changes) == 0) != c.same {
			t.Errorf("%s then %s gave %v, %v", c.pinned, c.current, changes, err)
		}
	}
}

func TestRemovedToolKeepsItsPin(t *testing.T) {
	s := Open("")
	expect(t, s, listing("a", `1`))
	without := listing("b", `1`)
	must(t, s.Approve(docs, without, expect(t, s, without, Change{"b", "", `1`})))
	expect(t, s, listing("a", `1`))
	expect(t, s, listing("a", `2`), Change{"a", `1`, `2`})
}

func TestSecondDefinitionOfOneNameIsChecked(t *testing.T) {
	s, twice := Open(""), listing("a", `1`, "a", `2`)
	expect(t, s, listing("a", `1`))
	must(t, s.Approve(docs, twice, expect(t, s, twice, Change{"a", `1`, `2`})))
	expect(t, s, twice)
}

func TestProjectsDoNotUndoEachOthersApprovals(t *testing.T) {
	s, here, there := Open(""), listing("a", `1`), listing("a", `2`)
	here.Project, there.Project = "/here", "/there"
	expect(t, s, here)
	must(t, s.Approve(docs, there, expect(t, s, there, Change{"a", `1`, `2`})))
	expect(t, s, here)
	expect(t, s, there)
}

func TestDamageWithholdsEverythingUntilApproval(t *testing.T) {
	for _, content := range []string{"", `{"version":1,"da`, `{"version":1,"data":null}`, `{}`} {
		dir, changed := t.TempDir(), listing("a", `2`)
		expect(t, Open(dir), listing("a", `1`))
		must(t, os.WriteFile(Open(dir).path(docs), []byte(content), 0o600))
		expect(t, Open(dir), changed, Change{"a", "", `2`})
		digest := expect(t, Open(dir), changed, Change{"a", "", `2`})
		must(t, Open(dir).Approve(docs, changed, digest))
		expect(t, Open(dir), changed)
	}
}

func TestLaterFormatIsNeitherTrustedNorReplaced(t *testing.T) {
	s := Open(t.TempDir())
	must(t, os.WriteFile(s.path(docs), []byte(`{"version":99}`), 0o600))
	changes, digest, err := s.Check(docs, listing("a", `1`))
	if err == nil || len(changes) != 1 || s.Approve(docs, listing("a", `1`), digest) == nil {
		t.Fatalf("Check gave %v, %v, or the approval passed", changes, err)
	}
}

func TestUnsavedPinsLetNothingThrough(t *testing.T) {
	// A link to nowhere reads as missing and cannot be written, even by root.
	dir, target := filepath.Join(t.TempDir(), "pins"), filepath.Join(t.TempDir(), "disk")
	if err := os.Symlink(target, dir); err != nil {
		t.Skip("no symbolic links:", err)
	}
	s, changed := Open(dir), listing("a", `2`)
	if changes, _, err := s.Check(docs, listing("a", `1`)); err == nil || len(changes) != 1 {
		t.Fatalf("Check gave %v, %v", changes, err)
	}
	must(t, os.Mkdir(target, 0o700))
	digest := expect(t, s, changed, Change{"a", `1`, `2`})

	must(t, os.RemoveAll(target))
	if s.Approve(docs, changed, digest) == nil {
		t.Fatal("an approval passed without being saved")
	}
	expect(t, s, changed, Change{"a", `1`, `2`})
}

func TestOnlyOneOfManyIsSeenFirst(t *testing.T) {
	s, passed := Open(t.TempDir()), make(chan int, 16)
	var all sync.WaitGroup
	for i := range cap(passed) {
		all.Go(func() {
			if changes, _, _ := s.Check(docs, listing("a", strconv.Itoa(i))); len(changes) == 0 {
				passed <- i
			}
		})
	}
	all.Wait()
	if len(passed) != 1 {
		t.Fatalf("%d different offers passed", len(passed))
	}
}

func TestEntriesOfOneNameInTwoFilesAreApart(t *testing.T) {
	dir := t.TempDir()
	if _, _, err := Open(dir).Check(Key{"/project/.mcp-mux.json", docs.Server}, listing("a", `2`)); err != nil {
		t.Fatal(err)
	}
	expect(t, Open(dir), listing("a", `1`))
}
