package launcher

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpmux/mcpmux/daemon/internal/process/command"
)

// reportScript prints its folder and environment in fields that end in a zero byte. A token stands around them, since a
// launcher may print to stdout too. The env of macOS 12 has no -0, so it only supplies the names, and the shell the values.
const reportScript = `set -f -- "$MCPMUX_TOKEN"; unset MCPMUX_TOKEN; printf '%s\0' "$1" "$PWD"; IFS='
'; for MCPMUX_LINE in $(/usr/bin/env); do set -- "$1" "${MCPMUX_LINE%%=*}"; case $2 in
npm_*[!A-Za-z0-9_]*) printf '%s\0' "$MCPMUX_LINE";;
""|[0-9]*|*[!A-Za-z0-9_]*) ;;
*) eval "[ -z \"\${$2+set}\" ] || printf '%s\\0' \"$2=\$$2\"";;
esac; done; printf %s "$1"`

// reporter is the command that a launcher is given in place of the server.
var reporter = []string{"/bin/sh", "-c", reportScript}

// A report is what a program sees when a launcher runs it.
type report struct {
	dir string
	env []string
	// changed is the part of env that the launcher has set.
	changed []string
}

// ask runs the request's program with other arguments, and with settings added to its environment.
func (r *request) ask(ctx context.Context, args []string, settings ...string) (report, bool) {
	token := rand.Text()
	c := r.Command
	c.Args, c.Env = args, slices.Concat(r.Env, settings, []string{"MCPMUX_TOKEN=" + token})
	parts := strings.Split(r.run(ctx, c, r.stderr), token)
	if len(parts) != 3 {
		return report{}, false
	}
	fields := strings.Split(strings.Trim(parts[1], "\x00"), "\x00")
	given := map[string]bool{}
	for _, entry := range c.Env {
		given[entry] = true
	}
	found := report{dir: fields[0], env: fields[1:]}
	for _, entry := range found.env {
		// These are the reporting shell's, and that run's own.
		if !given[entry] && !slices.Contains([]string{"PWD", "OLDPWD", "SHLVL", "_", "MCPMUX_TREE"}, variableName(entry)) {
			found.changed = append(found.changed, entry)
		}
	}
	return found, true
}

func (p report) getenv(name string) string { return command.Command{Env: p.env}.Getenv(name) }

// programs is the folder that the launcher has put first on the PATH.
func (p report) programs() string {
	first, _, _ := strings.Cut(p.getenv("PATH"), string(filepath.ListSeparator))
	return first
}

// resolutionOf runs argv as the launcher would have run the reporter.
func (r *request) resolutionOf(p report, argv ...string) resolution {
	res := resolution{Argv: argv, Dir: p.dir, Env: p.changed}
	if program, err := os.Lstat(argv[len(argv)-1]); err == nil {
		res.Installed = program.ModTime()
	}
	if prefix, kept := strings.CutSuffix(p.getenv("PATH"), r.Getenv("PATH")); kept {
		res.PathPrefix = prefix
		res.Env = slices.DeleteFunc(res.Env, func(entry string) bool { return variableName(entry) == "PATH" })
	}
	return res
}

// finds says so if the package lacks its program. The launcher does not, since it was asked to run ours.
func (r *request) finds(program string) bool {
	found := exists(program)
	if !found && r.stderr != nil {
		_, _ = fmt.Fprintf(r.stderr, "mcpmux: the package has no program named %s\n", filepath.Base(program))
	}
	return found
}
