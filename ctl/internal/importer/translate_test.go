package importer_test

import "testing"

func TestEntriesKeepTheirMeaning(t *testing.T) {
	runScenarios(t, map[string]scenario{
		"variables": {
			files: files{
				claude:   `{"mcpServers": {"a": {"command": "a", "args": ["${V}", "${V:-d}", "$V", "${env:V}", 8080, true]}}}`,
				desktop:  `{"mcpServers": {"b": {"command": "b", "args": ["${V}", "$${V}"]}}}`,
				cursor:   `{"mcpServers": {"c": {"command": "c", "args": ["${env:V}", "${V}", "${userHome}${/}x"]}}}`,
				gemini:   `{"mcpServers": {"d": {"command": "d", "args": ["$TOKEN/${V:-d}", "echo $x $1"]}}}`,
				windsurf: `{"mcpServers": {"e": {"command": "e", "args": ["${file:~/key}", "${userHome}"]}}}`,
				codex:    "[mcp_servers.f]\ncommand = 'f'\nargs = ['${V}']\nenv_vars = ['KEY']",
			},
			values: map[string]string{
				user + " servers/a/args":          `["${V}","${V:-d}","$V","$${env:V}","8080","true"]`,
				user + " servers/b/args":          `["$${V}","$$${V}"]`,
				user + " servers/c/args":          `["${V:-}","$${V}","${userHome}/x"]`,
				user + " servers/d/args":          `["${TOKEN}/${V:-d}","echo ${x:-$x} $1"]`,
				user + " servers/e/args":          `["${file:~/key}","$${userHome}"]`,
				user + " servers/f/args":          `["$${V}"]`,
				user + " servers/f/inheritEnv":    `["KEY","PATH"]`,
				codex + " mcp_servers":            `{"mcpmux":{"command":"@SHIM","required":true,"env_vars":["KEY"]}}`,
				gemini + " mcpServers/mcpmux/env": `{"TOKEN":"${TOKEN:-}","V":"${V:-}","x":"${x:-}"}`,
			},
		},
		"what has no equivalent": {
			files: files{
				vscode: `{"servers": {
					"asks": {"command": "a", "env": {"K": "${input:key}"}}, "folder": {"command": "a", "args": ["${workspaceFolder}"]},
					"boxed": {"command": "a", "sandboxEnabled": true}, "unsets": {"command": "a", "env": {"K": null}},
					"a,b": {"command": "a"}, "empty": {}, "odd": "hunter2", "args": {"command": "a", "args": "hunter2"}}}`,
				claude: `{"mcpServers": {"ws": {"type": "ws", "url": "wss://example.invalid"}, "dollar": {"command": "a", "args": ["$${V}"]}}}`,
				gemini: `{"mcpServers": {"relative": {"command": "a", "cwd": "./x"}}}`,
			},
			says: []string{"!moves", "asks: VS Code asks", "folder: only VS Code knows", `boxed: mcpmux has nothing like its "sandboxEnabled"`, "unsets: mcpmux cannot unset",
				"a,b: a name cannot", `empty: it needs a "command"`, "odd: it is not an object", `args: its "args"`, `ws: mcpmux has no transport "ws"`, "dollar: it has a", "relative: it has a relative path"},
			values: map[string]string{claude + " mcpServers/mcpmux": ""},
		},
		"modes": {
			files: files{
				claude: `{"mcpServers": {"browser": {"command": "npx", "args": ["@playwright/mcp@latest"]}, "own": {"command": "x"},
					"github": {"command": "docker", "args": ["run", "-e", "PAT", "ghcr.io/github/github-mcp-server:1"]},
					"memory": {"command": "npx -y @modelcontextprotocol/server-memory", "env": {"MEMORY_FILE_PATH": "./m.json"}},
					"files": {"command": "npx", "args": ["@modelcontextprotocol/server-filesystem", "/data"]}}}`,
				desktop: `{"mcpServers": {"notes": {"command": "y"}, "think": {"command": "node", "args": ["/m/server-sequential-thinking/dist/index.js"]}}}`,
			},
			says: []string{"browser per-session", "github shared", "memory per-project", "files per-session", "notes shared", "think per-session"},
			values: map[string]string{
				user + " servers/own":               `{"command":"x","mode":"per-project","lazy":true,"requestTimeoutMs":0}`,
				user + " servers/notes":             `{"command":"y","mode":"shared","requestTimeoutMs":0}`,
				user + " servers/github/inheritEnv": `["DOCKER_*","GITHUB_*","PAT"]`,
			},
		},
		"timeouts": {
			files: files{
				codex:  "[mcp_servers.a]\ncommand = 'a'\ntool_timeout_sec = 900.5\nstartup_timeout_sec = 120\n[mcp_servers.b]\ncommand = 'b'\ntool_timeout_sec = 5",
				gemini: `{"mcpServers": {"c": {"command": "c", "timeout": 1200000}, "d": {"command": "d"}}}`,
				cursor: `{"mcpServers": {"e": {"command": "e", "timeout": 60}}}`,
				claude: `{"mcpServers": {"f": {"command": "f"}}}`, ".claude/settings.json": `{"env": {"MCP_TIMEOUT": "90000"}}`,
			},
			values: map[string]string{
				user + " servers/a/requestTimeoutMs": "900500", user + " servers/a/startTimeoutMs": "120000", user + " servers/b/requestTimeoutMs": "60000",
				user + " servers/c/requestTimeoutMs": "1200000", user + " servers/d/startTimeoutMs": "600000", user + " servers/e/requestTimeoutMs": "0",
				user + " servers/f/startTimeoutMs": "90000", gemini + " mcpServers/mcpmux/timeout": "1200000",
				codex + " mcp_servers/mcpmux": `{"command":"@SHIM","required":true,"tool_timeout_sec":901,"startup_timeout_sec":120}`,
			},
		},
		"what is off stays off": {
			files: files{
				codex:    "[mcp_servers.a]\ncommand = 'a'\nenabled_tools = []\ndisabled_tools = ['x']\n[mcp_servers.b]\ncommand = 'b'\nenabled = false",
				windsurf: `{"mcpServers": {"c": {"command": "c", "disabledTools": ["x"], "disabled": true}}}`,
				gemini: `{"mcp": {"excluded": ["e"]}, "tools": {"exclude": ["mcp_d_y"]},
					"mcpServers": {"d": {"command": "d", "includeTools": ["x(1)"]}, "e": {"command": "e"}, "F": {"command": "f"}}}`,
				".gemini/mcp-server-enablement.json": `{"f": {"enabled": false}}`,
				claude:                               `{"mcpServers": {"g.h": {"command": "g"}, "i": {"command": "i"}}}`,
				".claude/settings.json":              `{"permissions": {"deny": ["mcp__g_h__drop", "mcp__i__*", "Bash(rm:*)"]}}`,
			},
			values: map[string]string{
				user + " servers/a/includeTools": `[]`, user + " servers/a/excludeTools": `["x"]`, user + " servers/b/disabled": "true",
				user + " servers/c/excludeTools": `["x"]`, user + " servers/c/disabled": "true",
				user + " servers/d/includeTools": `["x"]`, user + " servers/d/excludeTools": `["y"]`, user + " servers/e/disabled": "true", user + " servers/F/disabled": "true",
				user + " servers/g.h/excludeTools": `["drop"]`, user + " servers/g.h/disabled": "", user + " servers/i/disabled": "true",
			},
		},
		"rules that go by name": {
			files: nameBound,
			says:  []string{"!moves a", "a: it is switched off in ~/app alone", "b: some of its tools", `c: Claude Code's "ask"`, "d: its settings for approving", `e: Gemini's "mcp.allowed"`},
		},
		"keeping names": {
			files: nameBound, prepare: func(s *scratch) { s.options.KeepNames = true },
			says: []string{"!stays", "!gains", "!Tool names change"},
			values: map[string]string{
				claude + " mcpServers/a":      `{"type":"stdio","command":"@SHIM","args":["--passthrough","a"]}`,
				claude + " mcpServers/mcpmux": "",
				codex + " mcp_servers":        `{"d":{"command":"@SHIM","args":["--passthrough","d"],"env_vars":["K"],"tools":{"x":{"approval_mode":"prompt"}}}}`,
				gemini + " mcpServers":        `{"e":{"command":"@SHIM","args":["--passthrough","e"],"trust":true}}`,
			},
		},
		"remote": {
			files: remote,
			says:  []string{"stays claude-code login: if it needs a login", "stays cursor static", "stays claude-code helper: mcpmux has nothing like"},
			values: map[string]string{
				user + " servers/old":     `{"type":"sse","url":"https://a.invalid/sse","headers":{"X-Api-Key":"hunter2"},"mode":"shared","requestTimeoutMs":0}`,
				user + " servers/b":       `{"url":"https://b.invalid","headers":{"Authorization":"Bearer ${T}","X-Org":"${ORG:-}","X-A":"1"},"mode":"shared","requestTimeoutMs":0}`,
				user + " servers/own/url": `"http://localhost:1/mcp"`, user + " servers/own/type": "", user + " servers/sse/type": `"sse"`,
				codex + " mcp_servers/mcpmux/env_vars": `["ORG","T"]`,
			},
		},
		"remote with logins": {
			files: remote, prepare: func(s *scratch) { s.options.Logins = true },
			says: []string{"If login or static asks for one, run mcpctl login", "stays claude-code helper"},
			values: map[string]string{
				user + " servers/login/oauth":  `{"clientId":"id","callbackPort":8123,"scopes":["a","b"]}`,
				user + " servers/static/oauth": `{"clientId":"id","clientSecret":"hunter2"}`,
			},
		},
	})
}

