package view

import (
	"fmt"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/daemon/internal/catalog"
	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// mergeExtensions adds what one server has to those of a merged view.
func mergeExtensions(merged jsonrpc.Object, own *catalog.Catalog) jsonrpc.Object {
	if apps := own.Capabilities.Get("extensions", call.AppsExtension); apps != "" {
		merged = merged.With(call.AppsExtension, apps)
	}
	if own.Declares(catalog.Events) {
		merged = merged.With(call.EventsExtension, `{"listChanged":true}`)
	}
	// A client may read the directories of any skill, or of none.
	if skills := own.Settings(catalog.Skills); skills.Get("directoryRead") == jsonrpc.True {
		merged = merged.WithDefault(call.SkillsExtension, `{"directoryRead":true}`)
	} else if skills != "" {
		merged = merged.With(call.SkillsExtension, jsonrpc.EmptyObject)
	}
	return merged
}

// unknownExtensions are those of a server that the gateway can only pass through.
func unknownExtensions(own *catalog.Catalog) (names []string) {
	for name := range own.Capabilities.Get("extensions").Object().All() {
		if !call.IsKnownExtension(name) {
			names = append(names, name)
		}
	}
	return names
}

// cannotCarry is true of a legacy server that sessions share: it cannot tell them apart, and was told of none of their extensions.
func (s Source) cannotCarry(own *catalog.Catalog) bool {
	return s.Entry.Mode != config.PerSession && own.Revision != call.ModernRevision
}

// Carried returns what a server has said about itself, less the extensions that would not work under its own names.
func (s Source) Carried(own *catalog.Catalog, description jsonrpc.Object) jsonrpc.Object {
	unknown := unknownExtensions(own)
	if len(unknown) == 0 || !s.cannotCarry(own) {
		return description
	}
	return description.Edit(func(all jsonrpc.Raw) jsonrpc.Raw { return all.Object().Without(unknown...).Raw() }, "capabilities", "extensions")
}

func (s Source) extensionWarnings() (warnings []string) {
	for _, name := range unknownExtensions(s.Catalog) {
		if s.cannotCarry(s.Catalog) {
			warnings = append(warnings, fmt.Sprintf("its extension %q is not offered while sessions share it; it needs the mode per-session", name))
		}
		if s.Entry.As == nil {
			warnings = append(warnings, fmt.Sprintf("its extension %q is not offered in a merged list; a client gets it with mcpmux --passthrough %s", name, config.ShellName(s.Entry.Name)))
		}
	}
	return warnings
}
