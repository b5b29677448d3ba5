package servers

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/mcpmux/mcpmux/ctl/internal/cli"
	"github.com/mcpmux/mcpmux/ctl/internal/cmd/approve"
	"github.com/mcpmux/mcpmux/ctl/internal/complete"
	"github.com/mcpmux/mcpmux/ctl/internal/configfile"
	"github.com/mcpmux/mcpmux/ctl/internal/control"
	"github.com/mcpmux/mcpmux/ctl/internal/edit"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/trust"
)

// EnableCommand returns mcpctl enable.
func EnableCommand() *cobra.Command {
	cmd := entryCommand(&cobra.Command{
		Use:   "enable SERVER...",
		Short: "Switch disabled servers on",
		Long: `Switch entries on again. This approves nothing: a project's entry that was not
approved before waits for mcpctl trust. It also undoes disable --project.`,
	}, enableEntry, warnIfUnusable)
	inFile := cmd.RunE
	cmd.Flag("project").Usage = "in this project alone, or in its " + config.ProjectFileName
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		if project, _ := cmd.Flags().GetBool("project"); !project {
			return enableWhereOff(cmd, names, inFile)
		}
		enabled, err := enableHere(cmd.Context(), cli.Console(cmd), names)
		if err != nil {
			return err
		}
		user, _ := chooseFile(false)
		if names = slices.DeleteFunc(names, func(name string) bool {
			entry := user.inOther(name)
			return slices.Contains(enabled, name) && (entry == nil || !entry.Disabled)
		}); len(names) == 0 {
			return control.ReloadIfRunning(cmd.Context())
		}
		return inFile(cmd, names)
	}
	return cmd
}

// enableWhereOff also undoes disable --project for a server that is off for no other reason, since the daemon's remedy does not tell the two apart.
func enableWhereOff(cmd *cobra.Command, names []string, inFile func(*cobra.Command, []string) error) error {
	user, err := chooseFile(false)
	if err != nil {
		return err
	}
	file, err := config.Load(user.path)
	if err != nil {
		return inFile(cmd, names)
	}
	var offHere, others []string
	root, project := currentProject()
	list, _ := complete.Inventory(cmd.Context(), user.dir)
	for _, name := range names {
		stored, _ := offName(list, file, name, user.dir)
		if entry := file.Server(name); file.DisabledAt(stored, root, project) != nil && (entry == nil || !entry.Disabled) {
			offHere = append(offHere, name)
		} else {
			others = append(others, name)
		}
	}
	if others != nil {
		err = inFile(cmd, others)
	}
	if err != nil || offHere == nil {
		return err
	}
	if _, err := enableHere(cmd.Context(), cli.Console(cmd), offHere); err != nil {
		return err
	}
	return control.ReloadIfRunning(cmd.Context())
}

func enableEntry(f editedFile, doc *edit.File, t target) (string, error) {
	switch entry := t.inForce(); {
	case entry == nil && t.wrapped == nil:
		return "", f.lacks(t.name)
	case t.wrapped != nil && t.wrapped.In(f.dir).Off:
		return "", fmt.Errorf("%s is switched off in %s; switch it on in that client", t.name, ui.Path(t.wrapped.In(f.dir).File))
	case entry != nil && !entry.Disabled && entry.Fault != "":
		return "", errors.New(entry.Fault)
	case entry == nil || !entry.Disabled:
		return t.name + " is already enabled in", nil
	}
	if err := t.need(f, doc); err != nil {
		return "", err
	}
	path := configfile.Path(doc, t.key)
	if err := doc.Set(path, edit.With(edit.With(doc.Get(path...), "disabled", nil), "enabled", nil)); err != nil {
		return "", err
	}
	// It may only have switched off a server that is defined elsewhere.
	_, err := t.dropIfEmpty(doc)
	return "Enabled " + t.name + " in", err
}

func warnIfUnusable(c *ui.Console, f editedFile, file *config.File, name string) error {
	entry := file.Server(name)
	if root, project := currentProject(); !f.project && file.DisabledAt(name, root, project) != nil {
		c.Warnf("it stays off in this project until you run %s", ui.Command("enable --project", name))
	}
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
