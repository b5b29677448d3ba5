package known

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/mcpmux/mcpmux/internal/config"
)

func TestEachRowIsWellFormed(t *testing.T) {
	name, variable := regexp.MustCompile(`^[a-z0-9]+(-[a-z0-9]+)*$`), regexp.MustCompile(`^[A-Z][A-Z0-9_]+\*?$`)
	servers, owners := Servers(), map[key]string{}
	if len(servers) < 100 {
		t.Errorf("the table has %d rows", len(servers))
	}
	for i, s := range servers {
		for fault, found := range map[string]bool{
			"a bad name":                        !name.MatchString(s.Name) || len(s.Name) > 32,
			"a name out of order":               i > 0 && servers[i-1].Name >= s.Name,
			"no package, image or program":      len(s.keys()) == 0,
			"a bad mode":                        !slices.Contains([]config.Mode{config.Shared, config.PerProject, config.PerSession}, s.Mode),
			"no reason that is a clause":        s.Reason == "" || s.Reason[:1] != strings.ToLower(s.Reason[:1]) || strings.HasSuffix(s.Reason, "."),
			"no repository and path":            !strings.HasPrefix(s.Source, "github.com/") || !strings.Contains(s.Source, " "),
			"a bad variable":                    slices.ContainsFunc(s.Variables, func(v string) bool { return !variable.MatchString(v) }),
			"state, and an idle stop":           s.KeepsState && s.IdleStop,
			"a session of its own for no state": s.Mode == config.PerSession && !s.KeepsState,
			"a bad variant": slices.ContainsFunc(s.Variants, func(v Variant) bool {
				return len(v.With) == 0 || v.Mode == "" || v.Reason == "" || v.KeepsState && v.IdleStop
			}),
			"sharing across folders": s.Mode == config.Shared && (s.ListsUseFolder || s.FollowsRoots || s.Profile != nil),
		} {
			if found {
				t.Errorf("%s has %s", s.Name, fault)
			}
		}
		for _, k := range s.keys() {
			if owner, taken := owners[k]; taken {
				t.Errorf("%s and %s both have %v", owner, s.Name, k)
			}
			owners[k] = s.Name
		}
	}
}

func TestEachRowIsRecognisedUnderEveryLauncher(t *testing.T) {
	for _, s := range Servers() {
		for _, kind := range []struct{ names, lines []string }{
			{s.NPM, []string{
				"npx %s", "/usr/bin/npx -y --registry https://r.invalid %s@latest", "npm exec --yes -- %s@^1.2", "pnpm dlx %s", "yarn dlx -q %s@1",
				"bunx --bun %s", "bun x %s", "cmd /c npx -y %s", `C:\Windows\cmd.exe /d /C npx.cmd -y %s@1`, "env A=1 npx %s", "npx --unheard-of %s",
				"node --no-warnings /a/node_modules/%s/dist/index.js", `node.exe C:\a\node_modules\%s\cli.js`,
				"node /a/node_modules/.pnpm/x@1/node_modules/%s/index.js",
			}},
			{s.PyPI, []string{"uvx %s", "uvx -q --python 3.12 --with x %s@latest", "uv tool run %s", "pipx run %s", "cmd /c uvx.exe %s"}},
			{s.Modules, []string{"python -m %s", "/venv/bin/python3.12 -u -m %s.server", "uv run -m %s"}},
			{s.Images, []string{"docker run -i --rm -e A -v /a:/b --network=host %s", "podman run -it %s:1.2", "docker container run -i %s@sha256:ab"}},
			{s.Programs, []string{
				"%s", "/usr/local/bin/%s", `C:\bin\%s.exe`, "/a/node_modules/.bin/%s", "node /usr/bin/%s", "pnpm exec %s", "uv --directory /a run %s",
			}},
		} {
			for _, name := range kind.names {
				for _, line := range kind.lines {
					e := entry(fmt.Sprintf(line, name) + " --own argument")
					if c := Parse(e.Command, e.Args); c.Server() != s || !slices.Equal(c.Args, []string{"--own", "argument"}) {
						t.Errorf("%s %s is not taken for %s: %+v", e.Command, e.Args, s.Name, c)
					}
				}
			}
		}
	}
}

func TestALookalikeIsNotRecognised(t *testing.T) {
	for _, line := range []string{
		"npx @other/server-memory", "npx mcp-server-fetch", "uvx tavily-mcp", "docker run other/fetch", "docker run registry.invalid/mcp/fetch",
		"proxy npx @modelcontextprotocol/server-memory", "npx proxy @modelcontextprotocol/server-memory", "docker run --entrypoint x mcp/fetch",
		"npx -p @upstash/context7-mcp node /a.js", "uvx --with mcp-server-fetch other", "sh -c mcp-server-fetch|_||tee", "docker exec -i mcp/fetch",
	} {
		if s := Decide(entry(line)).Server; s != nil {
			t.Errorf("%s is taken for %s", line, s.Name)
		}
	}
}

func TestARowVariesByItsOptions(t *testing.T) {
	const image = " ghcr.io/github/github-mcp-server"
	for line, want := range map[string]config.Mode{
		"github-mcp-server stdio":                            config.Shared,
		"github-mcp-server stdio --dynamic-toolsets":         config.PerSession,
		"github-mcp-server stdio --dynamic-toolsets=true":    config.PerSession,
		"github-mcp-server stdio --dynamic-toolsets=false":   config.Shared,
		"env GITHUB_DYNAMIC_TOOLSETS=1 github-mcp-server":    config.PerSession,
		"docker run -i -e GITHUB_DYNAMIC_TOOLSETS=1" + image: config.PerSession,
		"docker run -i -e GITHUB_DYNAMIC_TOOLSETS=0" + image: config.Shared,
		"docker run -i -e GITHUB_DYNAMIC_TOOLSETS" + image:   config.Shared,
	} {
		if d := Decide(entry(line)); d.Mode != want || d.Command.Server().Mode != want {
			t.Errorf("%s: got %s", line, d.Mode)
		}
	}
	for value, lazy := range map[string]bool{"": true, "key": false} {
		e := Entry{Command: "context7-mcp", Env: map[string]string{"CONTEXT7_API_KEY": value}}
		if row := Decide(e).Server; row.Lazy != lazy || row.Name != "context7" {
			t.Errorf("with the key %q: got %+v", value, row)
		}
	}
}
