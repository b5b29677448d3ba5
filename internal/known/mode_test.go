package known

import (
	"strings"
	"testing"

	"github.com/mcpmux/mcpmux/internal/config"
)

// entry splits a line at its spaces. An underscore between two bars, |_|, is a space inside a word.
func entry(line string) Entry {
	words := strings.Fields(line)
	for i := range words {
		words[i] = strings.ReplaceAll(words[i], "|_|", " ")
	}
	return Entry{Command: words[0], Args: words[1:]}
}

func TestModeByOrigin(t *testing.T) {
	const shared, project, session = config.Shared, config.PerProject, config.PerSession
	for line, want := range map[string][3]config.Mode{
		"npx -y @modelcontextprotocol/server-memory":              {shared, shared, shared},
		"npx -y @modelcontextprotocol/server-sequential-thinking": {session, session, session},
		"uvx mcp-server-git":                                 {project, project, project},
		"mcp-server-filesystem":                              {project, project, project},
		"mcp-server-filesystem .":                            {project, project, project},
		"mcp-server-filesystem docs":                         {project, project, project},
		"mcp-server-filesystem /data ${workspaceFolder}":     {project, project, project},
		`mcp-server-filesystem /data ~/src C:\src ${HOME}/a`: {shared, shared, project},
		"docker run -i -v .:/p mcp/filesystem /p":            {project, project, project},
		"docker run -i --env-file .env mcp/fetch":            {project, project, project},
		"node node_modules/tavily-mcp/build/index.js":        {project, project, project},
		"unheard-of":   {shared, session, session},
		"unheard-of .": {project, session, session},
	} {
		for origin, mode := range want {
			e := entry(line)
			e.Origin = Origin(origin)
			d := Decide(e)
			follows := mode == project && strings.Contains(line, "filesystem")
			if d.Mode != mode || d.Reason == "" || d.FollowsRoots != follows {
				t.Errorf("%s from origin %d: %s (%s), follows roots %v; want %s", line, origin, d.Mode, d.Reason, d.FollowsRoots, mode)
			}
		}
	}
}

func TestWhatDependsOnTheFolder(t *testing.T) {
	for want, lines := range map[config.Mode][]string{
		config.PerProject: {
			"./server", "bin/server", `bin\server.exe`, "node server", "node dist/index.js", "python3 -u server.py", "uv run server.py",
			"x ..", `x ..\a`, "x --db=./a", "x --db data/app.db", "x --config=a.yaml", "x --data-dir cache", "x sqlite:///./a", "npx ./local",
			"x ${workspaceFolder}/a", "x ${PWD}", "x ${env:CLAUDE_PROJECT_DIR}", "sh -c cd|_|./a|_|&&|_|x", "uv --directory . run x",
			"docker run --mount type=bind,src=.,dst=/a image", "docker run -v $PWD:/a image", "cmd /c node a.js",
		},
		config.Shared: {
			"/bin/server", "node /a/index.js", `node C:\a\index.js`, "node ~/a.js", "npx -y @scope/name", "npx -y chart.js", "x owner/repo",
			"x https://example.com/a.json", "x --host example.com", "x --data-dir /a", "x --version 1.2", "x ${PWD_FILE}", "python -m tools",
			"uv --directory /a run server.py", "docker run -i ghcr.io/a/b ./inside", "ssh host ./server",
		},
	} {
		for _, line := range lines {
			if d := Decide(entry(line)); d.Mode != want {
				t.Errorf("%s: %s (%s), want %s", line, d.Mode, d.Reason, want)
			}
		}
	}
}

func TestModeByOtherKeys(t *testing.T) {
	for name, c := range map[string]struct {
		Entry
		want config.Mode
	}{
		"a written mode wins":      {Entry{Command: "playwright-mcp", Args: []string{"."}, Mode: config.Shared}, config.Shared},
		"remote":                   {Entry{Origin: Added}, config.PerSession},
		"cwd fixes a path":         {Entry{Command: "./x", Cwd: "/a"}, config.Shared},
		"cwd fixes the folders":    {Entry{Command: "mcp-server-filesystem", Args: []string{"."}, Cwd: "/a"}, config.Shared},
		"cwd is the workspace":     {Entry{Command: "x", Cwd: "${workspaceFolder}"}, config.PerProject},
		"expanded workspace":       {Entry{Command: "x", UsesWorkspace: true}, config.PerProject},
		"a relative variable":      {Entry{Command: "x", Env: map[string]string{"DB": "./a"}}, config.PerProject},
		"a file beside the script": {Entry{Command: "mcp-server-memory", Env: map[string]string{"MEMORY_FILE_PATH": "a.json"}}, config.Shared},
	} {
		if d := Decide(c.Entry); d.Mode != c.want {
			t.Errorf("%s: %s (%s), want %s", name, d.Mode, d.Reason, c.want)
		}
	}
}
