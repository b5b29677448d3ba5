package launcher

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/mcpmux/mcpmux/daemon/internal/process/command"
)

// A launcher needs the network even for a server that is to have none. It must then read nothing that the server
// could have written, and run none of the package's code, or the server would choose what it sends where.

var localSpec = regexp.MustCompile(`^([./~]|file:)`)

// fetching returns the Runner for the launcher of a server that has no network.
func (r *request) fetching(run Runner) Runner {
	return func(ctx context.Context, c command.Command, stderr io.Writer) string {
		if c.Sandbox == nil {
			return run(ctx, c, stderr)
		}
		offline := slices.Contains(c.Args, "--offline") || c.Getenv("npm_config_offline") == "true"
		c.Env = append(slices.Clip(c.Env), "npm_config_ignore_scripts=true", "pnpm_config_ignore_scripts=true", "UV_NO_BUILD=1")
		// Apart from its folder's settings, a private name would be sought in the public registry.
		if !offline && (slices.ContainsFunc(r.projectSays(), r.setsRegistry) || localSpec.MatchString(r.spec)) {
			offline, c.Env = true, append(c.Env, "npm_config_offline=true", "pnpm_config_offline=true", "UV_OFFLINE=1")
			if r.stderr != nil {
				_, _ = fmt.Fprintln(r.stderr, "mcpmux: a folder or the project's .npmrc chooses its package, so nothing is fetched without sandbox.network=true")
			}
		}
		if offline {
			return run(ctx, c, stderr)
		}
		empty := c.Sandbox.Lent[0] + "-empty"
		c.Dir, c.Sandbox = empty, c.Sandbox.Lend(empty)
		c.Sandbox.Network = true
		if err := os.MkdirAll(empty, 0o700); err != nil {
			return ""
		}
		return strings.ReplaceAll(run(ctx, c, stderr), realPath(empty), realPath(r.Dir))
	}
}

// setsRegistry reports whether a line of a .npmrc says where the package comes from.
func (r *request) setsRegistry(line string) bool {
	scope, _, _ := strings.Cut(r.parsed.Name, "/")
	return slices.Contains([]string{"registry", scope + ":registry"}, strings.TrimSpace(variableName(line)))
}

// seal leaves the launcher's cache to the server for reading, and gives it another. An npx that runs as written then fails at once.
func (r *Resolved) seal() {
	sealed := *r.Sandbox
	own := sealed.Lent[0] + "-own"
	sealed.Read, sealed.Lent = append(slices.Clip(sealed.Read), sealed.Lent[0]), slices.Concat([]string{own}, sealed.Lent[1:])
	r.Sandbox, r.Env = &sealed, append(slices.Clip(r.Env), "XDG_CACHE_HOME="+own, "NODE_COMPILE_CACHE="+filepath.Join(own, "node"), "npm_config_offline=true")
}
