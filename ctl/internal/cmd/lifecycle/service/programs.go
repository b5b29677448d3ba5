package service

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpmux/mcpmux/ctl/internal/npmcopy"
	"github.com/mcpmux/mcpmux/internal/autostart"
	"github.com/mcpmux/mcpmux/internal/baseenv"
	"github.com/mcpmux/mcpmux/internal/manager"
	"github.com/mcpmux/mcpmux/internal/paths"
)

// Programs describes the installation that this mcpctl belongs to.
func Programs(layout paths.Layout) (manager.Programs, error) {
	daemon, err := autostart.DaemonPath()
	if err != nil {
		return manager.Programs{}, err
	}
	ctl, err := os.Executable()
	if err != nil {
		return manager.Programs{}, err
	}
	return manager.Programs{Daemon: lastingName(daemon), Ctl: lastingName(ctl),
		Env: recorded(os.Environ()), Stderr: autostart.OutputFile(layout)}, nil
}

// lastingName prefers a link on PATH to its target, which Homebrew and Nix move with each version.
func lastingName(program string) string {
	link, _ := exec.LookPath(filepath.Base(program))
	if filepath.IsAbs(link) && paths.SameFile(link, program) {
		return link
	}
	return program
}

// recorded picks the base variables that a shell profile sets and a manager
// lacks. Agent and display variables change with each login, so they are left out.
func recorded(env []string) []string {
	var kept []string
	for _, entry := range baseenv.Filter(env) {
		switch name, value, _ := strings.Cut(entry, "="); {
		case name == "PATH":
			kept = append(kept, "PATH="+lastingPath(value))
		case strings.HasSuffix(strings.ToUpper(name), "_PROXY"), strings.Contains(name, "CERT"), strings.HasSuffix(name, "_CA_BUNDLE"):
			kept = append(kept, entry)
		}
	}
	slices.Sort(kept)
	return kept
}

func lastingPath(path string) string {
	var folders []string
	for _, folder := range filepath.SplitList(path) {
		// fnm gives each shell a link of its own, which does not survive a restart of the machine.
		if strings.Contains(folder, "fnm_multishells") {
			folder, _ = filepath.EvalSymlinks(folder)
		}
		if filepath.IsAbs(folder) && !npmcopy.Lent(folder) && !slices.Contains(folders, folder) {
			folders = append(folders, folder)
		}
	}
	return strings.Join(folders, string(filepath.ListSeparator))
}
