package tail

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestFollow(t *testing.T) {
	path := filepath.Join(t.TempDir(), "logs", "a.log")
	log := New(path)
	defer log.Close()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	write := func(text string) {
		t.Helper()
		file, err := os.OpenFile(path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
		must(err)
		_, err = file.WriteString(text)
		must(err)
		must(file.Close())
	}
	expect := func(when string, want ...string) {
		t.Helper()
		if got, err := log.Read(); err != nil || !slices.Equal(got, want) {
			t.Fatalf("%s: got %q, %v; want %q", when, got, err, want)
		}
	}

	expect("before the folder exists")
	must(os.Mkdir(filepath.Dir(path), 0o700))
	write("one\ntw")
	expect("half a line", "one")
	write("o\n\n")
	expect("the other half", "two", "")

	write("last of the old")
	must(os.Rename(path, path+".1"))
	write("first of the new\n")
	expect("after a rotation", "last of the old", "first of the new")

	must(os.Truncate(path, 0))
	write("short\n")
	expect("after a truncation", "short")
	expect("with nothing new")
}
