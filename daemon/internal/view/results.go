package view

import (
	"strings"

	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// Rewriter gives the URIs in one server's replies the form that a session sees. Prose is left alone.
type Rewriter struct {
	URIs   URIMap
	Server string
	Links  *Links
}

type edit = func(jsonrpc.Raw) jsonrpc.Raw

// eachElement edits a member of every element of an array.
func eachElement(change edit, name string) edit {
	return func(array jsonrpc.Raw) jsonrpc.Raw {
		return array.MapObjects(func(element jsonrpc.Object) jsonrpc.Object { return element.Edit(change, name) })
	}
}

// Result is for that of a tool or a prompt.
func (w Rewriter) Result(result jsonrpc.Object) jsonrpc.Object {
	if w.URIs.scheme == "" {
		return result
	}
	// Looking for the word is far cheaper than walking a large result.
	if strings.Contains(string(result.Get("content")), `"uri"`) {
		result = result.Edit(func(blocks jsonrpc.Raw) jsonrpc.Raw { return blocks.MapObjects(w.block) }, "content")
	}
	block := func(block jsonrpc.Raw) jsonrpc.Raw { return w.block(block.Object()).Raw() }
	return result.Edit(eachElement(block, "content"), "messages").Edit(w.URIs.exposeMeta, "_meta")
}

// Contents is for the reply to resources/read. The resource that was asked for comes back under the client's own spelling.
func (w Rewriter) Contents(result jsonrpc.Object, fault, asked jsonrpc.Raw, own string) (jsonrpc.Object, jsonrpc.Raw) {
	if w.URIs.scheme == "" {
		return result, fault
	}
	expose := func(uri jsonrpc.Raw) jsonrpc.Raw {
		if uri.Text() == own {
			return asked
		}
		return w.link(uri)
	}
	return result.Edit(eachElement(expose, "uri"), "contents"), fault.Edit(expose, "data", "uri")
}

func (w Rewriter) block(block jsonrpc.Object) jsonrpc.Object {
	switch block.Get("type").Text() {
	case "resource_link":
		return block.Edit(w.link, "uri")
	case "resource":
		return block.Edit(w.link, "resource", "uri")
	}
	return block
}

// link leaves a web link usable, and remembers whom to ask should the client read it.
func (w Rewriter) link(uri jsonrpc.Raw) jsonrpc.Raw {
	if !IsWebLink(uri.Text()) {
		return w.URIs.exposeValue(uri)
	}
	w.Links.add(uri.Text(), w.Server)
	return uri
}

func (m URIMap) exposeValue(uri jsonrpc.Raw) jsonrpc.Raw {
	if !uri.IsString() {
		return uri
	}
	return jsonrpc.String(m.expose(uri.Text()))
}

// appPages are the places in a _meta where hosts look for the page of an app.
var appPages = [][]string{{"ui", "resourceUri"}, {"ui/resourceUri"}, {"openai/outputTemplate"}}

func (m URIMap) exposeMeta(meta jsonrpc.Raw) jsonrpc.Raw {
	for _, path := range appPages {
		meta = meta.Edit(m.exposeValue, path...)
	}
	return meta
}

// Occurrences gives the events in a notification, or in the result of events/poll, the name that the client asked for.
func Occurrences(o jsonrpc.Object, own, asked jsonrpc.Raw) jsonrpc.Object {
	rename := func(name jsonrpc.Raw) jsonrpc.Raw {
		if name.Text() == own.Text() {
			return asked
		}
		return name
	}
	return o.Edit(rename, "name").Edit(eachElement(rename, "name"), "events")
}
