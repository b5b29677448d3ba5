package session

import (
	"crypto/rand"
	"fmt"
	"slices"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// downgrade turns what a client of that revision cannot parse into something that it can.
// Revisions are dates, so they compare as text.
func downgrade(revision, method string, r call.Reply) call.Reply {
	result := r.Result
	if result.Get("resultType") == resultComplete {
		result = call.WithMeta(result.Without("resultType", "ttlMs", "cacheScope"), mcp.MetaKeyServerInfo, "")
	}
	block := func(block jsonrpc.Raw) jsonrpc.Raw { return legacyBlock(revision, block) }
	old := revision < mcp.ProtocolVersion20250618
	switch {
	case method == call.CallTool:
		if value := result.Get("structuredContent"); value != "" && (old || !value.IsObject()) {
			result = structuredAsText(result, value)
		}
		if old {
			result = result.Edit(func(content jsonrpc.Raw) jsonrpc.Raw { return content.MapElements(block) }, "content")
		}
	case method == call.GetPrompt && old:
		result = editMessages(result, block)
	}
	r.Result = result
	return r
}

// structuredAsText makes sure that a client which cannot read structured content still gets it.
func structuredAsText(result jsonrpc.Object, value jsonrpc.Raw) jsonrpc.Object {
	blocks := result.Get("content").Elements()
	if value.IsObject() && len(blocks) > 0 {
		// Every revision that has an object there asks for its text beside it.
		return result
	}
	if !value.IsObject() {
		result = result.Without("structuredContent")
	}
	if slices.ContainsFunc(blocks, func(block jsonrpc.Raw) bool { return block.Get("text").Text() == string(value) }) {
		return result
	}
	return result.With("content", jsonrpc.Array(append(blocks, textBlock(string(value)))))
}

func editMessages(o jsonrpc.Object, content func(jsonrpc.Raw) jsonrpc.Raw) jsonrpc.Object {
	return o.Edit(func(messages jsonrpc.Raw) jsonrpc.Raw {
		return messages.MapElements(func(message jsonrpc.Raw) jsonrpc.Raw { return message.Edit(content, "content") })
	}, "messages")
}

func textBlock(text string) jsonrpc.Raw { return `{"type":"text","text":` + jsonrpc.String(text) + `}` }

func legacyBlock(revision string, block jsonrpc.Raw) jsonrpc.Raw {
	members := block.Object()
	switch kind := members.Get("type").Text(); {
	case kind == "resource_link":
		text := fmt.Sprintf("Resource %s: %s", members.Get("name").Text(), members.Get("uri").Text())
		if description := members.Get("description").Text(); description != "" {
			text += "\n" + description
		}
		return textBlock(text)
	case kind == "audio" && revision < mcp.ProtocolVersion20250326:
		return textBlock(fmt.Sprintf("[audio (%s), which this client cannot receive]", members.Get("mimeType").Text()))
	}
	return block
}

// legacyQuestion fits a question to a client of that revision.
func legacyQuestion(revision string, q *question) (jsonrpc.Object, *jsonrpc.Error) {
	old := revision < mcp.ProtocolVersion20251125
	switch {
	case q.Method == call.Elicit && q.params.Get("mode").Text() == "url":
		return q.params.WithDefault("elicitationId", jsonrpc.String(rand.Text())), nil
	case q.Method == call.Elicit && old:
		return legacyForm(revision, q.params.Without("mode"))
	case q.Method == call.Sample && old:
		return legacySampling(revision, q.params), nil
	}
	return q.params, nil
}

// legacyForm spells titled choices the old way. Multiple choice has no old way, so it is left out if it may be.
func legacyForm(revision string, params jsonrpc.Object) (jsonrpc.Object, *jsonrpc.Error) {
	schema := params.Get("requestedSchema").Object()
	fields := schema.Get("properties").Object()
	for name, field := range fields.All() {
		if field.Get("type").Text() == "array" {
			for _, required := range schema.Get("required").Elements() {
				if required.Text() == name {
					return params, jsonrpc.Errorf(jsonrpc.CodeInvalidParams,
						"the client speaks revision %s, which has no multiple choice as in field %q", revision, name)
				}
			}
			fields = fields.Without(name)
		} else if choices := field.Get("oneOf"); choices.IsArray() {
			pick := func(member string) jsonrpc.Raw {
				return choices.MapElements(func(choice jsonrpc.Raw) jsonrpc.Raw {
					return choice.Object().WithDefault("const", `""`).WithDefault("title", `""`).Get(member)
				})
			}
			fields = fields.With(name, field.Object().Without("oneOf").With("enum", pick("const")).With("enumNames", pick("title")).Raw())
		}
	}
	return params.With("requestedSchema", schema.With("properties", fields.Raw()).Raw()), nil
}

// legacySampling gives each block a message of its own, as before revision 2025-11-25.
func legacySampling(revision string, params jsonrpc.Object) jsonrpc.Object {
	return params.Edit(func(messages jsonrpc.Raw) jsonrpc.Raw {
		var single []jsonrpc.Raw
		for _, message := range messages.Elements() {
			blocks := []jsonrpc.Raw{message.Get("content")}
			if blocks[0].IsArray() {
				blocks = blocks[0].Elements()
			}
			for _, block := range blocks {
				single = append(single, message.Object().With("content", legacyBlock(revision, block)).Raw())
			}
		}
		return jsonrpc.Array(single)
	}, "messages")
}
