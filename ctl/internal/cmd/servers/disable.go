package servers

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/mcpmux/mcpmux/ctl/internal/configfile"
	"github.com/mcpmux/mcpmux/ctl/internal/edit"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	"github.com/mcpmux/mcpmux/internal/config"
)

func DisableCommand() *cobra.Command {
	return entryCommand(&cobra.Command{
		Use:   "disable SERVER...",
		Short: "Switch servers off, and keep their entries",
		Long: `Switch entries off. A running server finishes its calls and stops.
With --project, a server of the user config is off in this project alone.`,
	}, disableEntry, func(c *ui.Console, f editedFile, _ *config.File, name string) error {
		warnIfOverridden(c, f, name)
		return nil
	})
}

func disableEntry(f editedFile, doc *edit.File, entry *config.Entry, name string) (string, error) {
	path := configfile.Path(doc, name)
	switch {
	case entry == nil && (!f.project || f.inOther(name) == nil):
		return "", f.lacks(name)
	case entry != nil && entry.Disabled:
		return name + " is already disabled in", nil
	case entry != nil && doc.Get(path...).Kind() != '{':
		return "", errors.New(entry.Fault)
	}
	return "Disabled " + name + " in", doc.Set(path, edit.With(edit.With(doc.Get(path...), "enabled", nil), "disabled", edit.Marshal(true)))
}
