package sandbox

import (
	"strings"

	"github.com/mcpmux/mcpmux/daemon/internal/process/command"
)

// Of /proc they hold only what is about no process, since a command line may hold a secret.
var systemFolders = strings.Fields(`/usr /bin /sbin /lib /lib32 /lib64 /etc /opt /sys /nix/store /gnu/store /snap /var/cache/fontconfig
	/home/linuxbrew/.linuxbrew /run/current-system /etc/resolv.conf /run/systemd/resolve
	/proc/cpuinfo /proc/meminfo /proc/stat /proc/loadavg /proc/uptime /proc/version /proc/filesystems /proc/sys`)

// Step is package confine's. Only mcpmuxd sets it, so that no program which embeds the gateway becomes a way to run commands.
var Step interface {
	Available() error
	Command(read, write []string, network bool, path string, argv, env []string) (program string, args []string)
}

// Available says what this system lacks to confine a command.
func Available() error {
	if Step == nil {
		return unavailable("that takes mcpmuxd")
	}
	if err := Step.Available(); err != nil {
		return unavailable("%w", err)
	}
	return nil
}

func inFront(c command.Command, path string, g Grants) command.Command {
	c.Program, c.Args = Step.Command(g.Read, g.Write, g.Network, path, append([]string{c.Program}, c.Args...), c.Env)
	return c
}
