package servers

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/mcpmux/mcpmux/ctl/internal/configfile"
	"github.com/mcpmux/mcpmux/ctl/internal/edit"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/inventory"
)

// RemoveCommand returns mcpctl remove.
func RemoveCommand() *cobra.Command {
	return entryCommand(&cobra.Command{
		Use:     "remove SERVER...",
		Aliases: []string{"rm"},
		Short:   "Remove servers from the config",
		Long: `Remove entries from the user config, or from the project's file. A running
server finishes its calls and stops. mcpctl disable keeps the entry.`,
	}, removeEntry, func(c *ui.Console, f editedFile, _ *config.File, name string) error {
		if f.project && f.inOther(name) != nil {
			c.Warnf("this project now gets the %s of the user config; to prevent that, run %s", name, ui.Command("disable --project", name))
		}
		warnIfOverridden(c, f, name)
		for _, shim := range userLevelShims() {
			if !f.project && shim.Passes(name) {
				c.Warnf("%s's entry %s leads to this server; remove it there too", shim.Client.Name, shim.Name)
			}
		}
		return nil
	})
}

func removeEntry(f editedFile, doc *edit.File, t target) (string, error) {
	switch {
	case t.entry == nil && t.wrapped != nil && t.wrapped.Entries[0].Owner == inventory.ByHand:
		return "Forgot " + t.name + " until it is used again. It has no settings in", inventory.Remember(f.layout, func(m *inventory.Memory) {
			m.Notes = slices.DeleteFunc(m.Notes, func(n inventory.Note) bool {
				return slices.ContainsFunc(t.wrapped.Entries, func(e *inventory.Entry) bool { return e.Name == n.Entry.Name && e.Dir == n.Entry.Dir })
			})
		})
	case t.entry == nil && t.wrapped != nil:
		return "", fmt.Errorf("%s is wrapped, and has no settings of its own to remove; remove it in its client, or run %s", t.name, ui.Command("disable", t.name))
	case t.entry == nil:
		return "", f.lacks(t.name)
	}
	// A file may have the name under both "servers" and "mcpServers".
	for path := configfile.Path(doc, t.key); doc.Get(path...) != nil; path = configfile.Path(doc, t.key) {
		if err := doc.Set(path, nil); err != nil {
			return "", err
		}
	}
	return "Removed " + t.name + " from", nil
}
