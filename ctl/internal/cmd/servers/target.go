package servers

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/mcpmux/mcpmux/ctl/internal/complete"
	"github.com/mcpmux/mcpmux/ctl/internal/configfile"
	"github.com/mcpmux/mcpmux/ctl/internal/edit"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/inventory"
	"github.com/mcpmux/mcpmux/internal/paths"
)

// A target is the entry of a config file that a typed name means.
type target struct {
	// name is as it was typed, and key is the entry's.
	name, key string
	// entry is nil if the file has none yet.
	entry *config.Entry
	// wrapped is nil unless the entry holds the settings of that server.
	wrapped *inventory.Server
	// shared is the entry for all wrapped servers of the name, if one for this server alone takes its place.
	shared *config.Entry
}

func (f editedFile) find(ctx context.Context, file *config.File, name string) (target, error) {
	t := target{name: name, key: name, entry: file.Server(name)}
	if t.entry != nil && (f.project || !t.entry.SettingsOnly()) {
		return t, nil
	}
	list, _ := complete.Inventory(ctx, f.dir)
	server, err := list.Find(name, f.dir)
	switch {
	case errors.Is(err, inventory.ErrUnknown), err == nil && !server.Wrapped() && server.Name == name:
		return t, nil
	case err != nil:
		return t, err
	case !server.Wrapped():
		if own := server.In(f.dir).File; !paths.SameFile(own, f.path) {
			return t, fmt.Errorf("%s is in %s, and not in %s; run this in its project, where --project chooses that project's file", name, ui.Path(own), ui.Path(f.path))
		}
		t.key = server.Name
	case f.project:
		return t, fmt.Errorf("%s is wrapped, so its settings are in the user config; leave out --project", name)
	default:
		t.wrapped = server
		if t.key = server.SettingsKey(file); t.key == "" {
			t.key = storedName(list, server, name)
		}
		if shared := file.Server(server.Name); t.key != server.Name && shared != nil && shared.SettingsOnly() {
			t.shared = shared
		}
	}
	t.entry = file.Server(t.key)
	return t, nil
}

// storedName is bare only for a server that has its name to itself.
func storedName(list *inventory.List, server *inventory.Server, typed string) string {
	switch {
	case typed == server.Name && len(list.Namesakes(typed)) == 1:
		return typed
	case !server.Wrapped():
		return server.Name + "@" + inventory.Config
	}
	return server.Key()
}

// inForce returns the entry that applies now, or nil.
func (t target) inForce() *config.Entry {
	if t.entry == nil {
		return t.shared
	}
	return t.entry
}

// need makes an entry for the settings of a wrapped server, with those that it has had so far. It refuses any other name that the file lacks.
func (t target) need(f editedFile, doc *edit.File) error {
	switch {
	case t.entry == nil && t.shared != nil:
		return doc.Set(configfile.Path(doc, t.key), edit.With(doc.Get(configfile.Path(doc, t.shared.Name)...), "name", nil))
	case t.entry == nil && t.wrapped != nil:
		return doc.Set(configfile.Path(doc, t.key), edit.Object())
	case t.entry == nil:
		return f.lacks(t.name)
	case doc.Get(configfile.Path(doc, t.key)...).Kind() != '{':
		return errors.New(t.entry.Fault)
	}
	return nil
}

// dropIfEmpty removes an entry that has no setting left, unless the shared one would then apply again.
func (t target) dropIfEmpty(doc *edit.File) (dropped bool, err error) {
	path := configfile.Path(doc, t.key)
	switch {
	case len(edit.Members(edit.With(doc.Get(path...), "name", nil))) > 0:
		return false, nil
	case t.shared != nil:
		return false, doc.Set(append(path, "disabled"), edit.Marshal(false))
	}
	return true, doc.Set(path, nil)
}

// checkEffect refuses a change that the server's entry in its client would override.
func (t target) checkEffect(changes []Change) error {
	if t.wrapped == nil || !slices.ContainsFunc(changes, func(c Change) bool { return c.Key == "mode" && c.Operation == Assign }) {
		return nil
	}
	for _, e := range t.wrapped.Entries {
		if e.Mode != "" {
			place := "its client's config"
			if e.File != "" {
				place = ui.Path(e.File)
			}
			return fmt.Errorf("%s is started with --mode %s, which wins; change or remove that flag in %s. Nothing was changed", t.name, e.Mode, place)
		}
	}
	return nil
}

// othersReached says so if a name with an @ stands for more than one place, since those start the same command.
func (t target) othersReached() string {
	if t.wrapped == nil || t.name == t.wrapped.Name {
		return ""
	}
	first := t.wrapped.Entries[0]
	if at := slices.IndexFunc(t.wrapped.Entries, func(e *inventory.Entry) bool { return e.Owner != first.Owner || e.Project != first.Project }); at >= 0 {
		return fmt.Sprintf("%s and %s start the same command, so they are one server, and the change is for both", first.ShortName(), t.wrapped.Entries[at].ShortName())
	}
	return ""
}
