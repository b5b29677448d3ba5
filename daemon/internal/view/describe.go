package view

import (
	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/daemon/internal/catalog"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// A server may be added at any time, so the gateway declares everything from the start.
const mergedCapabilities jsonrpc.Raw = `{"tools":{"listChanged":true},"prompts":{"listChanged":true},` +
	`"resources":{"subscribe":true,"listChanged":true},"logging":{},"completions":{}}`

// Describe gives the capabilities, serverInfo and instructions for either handshake. Notices say what is wrong.
func (v *View) Describe(notices []string) jsonrpc.Object {
	var info, capabilities jsonrpc.Raw
	var instructions string
	if v.Passthrough && len(v.Sources) == 1 && v.Sources[0].Catalog != nil {
		own := v.Sources[0]
		info, capabilities, instructions = own.Catalog.Info, v.ownCapabilities(own.Catalog), own.Instructions()
	} else {
		capabilities, instructions = v.mergeCapabilities(), mergeInstructions(v.preamble(), notices, v.Sources)
	}
	if !info.IsObject() {
		info = call.Gateway()
	}
	result := jsonrpc.Object{}.With("capabilities", capabilities).With("serverInfo", info)
	if instructions != "" {
		result = result.With("instructions", jsonrpc.String(instructions))
	}
	if v.Passthrough && len(v.Sources) == 1 && v.Sources[0].Catalog != nil {
		return v.Sources[0].Carried(v.Sources[0].Catalog, result)
	}
	return result
}

func (v *View) mergeCapabilities() jsonrpc.Raw {
	capabilities := mergedCapabilities.Object()
	var extensions jsonrpc.Object
	for _, src := range v.Sources {
		if src.Catalog == nil {
			continue
		}
		switch extensions = mergeExtensions(extensions, src.Catalog); {
		case src.Catalog.Tasks != v.Tasks:
		case v.Tasks == call.CoreTasks:
			capabilities = capabilities.With("tasks", `{"list":{},"cancel":{},"requests":{"tools":{"call":{}}}}`)
		case v.Tasks == call.ExtensionTasks:
			extensions = extensions.With(call.TasksExtension, jsonrpc.EmptyObject)
		}
	}
	return capabilities.With("extensions", extensions.Raw()).Raw()
}

// ownCapabilities are a passed-through server's. Its lists can change with a restart even if it says that they never do.
func (v *View) ownCapabilities(own *catalog.Catalog) jsonrpc.Raw {
	capabilities := own.Capabilities.Object()
	if !capabilities.IsObject() {
		return jsonrpc.EmptyObject
	}
	for _, kind := range catalog.Kinds {
		announces := func(list jsonrpc.Raw) jsonrpc.Raw { return list.Object().With("listChanged", jsonrpc.True).Raw() }
		if kind != catalog.Skills {
			capabilities = capabilities.Edit(announces, kind.Terms().Capability...)
		}
	}
	if own.Tasks != v.Tasks {
		capabilities = call.WithoutTasks(capabilities)
	}
	return capabilities.Raw()
}
