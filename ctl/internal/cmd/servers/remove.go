package servers

import (
	"github.com/spf13/cobra"

	"github.com/mcpmux/mcpmux/ctl/internal/configfile"
	"github.com/mcpmux/mcpmux/ctl/internal/edit"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	"github.com/mcpmux/mcpmux/internal/config"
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

func removeEntry(f editedFile, doc *edit.File, entry *config.Entry, name string) (string, error) {
	if entry == nil {
		return "", f.lacks(name)
	}
	// A file may have the name under both "servers" and "mcpServers".
	for path := configfile.Path(doc, name); doc.Get(path...) != nil; path = configfile.Path(doc, name) {
		if err := doc.Set(path, nil); err != nil {
			return "", err
		}
	}
	return "Removed " + name + " from", nil
}
