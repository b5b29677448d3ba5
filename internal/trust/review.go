package trust

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/paths"
)

// Item is something in a project file that could run. Either Entry or Tenant is set.
type Item struct {
	Name   string
	Entry  *config.Entry
	Tenant *config.TenantContext
	State  State
	// Variables are those of the entry's envFile, and Added the ones of them that wait for approval.
	Variables, Added []Variable
}

// Review lists what a project file would run in its own folder, with each item's state. Disabled and faulty entries run nothing.
func (a Approvals) Review(file *config.File) []Item { return a.ReviewIn(file, filepath.Dir(file.Path)) }

// ReviewIn is Review for a project root, which may be a clone below the file.
func (a Approvals) ReviewIn(file *config.File, root string) []Item {
	place := Locate(filepath.Dir(file.Path))
	a = a.at(place)
	home, _ := os.UserHomeDir()
	sources := config.Sources{Dir: place.Dir, Home: home, Root: root, Variables: config.Variables(os.Environ()), ReadFile: config.ReadFile}
	var items []Item
	for i := range file.Servers {
		entry := &file.Servers[i]
		if entry.Disabled || entry.Fault != "" {
			continue
		}
		item := Item{Name: entry.Name, Entry: entry, State: a.Server(entry)}
		if entry.EnvFile != "" {
			// A file that cannot be read has nothing to approve, and the daemon reports it.
			path, values := entry.ReadEnvFile(sources)
			item.Variables = Variables(entry, values)
			item.Added = a.migrated(place, entry, path, item.Variables).Unapproved(entry, item.Variables)
		}
		if item.State == Approved && len(item.Added) > 0 {
			item.State = Changed
		}
		items = append(items, item)
	}
	if tenant := file.TenantContext; tenant != nil && tenant.Fault == "" {
		items = append(items, Item{Name: config.TenantKey, Tenant: tenant, State: a.Tenant(tenant)})
	}
	return items
}

// Approves reports whether the named server may run as it and its envFile are now.
func (a Approvals) Approves(file *config.File, name string) bool {
	return slices.ContainsFunc(a.Review(file), func(item Item) bool { return item.Entry != nil && item.Name == name && item.State == Approved })
}

// Approve approves the named servers, or with no names all that Review lists.
func Approve(layout paths.Layout, file *config.File, names ...string) error {
	return ApproveItems(layout, file, slices.DeleteFunc(Approvals(nil).Review(file), func(item Item) bool {
		return len(names) > 0 && (item.Entry == nil || !slices.Contains(names, item.Name))
	}))
}

// ApproveItems takes the items as they were shown to the user, whatever is on disk by now.
func ApproveItems(layout paths.Layout, file *config.File, items []Item) error {
	if file.Broken {
		return fmt.Errorf("cannot approve a file that does not parse: %s", file.Errors()[0])
	}
	place := Locate(filepath.Dir(file.Path))
	return update(layout, func(all Approvals) Approvals {
		at, found := slices.BinarySearchFunc(all, place.Dir, func(r Record, dir string) int { return strings.Compare(r.Dir, dir) })
		if !found {
			all = slices.Insert(all, at, Record{})
		}
		all[at].Place, all[at].ApprovedAt = place, time.Now().UTC().Truncate(time.Second)
		all[at].approve(file, items)
		return all
	})
}

func (r *Record) approve(file *config.File, items []Item) {
	if r.Servers == nil {
		r.Servers = map[string]string{}
	}
	maps.DeleteFunc(r.Servers, func(name, _ string) bool { return file.Server(name) == nil })
	maps.DeleteFunc(r.Variables, func(name string, _ []string) bool { return r.Servers[name] == "" })
	if file.TenantContext == nil {
		r.Tenant = ""
	}
	for _, item := range items {
		if item.Tenant != nil {
			r.Tenant = item.Tenant.Fingerprint
			continue
		}
		if r.Servers[item.Name] != item.Entry.Fingerprint {
			delete(r.Variables, item.Name)
		}
		if r.Servers[item.Name] = item.Entry.Fingerprint; item.Entry.EnvFile != "" {
			r.approveVariables(item.Name, item.Variables)
		}
	}
}
