//go:build unix

package importer_test

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/mcpmux/mcpmux/ctl/internal/clients"
	"github.com/mcpmux/mcpmux/ctl/internal/edit"
	"github.com/mcpmux/mcpmux/ctl/internal/importer"
	"github.com/mcpmux/mcpmux/ctl/internal/journal"
	"github.com/mcpmux/mcpmux/e2e/harness"
	"github.com/mcpmux/mcpmux/internal/paths"
)

// The files of a scratch home, whose current folder is the checkout ~/app.
const (
	claude   = ".claude.json"
	desktop  = ".config/Claude/claude_desktop_config.json"
	cursor   = ".cursor/mcp.json"
	vscode   = ".config/Code/User/mcp.json"
	codex    = ".codex/config.toml"
	gemini   = ".gemini/settings.json"
	windsurf = ".codeium/windsurf/mcp_config.json"
	user     = ".config/mcpmux/config.json"
	team     = "app/.mcp.json"
)

// files maps names to contents, in which @HOME stands for the home folder and @SHIM for the shim.
type files map[string]string

type scratch struct {
	testing.TB
	home    string
	layout  paths.Layout
	options importer.Options
}

func newScratch(t testing.TB, content files) *scratch {
	t.Helper()
	s := &scratch{TB: t, home: edit.Resolve(t.TempDir())}
	t.Setenv("HOME", s.home)
	t.Setenv("XDG_CONFIG_HOME", "")
	s.layout = paths.Layout{ConfigFile: filepath.Join(s.home, user), StateDir: t.TempDir()}
	s.options = importer.Options{
		Machine:    clients.Machine{Home: s.home, Dir: filepath.Join(s.home, "app"), OS: "linux", Getenv: func(string) string { return "" }},
		ConfigFile: s.layout.ConfigFile, Shim: clients.Program{Path: filepath.Join(s.home, "bin", "mcpmux")}, Clients: clients.All,
	}
	s.write(files{"bin/mcpmux": ""})
	s.must(os.Chmod(s.options.Shim.Path, 0o700))
	s.write(content)
	s.git("init", "-q", "app")
	return s
}

func (s *scratch) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *scratch) git(args ...string) string {
	s.Helper()
	cmd := exec.CommandContext(s.Context(), harness.Need(s, "git"), append([]string{"-c", "user.name=test", "-c", "user.email=test@example.invalid"}, args...)...)
	cmd.Dir = s.home
	output, err := cmd.CombinedOutput()
	if err != nil {
		s.Fatalf("git %q: %v\n%s", args, err, output)
	}
	return string(output)
}

func (s *scratch) write(content files) {
	s.Helper()
	for name, text := range content {
		path := filepath.Join(s.home, name)
		s.must(os.MkdirAll(filepath.Dir(path), 0o700))
		s.must(os.WriteFile(path, []byte(strings.NewReplacer("@HOME", s.home, "@SHIM", s.options.Shim.Path).Replace(text)), 0o600))
	}
}

// state returns the mode and content of every file.
func (s *scratch) state() files {
	state := files{}
	s.must(filepath.WalkDir(s.home, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			snapshot, _ := edit.Read(path)
			state[path] = fmt.Sprintf("%v %v %s", entry.Type(), snapshot.Mode, snapshot.Content)
		}
		return err
	}))
	return state
}

// run imports, and returns the plan as lines of text.
func (s *scratch) run() (*importer.Plan, string) {
	s.Helper()
	plan, err := importer.Import(s.Context(), s.options)
	s.must(err)
	if len(plan.Changes) > 0 {
		_, err = journal.Apply(s.layout, "import", plan.Changes)
		s.must(err)
	}
	var lines []string
	for _, move := range plan.Moves {
		lines = append(lines, fmt.Sprintf("%s %s %s %s", move.Action, move.Entry.Client.ID, move.Entry.Name, move.Mode))
	}
	for _, stay := range plan.Stays {
		lines = append(lines, fmt.Sprintf("stays %s %s: %s", stay.Entry.Client.ID, stay.Entry.Name, stay.Reason))
	}
	return plan, strings.Join(append(lines, plan.Notes...), "\n") + fmt.Sprintf("\nfaults %v", plan.Faults)
}

var endOfFileName = regexp.MustCompile(`\.\w+ `)

// value returns the JSON at "FILE key/key".
func (s *scratch) value(at string) string {
	s.Helper()
	end := endOfFileName.FindStringIndex(at)[1]
	file, path := at[:end-1], at[end:]
	doc, err := edit.Open(filepath.Join(s.home, file))
	s.must(err)
	return strings.NewReplacer(s.options.Shim.Path, "@SHIM", s.home, "@HOME").Replace(string(doc.Get(strings.Split(path, "/")...)))
}

// A scenario is one import. In each, no secret may show, a second run changes nothing, and undo restores every byte.
type scenario struct {
	files   files
	prepare func(*scratch)
	// says are parts of the plan, or with a leading "!" what it must not say.
	says []string
	// values are what the files hold afterwards; "" is nothing.
	values map[string]string
	check  func(*scratch)
}

func runScenarios(t *testing.T, scenarios map[string]scenario) {
	for name, c := range scenarios {
		t.Run(name, func(t *testing.T) {
			s := newScratch(t, c.files)
			if c.prepare != nil {
				c.prepare(s)
			}
			before := s.state()
			plan, text := s.run()
			for _, part := range append(c.says, "!hunter2") {
				if part, unwanted := strings.CutPrefix(part, "!"); strings.Contains(text, part) == unwanted {
					t.Errorf("want %q in the plan: %v; it is\n%s", part, !unwanted, text)
				}
			}
			for at, want := range c.values {
				if got := s.value(at); !edit.Equal([]byte(got), []byte(want)) {
					t.Errorf("%s\n got %s\nwant %s", at, got, want)
				}
			}
			if c.check != nil {
				c.check(s)
			}
			if again, text := s.run(); len(again.Changes) > 0 {
				t.Fatalf("a second run changes files:\n%s", text)
			}
			if len(plan.Changes) > 0 {
				_, err := journal.Undo(s.layout, false)
				s.must(err)
			}
			if after := s.state(); !maps.Equal(before, after) {
				t.Errorf("after undo:\n%v\nwant\n%v", after, before)
			}
		})
	}
}

func removeAll(home string, names ...string) (err error) {
	for _, name := range names {
		err = errors.Join(err, os.RemoveAll(filepath.Join(home, name)))
	}
	return err
}

func servers(members string) string { return `{"mcpServers": {` + members + `}}` }

// wrapped returns the members that wrap a command which has no arguments.
func wrapped(name, command string) string {
	return fmt.Sprintf(`"command":"@SHIM","args":["--name",%q,"--",%q]`, name, command)
}

func track(names ...string) func(*scratch) {
	return func(s *scratch) { s.git(append([]string{"-C", "app", "add"}, names...)...) }
}

func link(name, target string) func(*scratch) {
	return func(s *scratch) {
		s.must(os.MkdirAll(filepath.Dir(filepath.Join(s.home, name)), 0o700))
		s.must(os.Symlink(filepath.Join(s.home, target), filepath.Join(s.home, name)))
	}
}
