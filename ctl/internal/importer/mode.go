package importer

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/match"

	"github.com/mcpmux/mcpmux/ctl/internal/clients"
	"github.com/mcpmux/mcpmux/ctl/internal/configfile"
	"github.com/mcpmux/mcpmux/internal/config"
)

// modes go from the most sharing to the least.
var modes = []config.Mode{config.Shared, config.PerProject, config.PerSession}

// The known servers, by package, program or image.
var (
	stateful = strings.Fields(`@playwright/mcp playwright-mcp mcp-server-playwright mcp/playwright playwright/mcp
		@executeautomation/playwright-mcp-server server-puppeteer mcp-server-puppeteer puppeteer-mcp-server mcp/puppeteer
		chrome-devtools-mcp @browsermcp/mcp @browserbasehq/mcp @browserbasehq/mcp-server-browserbase @angiejones/mcp-selenium
		server-sequential-thinking mcp-server-sequential-thinking mcp/sequentialthinking @wonderwhy-er/desktop-commander`)

	// followsRoots replace the folders in their arguments with the client's roots.
	followsRoots = strings.Fields(`server-filesystem mcp-server-filesystem mcp/filesystem`)

	// folderIndependent has the variables that each reads.
	folderIndependent = map[string]string{
		"server-github":           "GITHUB_*",
		"github-mcp-server":       "GITHUB_*",
		"server-gitlab":           "GITLAB_*",
		"server-slack":            "SLACK_*",
		"server-brave-search":     "BRAVE_*",
		"brave-search-mcp-server": "BRAVE_*",
		"server-google-maps":      "GOOGLE_MAPS_*",
		"server-postgres":         "PG*",
		"server-memory":           "MEMORY_*",
		"mcp-server-memory":       "MEMORY_*",
		"context7-mcp":            "CONTEXT7_*",
		"notion-mcp-server":       "NOTION_* OPENAPI_MCP_*",
		"tavily-mcp":              "TAVILY_*",
		"exa-mcp-server":          "EXA_*",
		"firecrawl-mcp":           "FIRECRAWL_*",
		"mcp-server-fetch":        "",
		"mcp/fetch":               "",
		"mcp-server-time":         "",
		"mcp/time":                "",
	}
)

var (
	packageVersion = regexp.MustCompile(`(?:@|==|:)[\w.^~*+:-]+$|\.(?:exe|cmd)$|/(?:dist/|build/)?(?:index|cli)\.js$`)
	relativePath   = regexp.MustCompile(`(?:^|[=\s])\.\.?(?:$|[/\\:\s])|^[\w.-]+\.(?:js|ts|py|sh|json|ya?ml|env)$|^\.env|\$\{(?:workspaceFolder|PWD|CLAUDE_PROJECT_DIR)|\$PWD|\$\(pwd\)`)
)

// runs reports whether the command line names a package, bare, with a version or at the end of a path.
func runs(spec configfile.Spec, name string) bool {
	line := strings.ReplaceAll(strings.Join(append([]string{spec.Command}, spec.Args...), " "), `\`, "/")
	return slices.ContainsFunc(strings.Fields(line), func(word string) bool {
		return strings.HasSuffix("/"+packageVersion.ReplaceAllString(word, ""), "/"+name)
	})
}

// chooseMode also returns the variables that a shared server would have read from its client's environment.
func chooseMode(spec configfile.Spec, sources []*clients.Entry) (mode config.Mode, why string, reads []string) {
	is := func(name string) bool { return runs(spec, name) }
	desktopOnly := !slices.ContainsFunc(sources, func(e *clients.Entry) bool { return e.Client != clients.ClaudeDesktop })
	switch {
	case spec.URL != "":
		return config.Shared, "remote", nil
	case slices.ContainsFunc(stateful, is):
		return config.PerSession, "keeps state", nil
	case desktopOnly:
		return config.Shared, "had no project", nil
	case slices.ContainsFunc(followsRoots, is):
		return config.PerSession, "follows client's roots", nil
	case usesFolder(spec, sources):
		return config.PerProject, "uses its folder", nil
	}
	for _, name := range slices.Sorted(maps.Keys(folderIndependent)) {
		if is(name) {
			// An entry that sets one of a server's variables does not rely on the shell for them.
			reads = slices.DeleteFunc(strings.Fields(folderIndependent[name]), func(pattern string) bool {
				return slices.ContainsFunc(slices.Collect(maps.Keys(spec.Env)), func(set string) bool { return match.Match(set, pattern) })
			})
			return config.Shared, "needs no folder", append(reads, containerVariables(spec)...)
		}
	}
	return config.PerProject, "may use its folder", nil
}

func usesFolder(spec configfile.Spec, sources []*clients.Entry) bool {
	words := slices.AppendSeq(append([]string{spec.Command, spec.Cwd}, spec.Args...), maps.Values(spec.Env))
	return slices.ContainsFunc(words, relativePath.MatchString) ||
		slices.ContainsFunc(sources, func(e *clients.Entry) bool { return e.Needs.ProjectFolder })
}

// containerVariables returns those that docker reads itself, and those that `-e NAME` hands on.
func containerVariables(spec configfile.Spec) []string {
	if program := config.Program(spec.Command); program != "docker" && program != "podman" {
		return nil
	}
	names := []string{"DOCKER_*"}
	for i, arg := range spec.Args {
		if _, set := spec.Env[arg]; i > 0 && (spec.Args[i-1] == "-e" || spec.Args[i-1] == "--env") && !strings.Contains(arg, "=") && !set {
			names = append(names, arg)
		}
	}
	return names
}
