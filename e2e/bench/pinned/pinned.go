// Package pinned describes the real servers that catalogs/package.json pins, for the benchmarks and for tests.
package pinned

// Server is one npm package.
type Server struct {
	Name, Package, Program string
	Args                   []string
	// Tool is one that it lists. Called offline with Arguments, if there are any, it gives a result that holds Answer.
	Tool, Arguments, Answer string
	// required are variables without which it will not start. Any value does.
	required []string
}

// Env lets the server start, and asks it not to report on itself.
func (s Server) Env() map[string]string {
	env := map[string]string{"DO_NOT_TRACK": "1", "ENABLE_TELEMETRY": "false"}
	for _, name := range s.required {
		env[name] = "placeholder"
	}
	return env
}

const official = "@modelcontextprotocol/server-"

// The servers that benchmarks call.
var (
	Memory     = Server{Name: "memory", Package: official + "memory", Program: "mcp-server-memory", Tool: "read_graph", Arguments: "{}", Answer: "entities"}
	Filesystem = Server{
		Name: "filesystem", Package: official + "filesystem", Program: "mcp-server-filesystem", Args: []string{"."},
		Tool: "list_allowed_directories", Arguments: "{}", Answer: "Allowed directories",
	}
	Thinking = Server{
		Name: "thinking", Package: official + "sequential-thinking", Program: "mcp-server-sequential-thinking",
		Tool: "sequentialthinking", Arguments: `{"thought":"a","nextThoughtNeeded":false,"thoughtNumber":1,"totalThoughts":1}`,
		Answer: "thoughtHistoryLength",
	}
	// Playwright refuses this call, for want of a browser or else for its arguments.
	Playwright = Server{Name: "playwright", Package: "@playwright/mcp", Program: "playwright-mcp", Tool: "browser_resize", Arguments: "{}", Answer: "### Error"}
)

// All holds the eleven.
var All = []Server{
	Memory, Filesystem, Thinking, Playwright,
	{Name: "everything", Package: official + "everything", Program: "mcp-server-everything", Tool: "echo", Arguments: `{"message":"a"}`, Answer: "Echo"},
	{Name: "github", Package: official + "github", Program: "mcp-server-github", Tool: "get_pull_request_reviews"},
	{Name: "gitlab", Package: official + "gitlab", Program: "mcp-server-gitlab", Tool: "create_merge_request", required: []string{"GITLAB_PERSONAL_ACCESS_TOKEN"}},
	{Name: "maps", Package: official + "google-maps", Program: "mcp-server-google-maps", Tool: "maps_geocode", required: []string{"GOOGLE_MAPS_API_KEY"}},
	{Name: "slack", Package: official + "slack", Program: "mcp-server-slack", Tool: "slack_post_message", required: []string{"SLACK_BOT_TOKEN", "SLACK_TEAM_ID"}},
	{Name: "kubernetes", Package: "mcp-server-kubernetes", Program: "mcp-server-kubernetes", Tool: "kubectl_get"},
	{Name: "notion", Package: "@notionhq/notion-mcp-server", Program: "notion-mcp-server", Tool: "API-get-user"},
}
