package server

import (
	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/daemon/internal/catalog"
	"github.com/mcpmux/mcpmux/daemon/internal/plan"
	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// Client is what a session's client adds to the identity of its servers.
type Client struct {
	// Client is nil until it has introduced itself.
	*call.Client
	// Roots is the array that it has given, if it was asked and did.
	Roots jsonrpc.Raw
}

// key is equal for the clients that may share a launch, and false if the client must be known first.
func (c Client) key(launch *plan.Launch) (key string, known bool) {
	switch {
	case launch.FollowsRoots:
		return launch.Identity + string(c.Roots), true
	case launch.Mode != config.PerSession:
		return launch.Identity, true
	case c.Client == nil:
		return "", false
	}
	declared, _ := c.declaredTo(launch)
	return launch.Identity + string(declared.Capabilities) + declared.Revision, true
}

// catalogKey holds all of the declared client that may change a server's lists.
func catalogKey(launch *plan.Launch, declared call.Client) catalog.Key {
	parts := []string{launch.CatalogKey}
	if launch.Mode == config.PerSession {
		parts = append(parts, string(declared.Capabilities), declared.Info.Get("name").Text(), declared.Revision)
	}
	return catalog.NewKey(launch.Name, launch.Wrapped, parts...)
}

// sharedCapabilities leave out sampling, which would spend one session's model on another's behalf.
const sharedCapabilities = `"elicitation":{"form":{},"url":{}},` +
	`"extensions":{"` + call.AppsExtension + `":{"mimeTypes":["text/html;profile=mcp-app"]}}`

// declaredTo returns what a server is told about its client, and the answer to roots/list where no client is asked.
func (c Client) declaredTo(launch *plan.Launch) (declared *call.Client, roots jsonrpc.Object) {
	declared = &call.Client{Revision: call.LegacyRevisions[0], Info: call.Gateway(), Capabilities: `{` + sharedCapabilities + `}`}
	switch {
	case launch.Mode == config.PerSession:
		declared.Capabilities = c.Capabilities
		if c.Info.Get("name").IsString() && c.Info.Get("version").IsString() {
			declared.Info = c.Info
		}
		if launch.Wrapped {
			declared.Revision = c.Revision
		}
	case launch.FollowsRoots:
		roots = roots.With("roots", c.Roots)
	case launch.Mode == config.PerProject:
		roots = call.Roots(launch.Root).Result
	}
	if roots.Exists() {
		declared.Capabilities = `{"roots":{},` + sharedCapabilities + `}`
	}
	return declared, roots
}
