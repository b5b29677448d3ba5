package servers

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/mcpmux/mcpmux/ctl/internal/cli"
	"github.com/mcpmux/mcpmux/ctl/internal/cmd/approve"
	"github.com/mcpmux/mcpmux/ctl/internal/complete"
	"github.com/mcpmux/mcpmux/ctl/internal/configfile"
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
		project, _ := cmd.Flags().GetBool("project")
		return enable(cmd.Context(), cli.Console(cmd), names, project, func(names []string) error { return inFile(cmd, names) })
	}
	return cmd
}

// enable undoes disable --project, and leaves to inFile the servers that are off in their entries, or not at all.
// Without --project it does only one of the two, since the daemon's remedy does not say which is needed.
func enable(ctx context.Context, c *ui.Console, names []string, project bool, inFile func([]string) error) error {
	user, err := chooseFile(false)
	if err != nil {
		return err
	}
	file, err := config.Load(user.path)
	if err != nil {
		return inFile(names)
	} else if file.Broken {
		return configfile.Broken(file)
	}
	var offHere, others []string
	stored := map[string]string{}
	root, main := currentProject()
	list, _ := complete.Inventory(ctx, user.dir)
	for _, name := range names {
		entry := file.Server(name)
		if project {
			entry = user.inOther(name)
		}
		stored[name], _ = offName(list, file, name, user.dir)
		here, inEntry := file.DisabledAt(stored[name], root, main) != nil, entry != nil && entry.Disabled
		if here && (project || !inEntry) {
			offHere = append(offHere, name)
		}
		if !here || inEntry {
			others = append(others, name)
		}
	}
	if others != nil {
		err = inFile(others)
	}
	if err != nil || offHere == nil {
		return err
	}
	return enableHere(ctx, c, user, offHere, stored)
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
