//go:build unix

package container

import (
	"context"
	"os"
	"strconv"
	"syscall"
)

// removalScript is removal.do for when its stdin ends, and so all who had the container's Files have.
// The pause is for the server, which is being sent TERM, and for a container that is still being made.
const removalScript = `trap '' HUP INT QUIT TERM PIPE; read -r _; PATH=/usr/bin:/bin:$PATH sleep 1; ` +
	`label=$1 remove=$2 name=$3; shift 3; ids=$("$@" ps -aq --filter "label=$label"); ` +
	`[ -n "$ids" ] || exit; "$@" kill $ids; if $remove; then "$@" rm -fv $ids; elif [ -n "$name" ]; then "$@" rename $ids "$name-kept-$ids"; fi`

// apart keeps the signals of the daemon's terminal from a command.
func apart() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

// watch leaves a shell waiting to remove the container.
func (c *Container) watch() error {
	stdin, lifeline, err := os.Pipe()
	if err != nil {
		return err
	}
	defer func() { _ = stdin.Close() }()
	r := c.removal
	c.files = append(c.files, lifeline)
	// The script travels in the environment to keep the output of ps short.
	args := []string{"-c", `eval "$SCRIPT"`, "mcpmux-container-watcher", r.Label, strconv.FormatBool(r.Volumes), r.Name, r.Engine.Program}
	shell := r.command(context.Background(), "/bin/sh", append(args, r.Engine.Args...))
	shell.Env, shell.Stdin = append(shell.Env, "SCRIPT="+removalScript), stdin
	c.dismiss = func() { _, _ = shell.Process.Kill(), shell.Wait() }
	return shell.Start()
}
