//go:build unix

package importer_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcpmux/mcpmux/ctl/internal/edit"
)

const (
	trusting  = `{"projects": {"@HOME/app": {"hasTrustDialogAccepted": true}}}`
	approvals = "app/.claude/settings.local.json"
)

func (s *scratch) addWorktree() {
	s.git("-C", "app", "commit", "-q", "--allow-empty", "-m", "first")
	s.git("-C", "app", "worktree", "add", "-q", "../branch")
}

func wantLocal(want string) func(*scratch) {
	return func(s *scratch) {
		doc, err := edit.Open(filepath.Join(s.home, claude))
		s.must(err)
		if got := strings.ReplaceAll(string(doc.Get("projects", filepath.Join(s.home, "app"), "mcpServers")), s.options.Shim.Path, "@SHIM"); !edit.Equal([]byte(got), []byte(want)) {
			s.Errorf("the local scope is %s\nwant %s", got, want)
		}
	}
}

func TestATrackedEntryGetsAnOverrideOnlyIfApproved(t *testing.T) {
	const override = `{"command":"@SHIM","args":["follow","a"],"type":"stdio"}`
	one := servers(`"a": {"command": "a"}`)
	runScenarios(t, map[string]scenario{
		"by name": {
			files: files{
				claude: trusting, approvals: `{"enabledMcpjsonServers": ["a", "no", "web"], "disabledMcpjsonServers": ["no"]}`,
				team: servers(`"a": {"command": "a", "env": {"K": "hunter2"}, "timeout": 5}, "unasked": {"command": "b"}, "no": {"command": "c"}, "web": {"type": "http", "url": "https://example.invalid"}`),
			},
			prepare: track(".mcp.json"),
			says:    []string{"override claude-code a per-session", "unasked: you have not approved", "no: you have not approved", "web: it is remote"},
			values:  map[string]string{team + " mcpServers/a/command": `"a"`},
			check:   wantLocal(`{"a":{"command":"@SHIM","args":["follow","a"],"type":"stdio","timeout":5}}`),
		},
		"for all projects": {
			files: files{team: one, ".claude/settings.json": `{"enableAllProjectMcpServers": true}`}, prepare: track(".mcp.json"), check: wantLocal(`{"a":` + override + `}`),
		},
		"a clone approves nothing": {
			files: files{
				claude: `{"projects": {"@HOME": {"hasTrustDialogAccepted": true}}}`, team: one,
				"app/.claude/settings.json": `{"enableAllProjectMcpServers": true}`, approvals: `{"enabledMcpjsonServers": ["a"]}`,
			},
			prepare: track("."), says: []string{"a: you have not approved"},
		},
		"from a worktree": {
			files: files{claude: trusting, team: one, approvals: `{"enabledMcpjsonServers": ["a", "new"]}`},
			prepare: func(s *scratch) {
				track(".mcp.json")(s)
				s.addWorktree()
				s.write(files{"branch/.mcp.json": servers(`"a": {"command": "a"}, "new": {"command": "b"}`)})
				s.options.Machine.Dir = filepath.Join(s.home, "branch")
			},
			says: []string{"!stays claude-code a", "new: git tracks ~/branch/.mcp.json"}, check: wantLocal(`{"a":` + override + `}`),
		},
		"below the top": {
			files:   files{claude: trusting, "app/sub/.mcp.json": one, approvals: `{"enabledMcpjsonServers": ["a"]}`},
			prepare: func(s *scratch) { track("sub")(s); s.options.Machine.Dir = filepath.Join(s.home, "app", "sub") },
			says:    []string{"a: git tracks ~/app/sub/.mcp.json"},
		},
		"the user's own local entry wins": {
			files:   files{claude: `{"projects": {"@HOME/app": {"enabledMcpjsonServers": ["a"], "mcpServers": {"a": {"command": "mine"}}}}}`, team: one},
			prepare: track(".mcp.json"), says: []string{"a: the entry of that name in Claude Code's local scope"}, check: wantLocal(`{"a":{` + wrapped("a", "mine") + `}}`),
		},
		"one with nothing to follow goes": {
			files:   files{claude: `{"projects": {"@HOME/app": {"enabledMcpjsonServers": ["a"], "mcpServers": {"a": ` + override + `}}}}`, team: servers("")},
			prepare: track(".mcp.json"), says: []string{"remove claude-code a"}, check: wantLocal(`{}`),
		},
	})
}

