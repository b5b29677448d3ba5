//go:build unix

package manual

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/tidwall/gjson"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

// A user types the examples of one page in a scratch home.
type user struct {
	t    *testing.T
	home *harness.Home
	// standIns turns the page's names into the test's, and asShown turns them back.
	standIns, asShown *strings.Replacer
	commands          int
}

// Each command has a shell of its own, which takes the folder and the exported variables from the one before.
const (
	resume = `. "$SHELL_STATE"; trap '{ export -p; printf "cd %q\n" "$PWD"; } >"$SHELL_STATE"' EXIT; set -eo pipefail` + "\n"
	follow = `. "$SHELL_STATE"; set -eo pipefail` + "\n"
)

// onlyLooks matches the commands that may be repeated until they show what the daemon does in the background.
var onlyLooks = regexp.MustCompile(`^mcpctl (status|calls|stats|logs|events|doctor|tools)\b`)

func (u *user) check(e example, s step) {
	u.t.Helper()
	var printed string
	var failed bool
	asShown := func() bool { return e.shown == nil || matches(*e.shown, printed) }
	if s.has("background") {
		output := u.start(e.command)
		eventually(func() bool { printed = output(); return printed != "" && asShown() })
	} else {
		eventually(func() bool {
			printed, failed = u.run(e.command, s)
			return failed == s.has("fails") && asShown() || !onlyLooks.MatchString(e.command)
		})
	}
	switch {
	case failed != s.has("fails"):
		u.t.Fatalf("$ %s\nfailed: %v, and printed:\n%s", e.command, failed, printed)
	case !asShown():
		u.t.Errorf("$ %s\nprinted:\n%s\nbut the page shows:%s", e.command, printed, *e.shown)
	}
}

// eventually gives up without failing, so that the caller can show the difference.
func eventually(holds func() bool) {
	const patience = harness.Patience / 3
	for deadline := time.Now().Add(patience); !holds() && time.Now().Before(deadline); {
		time.Sleep(200 * time.Millisecond)
	}
}

// shell prepares a command. Its stdout and stderr go to one file, so that they keep their order.
func (u *user) shell(script string) (cmd *exec.Cmd, output func() string) {
	u.commands++
	file, err := os.Create(u.home.Path(fmt.Sprint("output-", u.commands)))
	if err != nil {
		u.t.Fatal(err)
	}
	u.t.Cleanup(func() { _ = file.Close() })
	cmd = u.home.Command(harness.Need(u.t, "bash"), "-c", u.standIns.Replace(script))
	cmd.Stdout, cmd.Stderr = file, file
	return cmd, func() string { return u.asShown.Replace(u.home.Read(file.Name())) }
}

func (u *user) run(command string, s step) (printed string, failed bool) {
	cmd, output := u.shell(resume + command)
	answer, asked := s.directives["answer"]
	if asked {
		keys, terminal, err := pty.Open()
		if err != nil {
			u.t.Fatal(err)
		}
		defer keys.Close()
		defer terminal.Close()
		_, _ = keys.WriteString(answer + "\n") // A lost answer shows as a command that never ends.
		cmd.Stdin = terminal
	}
	failed = u.home.Start(cmd).Wait() != 0
	// A terminal would echo the answer.
	return strings.ReplaceAll(output(), "[y/N] ", "[y/N] "+answer+"\n"), failed
}

func (u *user) start(command string) (output func() string) {
	cmd, output := u.shell(follow + command)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	process := u.home.Start(cmd)
	u.t.Cleanup(func() {
		if !process.Exited() {
			_ = syscall.Kill(-process.PID(), syscall.SIGTERM)
		}
	})
	return output
}

func (u *user) path(shown string) string {
	if rest, inHome := strings.CutPrefix(shown, "~/"); inHome {
		return filepath.Join(u.home.Dir, rest)
	}
	return filepath.Join(u.home.Work, shown)
}

// openClient plays a Claude Code that is opened in a folder, and stays open. Each word after the folder
// is a call, as SERVER/TOOL or SERVER/TOOL=JSON, for which it starts that server of ~/.claude.json.
func (u *user) openClient(words []string) {
	entries := gjson.Get(u.home.Read(u.path("~/.claude.json")), "mcpServers").Map()
	sessions := map[string]*harness.Client{}
	for _, call := range words[1:] {
		server, tool, _ := strings.Cut(call, "/")
		tool, arguments, _ := strings.Cut(tool, "=")
		if sessions[server] == nil {
			cmd := u.home.Command(entries[server].Get("command").Str)
			for _, arg := range entries[server].Get("args").Array() {
				cmd.Args = append(cmd.Args, arg.String())
			}
			cmd.Dir = u.home.Mkdir(u.path(words[0]))
			sessions[server] = u.home.Stdio(cmd, harness.Options{Name: "claude-code"})
			sessions[server].Handshake()
		}
		sessions[server].Call(tool, cmp.Or(arguments, "{}"))
	}
}
