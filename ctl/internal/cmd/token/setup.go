package token

import (
	"net/url"
	"strconv"

	"github.com/mcpmux/mcpmux/ctl/internal/ui"
)

// forwardedPort is where the lines for a Unix socket expect it, since only VS Code can connect to one.
const forwardedPort = "7411"

// printSetup gives each client's own way to name a URL and a token.
func printSetup(out *ui.Printer, address, secret string) {
	out.Printf("url    %s\ntoken  %s\n\nThe token is not shown again. Keep it out of files that you commit.\n", address, secret)
	section := func(title, text string) { out.Printf("\n%s\n  %s\n", ui.Bold(title), ui.Lines(text)) }
	plain := address
	if socket, err := url.Parse(address); err == nil && socket.Scheme == "unix" {
		plain = "http://127.0.0.1:" + forwardedPort + socket.Fragment
		section("All but VS Code need a port, so run this beside the client:",
			"socat TCP-LISTEN:"+forwardedPort+",bind=127.0.0.1,fork,reuseaddr "+ui.ShellWord("UNIX-CONNECT:"+socket.Path))
	}
	bearer := strconv.Quote("Bearer " + secret)
	entry := func(block, keys, address string) string {
		return `{"` + block + `": {"mcpmux": {` + keys + `: ` + strconv.Quote(address) + `, "headers": {"Authorization": ` + bearer + `}}}}`
	}
	section("Claude Code:", "claude mcp add --scope user --transport http mcpmux "+ui.ShellWord(plain)+" --header "+ui.ShellWord("Authorization: Bearer "+secret))
	// Unless a server is required, Codex waits one second for its tools and then goes on without them.
	section("Codex, in ~/.codex/config.toml:", "[mcp_servers.mcpmux]\n  url = "+strconv.Quote(plain)+"\n  http_headers = { Authorization = "+bearer+" }\n  required = true")
	section("Gemini CLI, in ~/.gemini/settings.json:", entry("mcpServers", `"httpUrl"`, plain))
	section("Cursor, in ~/.cursor/mcp.json:", entry("mcpServers", `"url"`, plain))
	section("VS Code, in the file that MCP: Open User Configuration opens:", entry("servers", `"type": "http", "url"`, address))
}