func TestAnOverrideStartsWhatClaudeCodeWould(t *testing.T) {
	t.Setenv("SET", "v")
	t.Setenv("EMPTY", "")
	t.Setenv("CLAUDE_PROJECT_DIR", "/given/to/servers")
	entry := func(command string) string { return servers(`"a": {"command": "` + command + `"}`) }
	withUsers := strings.Replace(trusting, "{", `{"mcpServers": {"a": {"command": "users"}}, `, 1)
	for name, c := range map[string]struct {
		later     files
		dir, want string
	}{
		"as it was":             {want: "first [] map[]"},
		"edited":                {later: files{team: servers(`"a": {"command": "second", "args": ["x"], "env": {"K": "v"}}`)}, want: "second [x] map[K:v]"},
		"removed":               {later: files{team: servers("")}, want: "no .mcp.json has it here"},
		"rejected":              {later: files{".claude/settings.json": `{"disabledMcpjsonServers": ["a"]}`}, want: "you have not approved it"},
		"approvals reset":       {later: files{approvals: "{}"}, want: "you have not approved it"},
		"trust withdrawn":       {later: files{claude: "{}"}, want: "you have not approved it"},
		"the user's is left":    {later: files{team: servers(""), claude: withUsers}, want: "users [] map[]"},
		"the user's if unasked": {later: files{approvals: "{}", claude: withUsers}, want: "users [] map[]"},
		"now remote":            {later: files{team: servers(`"a": {"type": "http", "url": "https://example.invalid"}`)}, want: "it is remote"},
		"now an override":       {later: files{team: servers(`"a": {"command": "mcpmux", "args": ["follow", "a"]}`)}, want: "an override too"},
		"now denied":            {later: files{".claude/settings.json": `{"deniedMcpServers": [{"serverCommand": ["first"]}]}`}, want: "goes by its command line"},
		"broken":                {later: files{team: "{"}, want: "the JSON ends too early"},
		"commented":             {later: files{team: "// mine\n" + entry("second")}, want: "which Claude Code rejects"},
		"a number":              {later: files{team: servers(`"a": {"command": "a", "args": [1]}`)}, want: "which Claude Code rejects"},
		"in a subfolder":        {later: files{"app/sub/README": ""}, dir: "app/sub", want: "first [] map[]"},
		"a nearer file":         {later: files{"app/sub/.mcp.json": entry("nearer")}, dir: "app/sub", want: "nearer [] map[]"},
		"in a worktree":         {later: files{"branch/.mcp.json": entry("branch")}, dir: "branch", want: "branch [] map[]"},
		"a branch without it":   {later: files{"branch/.mcp.json": servers("")}, dir: "branch", want: "no .mcp.json has it here"},
		"a pretended worktree":  {later: files{"clone/.git": "gitdir: @HOME/app/.git/worktrees/branch", "clone/.mcp.json": entry("x")}, dir: "clone", want: "you have not approved it"},
		"variables": {
			later: files{team: servers(`"a": {"command": "${SET}", "args": ["${UNSET}", "<${EMPTY:-d}>", "${UNSET:-d}", "$SET", "${CLAUDE_PROJECT_DIR:-.}", "${K}"], "env": {"K": "${SET}"}}`)},
			want:  "v [${UNSET} <> d $SET . ${K}] map[K:v]",
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScratch(t, files{claude: trusting, team: entry("first"), approvals: `{"enabledMcpjsonServers": ["a"]}`})
			if c.dir != "" {
				s.addWorktree()
				s.options.Machine.Dir = filepath.Join(s.home, c.dir)
			}
			s.write(c.later)
			e, err := s.options.Machine.Follow("a")
			got := fmt.Sprint(err)
			if err == nil {
				got = fmt.Sprint(e.Command, " ", e.Args, " ", e.Env)
			}
			if !strings.Contains(got, c.want) {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}
