package servers

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpmux/mcpmux/ctl/internal/control"
	"github.com/mcpmux/mcpmux/ctl/internal/edit"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/known"
)

// anchor keeps what the user typed meaning the same once it is read from the file, and not from the current folder.
func (a *addition) anchor(f editedFile) {
	a.spec.Cwd, a.spec.EnvFile = f.anchored(a.spec.Cwd), f.anchored(a.spec.EnvFile)
	command := known.Parse(a.spec.Command, a.spec.Args)
	localProgram := strings.ContainsAny(a.spec.Command, `/\`) && isLocalFile(a.spec.Command)
	if a.spec.Cwd != "" || !localProgram && !slices.ContainsFunc(a.spec.Args, isLocalFile) {
		return
	}
	// As in `uv run server.py` and `go run .`, whose dependencies are named by files here.
	buildsHere := command.Launcher == known.UvRun || command.Launcher == "" && !localProgram && len(command.Args) > 0 && command.Args[0] == "run"
	switch {
	case f.project || a.spec.Mode == config.Shared || a.spec.Mode == "" && buildsHere:
		if here := f.anchored("."); here != "." {
			a.spec.Cwd = here
		}
	case a.spec.Mode == "":
		// The code is this folder's. Any other path is about the project that a session is in.
		if localProgram {
			a.spec.Command = f.anchored(a.spec.Command)
		}
		for i, arg := range a.spec.Args {
			if isLocalFile(arg) && (arg == command.Path || arg == command.Name || known.IsScript(arg) && arg[0] != '-') {
				a.spec.Args[i] = f.anchored(arg)
			}
		}
	}
}

// anchored returns a path typed in the current folder as it is to be written in the file.
func (f editedFile) anchored(path string) string {
	if path == "" || filepath.IsAbs(path) || strings.IndexAny(path, "~$") == 0 {
		return path
	}
	path, _ = filepath.Abs(path)
	if relative, err := filepath.Rel(filepath.Dir(f.path), edit.Resolve(path)); f.project && err == nil {
		path = filepath.ToSlash(relative)
	}
	return config.Literal(path)
}

func isLocalFile(word string) bool {
	if _, value, ok := strings.Cut(word, "="); ok && strings.HasPrefix(word, "-") {
		word = value
	}
	// A bare word such as "run" is a subcommand, even beside a folder of that name.
	_, err := os.Stat(word)
	return !filepath.IsAbs(word) && (err == nil && strings.ContainsAny(word, `./\`) || strings.HasPrefix(word, "./"))
}

// settleMode writes a mode only where the daemon would choose another, so that the entry follows the table of known servers.
func (a *addition) settleMode() known.Decision {
	entry := known.Entry{Origin: known.Added, Mode: a.spec.Mode, Command: a.spec.Command, Args: a.spec.Args, Env: a.spec.Env, Cwd: a.spec.Cwd}
	decision := known.Decide(entry)
	if entry.Origin = known.ConfigFile; known.Decide(entry).Mode != decision.Mode {
		a.spec.Mode = decision.Mode
	}
	return decision
}

func (a *addition) printMode(out *ui.Printer, f editedFile, d known.Decision) {
	set := func(mode config.Mode) string {
		return ui.Command(control.InScope("set", f.path), a.name, "mode="+string(mode))
	}
	out.Printf("Its mode is %s: %s.\n", d.Mode, d.Reason)
	switch {
	case d.Command.Name == "" && d.Command.Launcher == "":
		out.Printf("If it keeps none, share one connection: repeat this with --replace --mode shared.\n")
	case d.Server == nil && d.Mode == config.PerSession:
		out.Printf("If it keeps no state, share it:\n  %s\nor, if it needs neither a session's folder nor its variables:\n  %s\n",
			set(config.PerProject), set(config.Shared))
	case d.Mode != config.Shared:
		out.Printf("To give all sessions one process even so:\n  %s\n", set(config.Shared))
	}
}
