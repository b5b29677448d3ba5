package servers

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/mcpmux/mcpmux/ctl/internal/cmd/approve"
	"github.com/mcpmux/mcpmux/ctl/internal/configfile"
	"github.com/mcpmux/mcpmux/ctl/internal/edit"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/trust"
)

func EnableCommand() *cobra.Command {
	return entryCommand(&cobra.Command{
		Use:   "enable SERVER...",
		Short: "Switch disabled servers on",
		Long: `Switch entries on again. This approves nothing: a project's entry that was not
approved before waits for mcpctl trust.`,
	}, enableEntry, warnIfUnusable)
}

func enableEntry(f editedFile, doc *edit.File, entry *config.Entry, name string) (string, error) {
	switch {
	case entry == nil:
		return "", f.lacks(name)
	case !entry.Disabled && entry.Fault != "":
		return "", errors.New(entry.Fault)
	case !entry.Disabled:
		return name + " is already enabled in", nil
	}
	path := configfile.Path(doc, name)
	enabled := edit.With(edit.With(doc.Get(path...), "disabled", nil), "enabled", nil)
	if f.project && len(edit.Members(edit.With(enabled, "name", nil))) == 0 {
		// It only kept the user config's server out of this project.
		enabled = nil
	}
	return "Enabled " + name + " in", doc.Set(path, enabled)
}

func warnIfUnusable(c *ui.Console, f editedFile, file *config.File, name string) error {
	entry := file.Server(name)
	switch {
	case entry == nil || warnIfOverridden(c, f, name):
	case entry.Fault != "":
		c.Warnf("it cannot run yet: %s", entry.Fault)
	case f.project:
		approvals, err := approve.LoadApprovals(c, f.layout)
		if err == nil && approvals.For(file.Path).Server(entry) != trust.Approved {
			c.Warnf("%s waits for approval; run mcpctl trust", name)
		}
		return err
	}
	return nil
}