var nameBound = files{
	claude: `{"mcpServers": {"a": {"command": "a"}, "b": {"command": "b"}, "c": {"command": "c"}},
		"projects": {"@HOME/app": {"disabledMcpServers": ["a"]}}}`,
	"app/.claude/settings.local.json": `{"permissions": {"deny": ["mcp__b__x"], "ask": ["mcp__c"]}}`,
	codex:                             "[mcp_servers.d]\ncommand = 'd'\nenv_vars = ['K']\n[mcp_servers.d.tools.x]\napproval_mode = 'prompt'",
	gemini:                            `{"mcp": {"allowed": ["e"]}, "mcpServers": {"e": {"command": "e", "trust": true}}}`,
}

var remote = files{
	claude: `{"mcpServers": {"old": {"type": "sse", "url": "https://a.invalid/sse", "headers": {"X-Api-Key": "hunter2"}},
		"login": {"type": "http", "url": "https://l.invalid", "oauth": {"clientId": "id", "callbackPort": 8123, "scopes": "a b"}},
		"helper": {"type": "http", "url": "https://h.invalid", "headersHelper": "x"}}}`,
	cursor: `{"mcpServers": {"static": {"url": "https://s.invalid", "auth": {"CLIENT_ID": "id", "CLIENT_SECRET": "hunter2"}}}}`,
	codex:  "[mcp_servers.b]\nurl = 'https://b.invalid'\nbearer_token_env_var = 'T'\nenv_http_headers = { X-Org = 'ORG' }\nhttp_headers = { X-A = '1' }",
	gemini: `{"mcpServers": {"own": {"httpUrl": "http://localhost:1/mcp"}, "sse": {"url": "http://127.0.0.1:1/sse"}}}`,
}
