package config

import (
	"errors"
	"net/url"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
)

// serverBlocks are the keys that hold servers. They are read last, as entries inherit from the others.
var serverBlocks = []string{"servers", "mcpServers"}

var fileKeys = keys[File]{
	own: map[string]func(field, *File){
		"$schema":          func(f field, _ *File) { f.text() },
		"idleTimeoutMs":    func(f field, c *File) { f.milliseconds(&c.IdleTimeoutMs) },
		"requestTimeoutMs": func(f field, c *File) { f.milliseconds(&c.RequestTimeoutMs) },
		"minReleaseAgeMs":  func(f field, c *File) { f.milliseconds(&c.MinReleaseAgeMs) },
		"maxNameLength":    func(f field, c *File) { f.number(&c.MaxNameLength, 16, 1024) },
		"ignoreEnv":        func(f field, c *File) { c.IgnoreEnv = f.list(nil) },
		"pin":              func(f field, c *File) { c.Pin = f.boolean() },
		DisabledInKey:      readDisabledIn,
		ListenerKey:        readListener,
		TenantKey:          func(f field, c *File) { c.TenantContext = readTenant(f) },
	},
	foreign: strings.Fields("inputs globalShortcut preferences name version description"),
}

var tenantKeys = keys[TenantContext]{own: map[string]func(field, *TenantContext){
	"path":    func(f field, t *TenantContext) { t.Path = f.template() },
	"baseUrl": func(f field, t *TenantContext) { t.BaseURL = f.template() },
	"apiKey":  func(f field, t *TenantContext) { t.APIKey = f.template() },
}}

func (r *reader) readFile(top hujson.Value) {
	object, ok := top.Value.(*hujson.Object)
	if !ok {
		r.breakAt(r.line(top), `the file must hold an object, such as {"servers": {}}`)
		return
	}
	isBlock := func(member hujson.ObjectMember) bool { return slices.Contains(serverBlocks, keyOf(member)) }
	hasBlock := slices.ContainsFunc(object.Members, isBlock)
	var blocks, settings []hujson.ObjectMember
	for _, member := range object.Members {
		if isBlock(member) {
			blocks = append(blocks, member)
		} else if !r.misplacedServers(member, hasBlock) {
			settings = append(settings, member)
		}
	}
	fileKeys.read(r, settings, r.file)
	for _, block := range blocks {
		r.readServers(block)
	}
}

// misplacedServers reports a key that seems to hold servers. If the file has no
// others it counts as broken, so that their names do not pass to another file.
func (r *reader) misplacedServers(member hujson.ObjectMember, hasBlock bool) bool {
	key := keyOf(member)
	if hasBlock && isComment(key) {
		return false
	}
	for _, block := range serverBlocks {
		if !nearMiss(key, block) {
			continue
		}
		if hasBlock {
			r.warn(member.Name, "unknown key %q is ignored; servers belong in %q", key, block)
		} else {
			r.breakAt(r.line(member.Name), "unknown key %q; did you mean %q?", key, block)
		}
		return true
	}
	// VS Code's settings.json has its servers inside "mcp".
	if !hasBlock && !isComment(key) && (member.Value.Find("/servers") != nil || member.Value.Find("/mcpServers") != nil) {
		r.breakAt(r.line(member.Name), `the servers are inside %q; move them to the top of the file`, key)
		return true
	}
	if hasBlock || isComment(key) || member.Value.Find("/command") == nil && member.Value.Find("/url") == nil || key == TenantKey {
		return false
	}
	r.breakAt(r.line(member.Name), `%q looks like a server; move it inside "servers": {...}`, key)
	return true
}

func (r *reader) readServers(block hujson.ObjectMember) {
	switch servers := block.Value.Value.(type) {
	case *hujson.Object:
		for _, member := range servers.Members {
			if name := keyOf(member); !isComment(name) || member.Value.Value.Kind() == '{' {
				r.addEntry(name, member.Name, member.Value)
			}
		}
	case *hujson.Array:
		for _, element := range servers.Elements {
			var name string
			if value := element.Find("/name"); value != nil {
				name, _ = scalar(*value)
			}
			r.addEntry(name, element, element)
		}
	default:
		if servers.Kind() != 'n' {
			r.breakAt(r.line(block.Value), `%q must be an object, or a list of objects with a "name"`, keyOf(block))
		}
	}
}

func readTenant(f field) *TenantContext {
	first := len(f.file.Diagnostics)
	tenant := &TenantContext{}
	tenantKeys.read(f.reader, f.members(), tenant)
	if len(f.since(first, Error)) == 0 {
		if err := tenant.check(func(text string) bool { return !strings.Contains(text, "${") }); err != nil {
			f.fail(f.value, "tenantContext: %v", err)
		}
	}
	tenant.Fingerprint = fingerprint(tenant)
	tenant.Line, tenant.Fault = f.line(f.value), strings.Join(f.since(first, Error), "; ")
	return tenant
}

// check validates the values that are final, which those with variables are only after expansion.
func (t *TenantContext) check(final func(string) bool) error {
	if t.Path == "" {
		return errors.New(`"path" is required`)
	}
	if path, err := url.Parse(t.Path); final(t.Path) && (err != nil || path.Scheme != "" || path.Host != "") {
		return errors.New(`"path" must be a path alone; the host belongs in "baseUrl"`)
	}
	if t.BaseURL == "" || !final(t.BaseURL) {
		return nil
	}
	base, err := parseWebURL("baseUrl", t.BaseURL)
	if err != nil {
		return err
	}
	if base.Scheme == "http" && !IsLoopback(base.Hostname()) {
		return errors.New(`"baseUrl" must use https; plain http is for loopback only`)
	}
	return nil
}

func parseWebURL(key, text string) (*url.URL, error) {
	parsed, err := url.Parse(text)
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Hostname() == "" {
		// The parser's own words would quote the URL, with its password.
		return nil, errors.New(`"` + key + `" must be a valid address that starts with https:// or http://`)
	}
	return parsed, nil
}
