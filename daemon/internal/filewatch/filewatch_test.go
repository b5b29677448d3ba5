package filewatch

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/mcpmux/mcpmux/internal/privacy"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func write(dir, name, content string) error {
	path := filepath.Join(dir, name)
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600))
}

func TestEachKindOfChangeIsReported(t *testing.T) { wantEachChange(t, t.TempDir(), "") }

func TestTheHomeFolderIsNeverWatchedOnMacOS(t *testing.T) {
	home := t.TempDir()
	wantEachChange(t, home, privacy.ClosedFolder("darwin", home))
}

func wantEachChange(t *testing.T, dir, closed string) {
	in := func(name string) string { return filepath.Join(dir, name) }
	if err := write(dir, "src/a.ts", "1"); err != nil {
		t.Fatal(err)
	}
	changes := make(chan error, 100)
	w, err := start(dir, []string{"./src/**/*.ts", "out/js/main.js"}, closed, func(err error) { changes <- err })
	if err != nil {
		t.Fatal(err)
	}
	defer w.Close()
	for _, step := range []struct {
		name string
		do   func() error
	}{
		{"an edit", func() error { return write(dir, "src/a.ts", "22") }},
		{"a save by rename", func() error {
			return errors.Join(write(dir, "src/a.tmp", "333"), os.Rename(in("src/a.tmp"), in("src/a.ts")))
		}},
		{"new folders", func() error { return write(dir, "src/x/y/b.ts", "1") }},
		{"a moved folder", func() error { return os.Rename(in("src/x"), in("src/z")) }},
		{"an edit in the moved folder", func() error { return write(dir, "src/z/y/b.ts", "22") }},
		{"a first build", func() error { return write(dir, "out/js/main.js", "1") }},
		{"a cleaned build", func() error { return os.RemoveAll(in("out")) }},
		{"a second build", func() error { return write(dir, "out/js/main.js", "22") }},
	} {
		if err := step.do(); err != nil {
			t.Fatal(err)
		}
		select {
		case err := <-changes:
			if err != nil {
				t.Fatalf("%s: %v", step.name, err)
			}
		case <-time.After(30 * time.Second):
			t.Fatalf("%s was not reported", step.name)
		}
		if watched := w.events.WatchList(); slices.Contains(watched, dir) != (closed == "") {
			t.Fatalf("after %s, watching %q", step.name, watched)
		}
	}
}

func TestOnlyMatchesAndTheirFoldersCount(t *testing.T) {
	dir := t.TempDir()
	var patterns []pattern
	for _, text := range []string{"src/**/*.{ts,json}", "*.toml"} {
		p, err := parse(dir, text)
		if err != nil {
			t.Fatal(err)
		}
		patterns = append(patterns, p)
	}
	before := read(patterns)
	for _, name := range []string{"src/a/notes.md", "src/node_modules/m/a.ts", "src/.git/a.json", "docs/a.ts", "docs/a.toml"} {
		if err := write(dir, name, ""); err != nil {
			t.Fatal(err)
		}
	}
	after := read(patterns)
	want := []string{dir, filepath.Join(dir, "src"), filepath.Join(dir, "src", "a")}
	if got := slices.Sorted(maps.Keys(after.folders)); after.files != before.files || !slices.Equal(got, want) {
		t.Errorf("counted as a change: %v; folders: %q", after.files != before.files, got)
	}
}

func TestAFolderIsPolledOnlyWhereNoOtherWatchWouldTell(t *testing.T) {
	dir := t.TempDir()
	if err := write(dir, "src/a.ts", ""); err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]bool{"src/**/*.ts": false, "src/new/a.ts": false, "out/main.js": true, "main.js": true} {
		if p, err := parse(dir, text); err != nil || p.dependsOn(dir, read([]pattern{p})) != want {
			t.Errorf("%s: want %v (%v)", text, want, err)
		}
	}
}

func TestABadPatternIsNamed(t *testing.T) {
	for _, text := range []string{"src/[a", "src/", ""} {
		if _, err := Start(t.TempDir(), []string{text}, nil); err == nil || !strings.Contains(err.Error(), `"`+text+`"`) {
			t.Errorf("%q: got %v", text, err)
		}
	}
}
