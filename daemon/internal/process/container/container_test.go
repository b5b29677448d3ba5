//go:build unix

package container

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/mcpmux/mcpmux/daemon/internal/process/command"
)

func TestAContainerWhoseFilesAreHeldPassesToTheNextKeeper(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "docker"), []byte("#!/bin/sh\necho \"$@\" >> asked\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	asked := func() string { text, _ := os.ReadFile(filepath.Join(dir, "asked")); return string(text) }
	run := command.Command{Program: "docker", Args: []string{"run", "--name", "db", "image"}, Env: []string{"PATH=" + dir}, Dir: dir}
	keeper := NewKeeper(dir)
	first, err := keeper.Prepare(t.Context(), run)
	if err != nil || len(first.Files()) != 2 {
		t.Fatalf("got %+v, %v", first, err)
	}
	for _, file := range first.Files() {
		shimsCopy, _ := syscall.Dup(int(file.Fd()))
		t.Cleanup(func() { _ = syscall.Close(shimsCopy) })
	}
	defer first.dismiss()
	first.LetGo()
	keeper.Close()

	keeper = NewKeeper(dir)
	defer keeper.Close()
	<-keeper.swept
	adopted := keeper.Adopt(first.Label())
	if _, err := keeper.Prepare(t.Context(), run); adopted == nil || err == nil || asked() != "" {
		t.Fatalf("adopted %v; a second of that name gave %v; the engine was asked %q", adopted, err, asked())
	}
	if err := adopted.Remove(); err != nil || !strings.Contains(asked(), first.Label()) || keeper.Adopt(first.Label()) != nil {
		t.Errorf("the removal gave %v, and asked %q", err, asked())
	}
}
