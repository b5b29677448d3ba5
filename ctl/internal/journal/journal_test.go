package journal_test

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/mcpmux/mcpmux/ctl/internal/edit"
	"github.com/mcpmux/mcpmux/ctl/internal/journal"
	"github.com/mcpmux/mcpmux/internal/paths"
)

const original = `{"a": {"x": 1 /* mine */}, "n": 1}`

// A move takes the entry a from a client's file to a new one.
type move struct {
	*testing.T
	layout         paths.Layout
	client, target string
	changes        []*journal.Change
}

func newMove(t *testing.T) *move {
	dir := t.TempDir()
	m := &move{T: t, layout: paths.Under(t.TempDir()), client: filepath.Join(dir, "client.json"), target: filepath.Join(dir, "target.json")}
	m.write(m.client, original)
	m.changes = []*journal.Change{
		{File: m.target, Edits: []journal.Edit{{Path: []string{"a"}, After: []byte(`{"x":1}`)}}},
		{File: m.client, Edits: []journal.Edit{{Path: []string{"a"}, Before: []byte(`{"x":1}`)}, {Path: []string{"shim"}, After: []byte(`true`)}}},
	}
	return m
}

func (m *move) write(path, text string) {
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		m.Fatal(err)
	}
}

func (m *move) apply() string {
	backup, err := journal.Apply(m.layout, "import", m.changes)
	if err != nil {
		m.Fatal(err)
	}
	return backup
}

func (m *move) undo() journal.Undone {
	undone, err := journal.Undo(m.layout, false)
	if err != nil {
		m.Fatal(err)
	}
	return undone
}

// want takes "" for a file that does not exist.
func (m *move) want(path, text string) {
	m.Helper()
	if got, _ := edit.Read(path); string(got.Content) != text || got.Exists != (text != "") {
		m.Errorf("%s holds %q, want %q", filepath.Base(path), got.Content, text)
	}
}

func TestAClientsOwnChangesSurvive(t *testing.T) {
	m := newMove(t)
	m.write(m.client, strings.Replace(original, `"n": 1`, `"n": 2`, 1))
	backup, _ := edit.Read(m.apply())
	m.want(m.client, `{"n": 2, "shim": true}`)
	if backup.Mode != 0o600 && runtime.GOOS != "windows" || !strings.HasPrefix(string(backup.Content), `{"version":1,`) {
		t.Errorf("the backup has mode %o: %.20s", backup.Mode, backup.Content)
	}
	m.write(m.client, `{"n": 3, "shim": true}`)
	m.undo()
	m.want(m.client, `{"n": 3, "a": {"x": 1 /* mine */}}`)
	m.want(m.target, "")
	if _, err := journal.Undo(m.layout, false); !errors.Is(err, journal.ErrNothing) {
		t.Errorf("a second undo: %v", err)
	}
}

func TestAnEntryChangedAfterThePlanStopsIt(t *testing.T) {
	m := newMove(t)
	m.write(m.client, `{"a": {"x": 2}}`)
	if _, err := journal.Apply(m.layout, "import", m.changes); err == nil || !strings.Contains(err.Error(), `"a" has changed meanwhile`) {
		t.Errorf("got %v", err)
	}
	m.want(m.target, "")
}

func TestAFailedWriteTakesBackTheOthers(t *testing.T) {
	m := newMove(t)
	locked := m.client + ".locked.json"
	if err := os.WriteFile(locked, []byte("{}"), 0o400); err != nil {
		t.Fatal(err)
	}
	m.changes = append(m.changes, &journal.Change{File: locked, Edits: []journal.Edit{{Path: []string{"b"}, After: []byte("1")}}})
	if _, err := journal.Apply(m.layout, "import", m.changes); err == nil || !strings.Contains(err.Error(), "read-only; nothing was changed") {
		t.Errorf("got %v", err)
	}
	m.want(m.client, original)
	m.want(m.target, "")
}

func TestUndoAfterAKillHalfWay(t *testing.T) {
	m := newMove(t)
	m.apply()
	m.write(m.client, original)
	m.undo()
	m.want(m.client, original)
	m.want(m.target, "")
}

func TestUndoOverwritesNoLaterWork(t *testing.T) {
	m := newMove(t)
	m.apply()
	m.write(m.client, `{"a": broken`)
	if _, err := journal.Undo(m.layout, false); err == nil {
		t.Error("a file that does not parse was no error")
	}
	m.want(m.target, "{\n  \"a\": {\n    \"x\": 1\n  }\n}\n")

	m.write(m.client, `{"a": "new", "shim": true}`)
	m.write(m.target, `{"a": {"x": 5}}`)
	undone := m.undo()
	m.want(m.client, `{"a": "new"}`)
	m.want(m.target, `{"a": {"x": 5}}`)
	if _, err := os.Stat(undone.Backup); err != nil || !slices.Equal(undone.Files[0].Left, []string{"a"}) {
		t.Errorf("%+v: %v", undone.Files, err)
	}
}

func TestUndoKeepsWhatAClientAddedToAReplacedEntry(t *testing.T) {
	m := newMove(t)
	m.changes[1].Edits = []journal.Edit{{Path: []string{"a"}, Before: []byte(`{"x":1}`), After: []byte(`{"shim":true}`)}}
	m.apply()
	m.write(m.client, `{"a": {"shim": true, "approved": true}}`)
	m.undo()
	m.want(m.client, `{"a": {"approved": true, "x": 1}}`)
}
