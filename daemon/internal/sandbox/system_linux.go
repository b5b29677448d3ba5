package sandbox

import (
	"cmp"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/landlock-lsm/go-landlock/landlock"
	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"

	"github.com/mcpmux/mcpmux/daemon/internal/command"
)

// Of /proc they hold only what is about no process, since a command line may hold a secret.
var systemFolders = strings.Fields(`/usr /bin /sbin /lib /lib32 /lib64 /etc /opt /sys /nix/store /gnu/store /snap /var/cache/fontconfig
	/home/linuxbrew/.linuxbrew /run/current-system /etc/resolv.conf /run/systemd/resolve
	/proc/cpuinfo /proc/meminfo /proc/stat /proc/loadavg /proc/uptime /proc/version /proc/filesystems /proc/sys`)

// The versions of Landlock that bring what is needed here.
const truncationABI, signalsABI, socketsABI = 3, 6, 9

const (
	stepWord = "confine"
	// hidden stands before the variables of the dynamic linker, which would run code in the step before it has given anything up.
	hidden = "MCPMUX_CONFINED_"
)

// step is the program that has called Main.
var step string

// Main makes this program the step in front of confined commands, and does not return if it was started as that. It must be called
// from an init function, since the process keeps only the restrictions of the thread that becomes the command.
func Main() {
	if len(os.Args) < 2 || os.Args[1] != stepWord {
		step, _ = os.Executable()
		return
	}
	abi, _ := ll.LandlockGetABIVersion()
	fmt.Fprintln(os.Stderr, "mcpmux:", become(os.Args[2:], abi))
	os.Exit(126)
}

// Available says what this system lacks to confine a command.
func Available() error {
	if step == "" {
		return unavailable("that takes mcpmuxd")
	}
	abi, _ := ll.LandlockGetABIVersion()
	return suffices(abi)
}

func suffices(abi int) error {
	if architectures[runtime.GOARCH] == 0 {
		return unavailable("that takes an amd64 or arm64 processor")
	}
	if abi < truncationABI {
		return unavailable("that takes Landlock %d, as in Linux 6.2 and later with landlock in lsm=, and this kernel has version %d", truncationABI, max(abi, 0))
	}
	return nil
}

func inFront(c command.Command, path string, grants Grants) command.Command {
	words := []string{stepWord, fmt.Sprint("network=", grants.Network)}
	for key, paths := range map[string][]string{"read=": grants.Read, "write=": grants.Write} {
		for _, granted := range paths {
			words = append(words, key+granted)
		}
	}
	for i, entry := range c.Env {
		if strings.HasPrefix(entry, "LD_") {
			c.Env[i] = hidden + entry
		}
	}
	c.Program, c.Args = step, slices.Concat(words, []string{"--", path, c.Program}, c.Args)
	return c
}

// become returns only if it fails.
func become(words []string, abi int) error {
	end := slices.Index(words, "--")
	if end < 0 || len(words) < end+3 {
		return unavailable("no command is given")
	}
	if err := suffices(abi); err != nil {
		return err
	}
	// The kernel would forget the rule for this folder whenever nobody has it open.
	_, _ = unix.Open("/proc/self", unix.O_PATH, 0)
	rules := []landlock.Rule{
		landlock.RODirs("/proc/self").IgnoreIfMissing(),
		landlock.RWFiles("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom").WithIoctlDev().IgnoreIfMissing(),
	}
	for _, word := range words[:end] {
		if key, path, _ := strings.Cut(word, "="); key == "read" || key == "write" {
			rules = append(rules, ruleFor(path, key == "write"))
		} else if key != "network" {
			return unavailable("mcpmuxd has been replaced by another version; run mcpctl restart")
		}
	}
	if err := restrict(abi, rules, slices.Contains(words[:end], "network=true")); err != nil {
		return unavailable("%w", err)
	}
	env := os.Environ()
	for i, entry := range env {
		env[i] = strings.TrimPrefix(entry, hidden)
	}
	return command.ExplainStart(words[end+1], syscall.Exec(words[end+1], words[end+2:], env))
}

func ruleFor(path string, write bool) landlock.Rule {
	info, err := os.Stat(path)
	switch isDir := err == nil && info.IsDir(); {
	case isDir && write:
		return landlock.RWDirs(path).WithRefer()
	case isDir:
		return landlock.RODirs(path)
	case write:
		return landlock.RWFiles(path).WithIoctlDev().WithResolveUnix().IgnoreIfMissing()
	}
	return landlock.ROFiles(path).IgnoreIfMissing()
}

// restrict acts on the calling thread. The network is left to seccomp, since Landlock knows only TCP and UDP.
func restrict(abi int, rules []landlock.Rule, network bool) error {
	versions := []landlock.Config{landlock.V3, landlock.V4, landlock.V5, landlock.V6, landlock.V7, landlock.V8, landlock.V9}
	handled := versions[min(abi, socketsABI)-truncationABI]
	handled.HandledAccessNet = 0
	ruleset, _, err := handled.NewRulesetFD(rules...)
	if err != nil {
		return err
	}
	// With its capabilities, root could inspect other processes all the same.
	var none [2]unix.CapUserData
	return cmp.Or(
		os.NewSyscallError("prctl", unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)),
		os.NewSyscallError("capset", unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0])),
		os.NewSyscallError("landlock_restrict_self", ll.LandlockRestrictSelf(ruleset, 0)),
		os.NewSyscallError("seccomp", filter(abi, network).install()),
	)
}
