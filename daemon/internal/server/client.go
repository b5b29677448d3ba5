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
	// Roots is the array that it has given, null if it was asked in vain, and else absent.
	Roots jsonrpc.Raw
}

// Key is equal for the sessions that may share a server, so that all it is told of its client is true of each.
type Key struct {
	Identity string
	Roots    jsonrpc.Raw
	// Client is the rest of what it is told, but for Apps.
	Client string
	Apps   jsonrpc.Raw
}

// meetsItsClient reports whether a server is told the client's own name and revision.
func meetsItsClient(l *plan.Launch) bool {
	return l.Wrapped && l.Mode == config.PerSession || l.ReadsClient
}

// followsItsClient reports whether one process goes through all of its client's handshake, whatever turns that takes.
func followsItsClient(l *plan.Launch) bool {
	return l.Wrapped && l.Mode == config.PerSession && !l.Policy.Lazy
}

// Key returns false if the client must be known first.
func (c Client) Key(launch *plan.Launch) (key Key, known bool) {
	key.Identity = launch.Identity
	if c.Client == nil && (launch.Wrapped || launch.Mode == config.PerSession || launch.ReadsClient) {
		return key, false
	}
	if followsItsClient(launch) {
		return key, true
	}
	declared, _ := c.declaredTo(launch)
	if launch.Mode == config.PerSession {
		key.Client = string(declared.Capabilities) + declared.Revision
		return key, true
	}
	key.Client = string(declared.Capabilities.Get("elicitation")+declared.Info) + declared.Revision
	if key.Apps = c.apps(); launch.FollowsRoots && c.Roots.IsArray() {
		key.Roots = c.Roots
	}
	return key, true
}

// AwaitsRoots reports whether it has roots, and has yet to be asked for them.
func (c Client) AwaitsRoots() bool {
	return c.Client != nil && c.Roots == "" && c.Capabilities.Get("roots") != ""
}

func (c Client) apps() jsonrpc.Raw {
	if c.Client == nil {
		return ""
	}
	return c.Capabilities.Get("extensions", call.AppsExtension)
}

// WithoutApps returns the client as a server is told of it that may also serve others, which show no MCP Apps.
func (c Client) WithoutApps() Client {
	if c.apps() != "" {
		plain := *c.Client
		plain.Capabilities = plain.Capabilities.Object().Without("extensions").Raw()
		c.Client = &plain
	}
	return c
}

// catalogKey holds all of the declared client that may change a server's lists.
func catalogKey(launch *plan.Launch, declared call.Client) catalog.Key {
	if launch.Mode != config.PerSession {
		// A session keeps its lists when it has given its roots, and moves to the server that has them.
		declared.Capabilities = declared.Capabilities.Object().Without("roots").Raw()
	}
	return catalog.NewKey(launch.Name, launch.Wrapped, launch.CatalogKey, string(declared.Capabilities), declared.Info.Get("name").Text(), declared.Revision)
}

// declaredTo returns what a server is told about its client, and the answer to roots/list where no client is asked.
func (c Client) declaredTo(launch *plan.Launch) (declared *call.Client, roots jsonrpc.Object) {
	declared = &call.Client{Revision: call.LegacyRevisions[0], Info: call.Gateway()}
	if meetsItsClient(launch) {
		declared.Revision, declared.Rest = c.Revision, c.Rest
	}
	if (launch.Mode == config.PerSession || meetsItsClient(launch)) && c.Info.Get("name").IsString() && c.Info.Get("version").IsString() {
		declared.Info = c.Info
	}
	switch {
	case launch.Mode == config.PerSession:
		declared.Capabilities = c.Capabilities
		return declared, roots
	case launch.FollowsRoots && c.Roots.IsArray():
		roots = roots.With("roots", c.Roots)
	case !launch.FollowsRoots && launch.Mode == config.PerProject:
		roots = call.Roots(launch.Root).Result
	}
	// Sampling is left out, since it would spend one session's model on another's behalf.
	var shared jsonrpc.Object
	if roots.Exists() {
		shared = shared.With("roots", jsonrpc.EmptyObject)
	}
	if elicitation := c.elicitation(launch); elicitation != "" {
		shared = shared.With("elicitation", elicitation)
	}
	if apps := c.apps(); apps != "" {
		shared = shared.With("extensions", jsonrpc.Object{}.With(call.AppsExtension, apps).Raw())
	}
	if declared.Capabilities = jsonrpc.EmptyObject; shared.Exists() {
		declared.Capabilities = shared.Raw()
	}
	return declared, roots
}

// elicitation is spelt alike for all clients that can do the same. A server of the config has the
// gateway for its client, which takes any question, and refuses it for a session that cannot.
func (c Client) elicitation(launch *plan.Launch) jsonrpc.Raw {
	const both = `{"form":{},"url":{}}`
	if !launch.Wrapped && !launch.ReadsClient {
		return both
	}
	switch own := c.Capabilities.Get("elicitation"); {
	case !own.IsObject():
		return ""
	case own.Get("url") == "":
		return `{"form":{}}`
	case own.Get("form") == "":
		return `{"url":{}}`
	}
	return both
}
