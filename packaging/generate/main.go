// Command generate writes into a folder what is installed beside the binaries,
// laid out as under a prefix: man pages, shell completions and the user unit.
package main

import (
	"errors"
	"io/fs"
	"log"
	"os"
	"path/filepath"

	"github.com/spf13/cobra/doc"

	"github.com/mcpmux/mcpmux/ctl"
	"github.com/mcpmux/mcpmux/internal/manager"
	"github.com/mcpmux/mcpmux/systemd"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: generate FOLDER")
	}
	if err := generate(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func generate(prefix string) error {
	const readable = 0o644
	place := func(path string) string {
		path = filepath.Join(prefix, path)
		_ = os.MkdirAll(filepath.Dir(path), fs.ModePerm) // The write that follows reports a failure.
		return path
	}
	root := ctl.NewRoot()
	unit := systemd.Render(manager.Programs{Daemon: "/usr/bin/mcpmuxd", Ctl: "/usr/bin/mcpctl"})
	man := filepath.Dir(place("share/man/man1/mcpctl.1"))
	return errors.Join(
		os.CopyFS(man, os.DirFS("packaging/man")),
		doc.GenManTree(root, &doc.GenManHeader{Section: "1", Source: "mcpmux", Manual: "mcpmux manual"}, man),
		root.GenBashCompletionFileV2(place("share/bash-completion/completions/mcpctl"), true),
		root.GenZshCompletionFile(place("share/zsh/site-functions/_mcpctl")),
		root.GenFishCompletionFile(place("share/fish/vendor_completions.d/mcpctl.fish"), true),
		os.WriteFile(place("lib/systemd/user/mcpmuxd.service"), []byte(unit), readable),
	)
}
