package catalog

import "github.com/mcpmux/mcpmux/internal/jsonrpc"

// optional are members that some servers send as null, which strict clients reject.
var optional = []string{"title", "description", "annotations", "outputSchema", "execution", "icons", "arguments", "mimeType", "size", "_meta"}

func check(kind Kind, definition jsonrpc.Object) (item Item, fault string) {
	key := definition.Get(kind.Terms().Key)
	for _, name := range optional {
		if definition.Get(name) == jsonrpc.Null {
			definition = definition.Without(name)
		}
	}
	switch kind {
	case Tools:
		schema := definition.Get("inputSchema")
		switch kind := schema.Get("type"); {
		case !schema.IsObject() || kind != "" && kind.Text() != "object":
			fault = "its inputSchema does not describe an object"
		case kind == "":
			definition = definition.With("inputSchema", schema.Object().With("type", `"object"`).Raw())
		}
	case Resources, Templates:
		if !definition.Get("name").IsString() {
			definition = definition.With("name", key)
		}
	}
	needsTask := definition.Get("execution").Get("taskSupport").Text() == "required"
	return Item{Key: key.Text(), JSON: definition.Raw(), NeedsTask: needsTask}, fault
}

// nouns name an item of each list.
var nouns = [kindCount]string{Tools: "tool", Prompts: "prompt", Resources: "resource", Templates: "template"}
