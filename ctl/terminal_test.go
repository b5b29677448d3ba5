//go:build unix

package ctl_test

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"testing"
	"unicode/utf8"

	"github.com/creack/pty"
	"golang.org/x/term"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

// A terminal of 80 columns, with one run of mcpctl on it.
type terminal struct {
	t         *testing.T
	cmd       *exec.Cmd
	keys, tty *os.File
	mu        sync.Mutex
	unread    string
}

func onTerminal(t *testing.T, cmd *exec.Cmd) *terminal {
	keys, tty, err := pty.Open()
	if err == nil {
		err = pty.Setsize(tty, &pty.Winsize{Rows: 24, Cols: 80})
	}
	if err != nil {
		t.Fatal(err)
	}
	screen := &terminal{t: t, cmd: cmd, keys: keys, tty: tty}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = tty, tty, tty
	var reader sync.WaitGroup
	reader.Go(func() { _, _ = io.Copy(screen, keys) })
	t.Cleanup(func() {
		if cmd.Process != nil && cmd.ProcessState == nil {
			_ = cmd.Process.Kill()
			_ = cmd.Wait()
		}
		_ = tty.Close()
		reader.Wait()
		_ = keys.Close()
	})
	return screen
}

func (s *terminal) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unread += string(p)
	return len(p), nil
}

func (s *terminal) start() {
	if err := s.cmd.Start(); err != nil {
		s.t.Fatal(err)
	}
}

// expect waits for text to be printed after what was last expected.
func (s *terminal) expect(text string) {
	s.t.Helper()
	harness.Eventually(s.t, "the terminal shows "+text, func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		_, after, found := strings.Cut(s.unread, text)
		if found {
			s.unread = after
		}
		return found
	})
}

// finish types keys, and returns the exit code.
func (s *terminal) finish(keys string) int {
	_, _ = s.keys.WriteString(keys)
	_ = s.cmd.Wait()
	return s.cmd.ProcessState.ExitCode()
}

func TestOnlyYesConfirms(t *testing.T) {
	for typed, want := range map[string]int{"y\n": 0, "YES\n": 0, "\n": 1, "n\n": 1, "yn\n": 1, "\x04": 1} {
		h := harness.New(t)
		h.Write("shop/.mcp-mux.json", `{"servers": {"db": {"command": "db-server"}}}`)
		screen := onTerminal(t, h.Command("mcpctl", "trust", h.Path("shop")))
		screen.start()
		screen.expect("db-server")
		screen.expect("[y/N]")
		code := screen.finish(typed)
		if approved := strings.Contains(h.MustCtl("trust", "--list", "--json"), `"db"`); code != want || approved != (want == 0) {
			t.Errorf("after %q the exit code is %d, and approved is %v", typed, code, approved)
		}
	}
}

func TestTopOutlivesTheDaemonAndRestoresTheTerminal(t *testing.T) {
	h := harness.New(t)
	h.Servers(harness.Obj{"docs": h.Fake("docs").Entry()})
	h.MustCtl("start")
	screen := onTerminal(t, h.Command("mcpctl", "top", "--interval", "100ms"))
	before, _ := term.GetState(int(screen.tty.Fd()))
	screen.start()
	screen.expect("\x1b[?1049h")
	screen.expect("ready")
	h.MustCtl("stop")
	screen.expect("Waiting for it")
	h.MustCtl("start")
	screen.expect("ready")
	if code := screen.finish("q"); code != 0 {
		t.Errorf("the exit code is %d", code)
	}
	screen.expect("\x1b[?25h\x1b[?1049l")
	if after, _ := term.GetState(int(screen.tty.Fd())); *after != *before {
		t.Error("the terminal is still raw")
	}
}

func TestAHundredServersFitEightyColumns(t *testing.T) {
	h := harness.New(t)
	const long = "a-server-whose-name-goes-on-and-on-and-on"
	servers := harness.Obj{long: h.Fake("docs", "-tools", "echo,raw").Entry()}
	for n := range 99 {
		servers[fmt.Sprint("server-", n)] = harness.Obj{"command": "unused", "disabled": true}
	}
	for _, name := range []string{"server-1", "server-2", "server-3"} {
		servers[name] = harness.Obj{"command": "unused", "args": []string{"${NOT_SET_ANYWHERE}"}}
	}
	h.Servers(servers)
	c := h.Connect(harness.Options{Name: "a-client-with-a-long-name", Dir: h.Project("a/project/with-a-long-name")})
	c.MustCall(long+"__echo", nil)
	c.Call(long+"__raw", harness.Obj{"error": harness.Obj{"code": 1, "message": strings.Repeat("many words ", 30)}})
	colours := regexp.MustCompile("\x1b\\[\\d*[mK]")
	for command, last := range map[string]string{
		"status": "(an estimate)", "status " + long: "with-a-long-name", "calls": "words", "calls 2": "recordCalls", "stats": "\n" + long + "\r",
		"status server-1": "NOT_SET_ANYWHERE", "events": "DETAIL",
	} {
		screen := onTerminal(t, h.Command("mcpctl", strings.Fields(command)...))
		screen.start()
		code := screen.finish("")
		_, _ = screen.tty.WriteString("THE END")
		var shown string
		harness.Eventually(t, "the output of "+command, func() bool {
			screen.mu.Lock()
			defer screen.mu.Unlock()
			shown = colours.ReplaceAllString(screen.unread, "")
			return strings.HasSuffix(shown, "THE END")
		})
		if code != 0 || !strings.Contains(shown, last) {
			t.Errorf("%s exited with %d:\n%s", command, code, shown)
		}
		if command == "status" && strings.Count(shown, "NOT_SET_ANYWHERE") > 2 {
			t.Errorf("the fault of three servers is said more than once:\n%s", shown)
		}
		for line := range strings.FieldsFuncSeq(shown, func(r rune) bool { return r == '\r' || r == '\n' }) {
			// A command or a path is left for the terminal to fold, so that it can be copied.
			if utf8.RuneCountInString(line) > 80 && !strings.Contains(line, "mcpctl ") && !strings.Contains(line, "Folder") {
				t.Errorf("%s printed %q", command, line)
			}
		}
	}
}
