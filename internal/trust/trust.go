// Package trust stores which entries of found project files the user has
// approved. mcpctl writes the store. The daemon reads it, and writes only to migrate it.
package trust

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/paths"
	"github.com/mcpmux/mcpmux/internal/statefile"
)

const formatVersion = 1

// Record holds the approvals given in one folder.
type Record struct {
	Place
	// Servers maps each approved name to its entry's fingerprint.
	Servers map[string]string `json:"servers"`
	// Variables holds, for each server with an envFile, the approved ones: NAME, or NAME=hash where the value counts.
	Variables map[string][]string `json:"envFileVariables,omitempty"`
	// Tenant is the fingerprint of the approved tenantContext, if any.
	Tenant     string    `json:"tenantContext,omitzero"`
	ApprovedAt time.Time `json:"approvedAt"`
}

// Names returns the approved servers, sorted.
func (r Record) Names() []string { return slices.Sorted(maps.Keys(r.Servers)) }

// Approvals are records, sorted by folder.
type Approvals []Record

// State says how an entry stands to the approvals.
type State string

// The states.
const (
	Approved State = "approved"
	New      State = "new"
	Changed  State = "changed"
)

// File returns the path of the store.
func File(layout paths.Layout) string { return layout.State("approvals.json") }

// Load reads the store. A missing one is empty. A damaged one is set aside, with statefile.ErrDamaged.
func Load(layout paths.Layout) (Approvals, error) {
	approvals, err := statefile.Load[Approvals](File(layout), formatVersion)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return approvals, err
}

// For returns the records that apply to a project file: its folder's, and those of the same folder in other worktrees.
func (a Approvals) For(projectFile string) Approvals {
	if len(a) == 0 {
		return nil
	}
	return a.at(Locate(filepath.Dir(projectFile)))
}

func (a Approvals) at(place Place) Approvals {
	return slices.DeleteFunc(slices.Clone(a), func(r Record) bool { return !r.covers(place) })
}

// Server says how an entry stands. Call it on the result of For.
func (a Approvals) Server(entry *config.Entry) State {
	return a.state(entry.Fingerprint, func(r Record) string { return r.Servers[entry.Name] })
}

// Tenant says how a tenantContext block stands. Call it on the result of For.
func (a Approvals) Tenant(tenant *config.TenantContext) State {
	return a.state(tenant.Fingerprint, func(r Record) string { return r.Tenant })
}

// Knows reports whether some version of the named server, or of the tenantContext, was approved.
func (a Approvals) Knows(name string) bool {
	return slices.ContainsFunc(a, func(r Record) bool { return r.Servers[name] != "" || name == config.TenantKey && r.Tenant != "" })
}

func (a Approvals) state(fingerprint string, approved func(Record) string) State {
	state := New
	for _, record := range a {
		switch approved(record) {
		case "":
		case fingerprint:
			return Approved
		default:
			state = Changed
		}
	}
	return state
}

// Revoke removes every record that applies to a folder, which need not exist any more, and returns them.
func Revoke(layout paths.Layout, dir string) (Approvals, error) {
	place := Locate(dir)
	var removed Approvals
	err := update(layout, func(all Approvals) Approvals {
		var kept Approvals
		for _, record := range all {
			if record.covers(place) {
				removed = append(removed, record)
			} else {
				kept = append(kept, record)
			}
		}
		return kept
	})
	return removed, err
}

// update changes the store under a lock, so that two commands at once lose nothing.
func update(layout paths.Layout, change func(Approvals) Approvals) error {
	unlock, err := statefile.Lock(layout.State("approvals.lock"))
	if err != nil {
		return fmt.Errorf("locking the approvals: %w", err)
	}
	defer unlock()
	all, err := Load(layout)
	if err != nil && !errors.Is(err, statefile.ErrDamaged) {
		return err
	}
	return statefile.Save(File(layout), formatVersion, change(all))
}
