package router

import (
	"strings"

	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

type edit = func(jsonrpc.Raw) jsonrpc.Raw

// eachElement edits the value at a path inside every element of an array.
func eachElement(change edit, path ...string) edit {
	return func(array jsonrpc.Raw) jsonrpc.Raw {
		return array.MapElements(func(element jsonrpc.Raw) jsonrpc.Raw { return element.Edit(change, path...) })
	}
}

// exposeResult rewrites the URIs in the structured places of a tool's or a prompt's result. Prose is left alone.
func (rt *route) exposeResult(result jsonrpc.Object) jsonrpc.Object {
	if rt.uris.scheme == "" {
		return result
	}
	// Looking for the word is far cheaper than walking a large result.
	if strings.Contains(string(result.Get("content")), `"uri"`) {
		result = result.Edit(eachElement(rt.exposeBlock), "content")
	}
	return result.Edit(eachElement(rt.exposeBlock, "content"), "messages").Edit(rt.uris.exposeMeta, "_meta")
}

func (rt *route) exposeBlock(block jsonrpc.Raw) jsonrpc.Raw {
	members := block.Object()
	switch members.Get("type").Text() {
	case "resource_link":
		return members.Edit(rt.exposeLink, "uri").Raw()
	case "resource":
		return members.Edit(rt.exposeLink, "resource", "uri").Raw()
	}
	return block
}

// exposeLink leaves a web link usable, and remembers whom to ask should the client read it.
func (rt *route) exposeLink(uri jsonrpc.Raw) jsonrpc.Raw {
	if !isWebLink(uri.Text()) {
		return rt.uris.exposeValue(uri)
	}
	rt.router.mu.Lock()
	defer rt.router.mu.Unlock()
	rt.router.links.add(uri.Text(), rt.name)
	return uri
}

func (m uriMap) exposeValue(uri jsonrpc.Raw) jsonrpc.Raw {
	if !uri.IsString() {
		return uri
	}
	return jsonrpc.String(m.expose(uri.Text()))
}

// appPages are the places in a _meta where hosts look for the page of an app.
var appPages = [][]string{{"ui", "resourceUri"}, {"ui/resourceUri"}, {"openai/outputTemplate"}}

func (m uriMap) exposeMeta(meta jsonrpc.Raw) jsonrpc.Raw {
	for _, path := range appPages {
		meta = meta.Edit(m.exposeValue, path...)
	}
	return meta
}
