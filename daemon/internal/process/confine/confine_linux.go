package confine

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/landlock-lsm/go-landlock/landlock"
	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

// The versions of Landlock that bring what is needed here.
const truncationABI, signalsABI, socketsABI = 3, 6, 9

const (
	stepWord = "mcpmux-confine"
	// hidden stands before the variables of the dynamic linker, which would run code in the step before it has given anything up.
	hidden = "MCPMUX_CONFINED_"
)

// This runs on the main thread, whose restrictions the command keeps. With so few imports it also runs before most other packages are set up.
func init() {
	if len(os.Args) > 1 && os.Args[1] == stepWord {
		fmt.Fprintln(os.Stderr, "mcpmux: it cannot be run in its sandbox:", become(os.Args[2:], kernelABI()))
		os.Exit(126)
	}
}

func kernelABI() int {
	abi, _ := ll.LandlockGetABIVersion()
	return max(abi, 0)
}

// Step is the path of a program that imports this package.
type Step string

// Available says what this system lacks.
func (Step) Available() error { return suffices(kernelABI()) }

func suffices(abi int) error {
	if architectures[runtime.GOARCH] == 0 {
		return errors.New("that takes an amd64 or arm64 processor")
	}
	if abi < truncationABI {
		return fmt.Errorf("that takes Landlock %d, as in Linux 6.2 and later with landlock in lsm=, and this kernel has version %d", truncationABI, abi)
	}
	return nil
}

// Command returns the one with which the step becomes the program at path. It changes env, which is to be the step's.
func (s Step) Command(read, write []string, network bool, path string, argv, env []string) (program string, args []string) {
	words := []string{stepWord, fmt.Sprint("network=", network)}
	for key, paths := range map[string][]string{"read=": read, "write=": write} {
		for _, granted := range paths {
			words = append(words, key+granted)
		}
	}
	for i, entry := range env {
		if strings.HasPrefix(entry, "LD_") {
			env[i] = hidden + entry
		}
	}
	return string(s), slices.Concat(words, []string{"--", path}, argv)
}

// become returns only if it fails.
func become(words []string, abi int) error {
	end := slices.Index(words, "--")
	if end < 0 || len(words) < end+3 {
		return errors.New("no command is given")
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
			return errors.New("mcpmuxd has been replaced by another version; run mcpctl restart")
		}
	}
	if err := restrict(abi, rules, slices.Contains(words[:end], "network=true")); err != nil {
		return err
	}
	env := os.Environ()
	for i, entry := range env {
		env[i] = strings.TrimPrefix(entry, hidden)
	}
	return fmt.Errorf("running %q: %w", words[end+1], syscall.Exec(words[end+1], words[end+2:], env))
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
