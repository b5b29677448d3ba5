package servers

import (
	"context"
	"errors"
	"os"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/mcpmux/mcpmux/ctl/internal/cli"
	"github.com/mcpmux/mcpmux/ctl/internal/complete"
	"github.com/mcpmux/mcpmux/ctl/internal/configfile"
	"github.com/mcpmux/mcpmux/ctl/internal/control"
	"github.com/mcpmux/mcpmux/ctl/internal/edit"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/inventory"
	"github.com/mcpmux/mcpmux/internal/trust"
)

// DisableCommand returns mcpctl disable.
func DisableCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "disable SERVER...",
		Short: "Switch servers off, and keep their entries",
		Long: `Switch entries off. A running server finishes its calls and stops.

With --project, a server is off for you in this project and all its worktrees.
That is noted in the user config, so no file of the project changes.`,
	}
	inFile := entryCommand(cmd, disableEntry, func(c *ui.Console, f editedFile, _ *config.File, name string) error {
		warnIfOverridden(c, f, name)
		return nil
	}).RunE
	cmd.Flag("project").Usage = "in this project alone"
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		if project, _ := cmd.Flags().GetBool("project"); project {
			return disableHere(cmd.Context(), cli.Console(cmd), names)
		}
		return inFile(cmd, names)
	}
	return cmd
}

func disableEntry(f editedFile, doc *edit.File, t target) (string, error) {
	if entry := t.inForce(); entry != nil && entry.Disabled {
		return t.name + " is already disabled in", nil
	}
	if err := t.need(f, doc); err != nil {
		return "", err
	}
	path := configfile.Path(doc, t.key)
	return "Disabled " + t.name + " in", doc.Set(path, edit.With(edit.With(doc.Get(path...), "enabled", nil), "disabled", edit.Marshal(true)))
}

// offName is what stands for a server in "disabledIn": what does so here already, or else what is to.
func offName(list *inventory.List, file *config.File, name, dir string) (string, error) {
	root, project := currentProject()
	server, err := list.Find(name, dir)
	if err != nil || file.DisabledAt(name, root, project) != nil {
		return name, err
	}
	for _, off := range append([]string{server.Name}, file.DisabledIn[project]...) {
		if (off == server.Name || server.Answers(off)) && file.DisabledAt(off, root, project) != nil {
			return off, nil
		}
	}
	return storedName(list, server, name), nil
}

// currentProject returns the project's root, and the path that stands for it in all worktrees.
func currentProject() (root, main string) {
	dir, _ := os.Getwd() // chooseFile has reported that fault.
	place := trust.Locate(config.FindProject(dir).Root)
	return place.Dir, place.InMainWorktree()
}

func disableHere(ctx context.Context, c *ui.Console, names []string) error {
	user, err := chooseFile(false)
	if err != nil {
		return err
	}
	_, project := currentProject()
	list, _ := complete.Inventory(ctx, user.dir)
	if _, err := user.update(func(doc *edit.File, before *config.File) error {
		off := before.DisabledIn[project]
		for _, name := range names {
			name, err := offName(list, before, name, user.dir)
			if errors.Is(err, inventory.ErrAmbiguous) {
				return err
			} else if err != nil && before.Server(name) == nil && user.inOther(name) == nil {
				return user.lacks(name)
			}
			if !slices.Contains(off, name) {
				off = append(off, name)
			}
		}
		return doc.Set([]string{config.DisabledInKey, project}, edit.Marshal(off))
	}); err != nil {
		return err
	}
	for _, name := range names {
		c.Out.Printf("Disabled %s in %s, with any worktrees that it has\n", name, ui.Path(project))
	}
	return control.ReloadIfRunning(ctx)
}

// enableHere undoes disableHere. stored has what stands for each typed name in "disabledIn".
func enableHere(ctx context.Context, c *ui.Console, user editedFile, names []string, stored map[string]string) error {
	root, project := currentProject()
	var outcomes []string
	if _, err := user.update(func(doc *edit.File, before *config.File) error {
		outcomes = nil
		for _, name := range names {
			for _, folder := range before.DisabledAt(stored[name], root, project) {
				var rest jsontext.Value
				if before.DisabledIn[folder] = slices.DeleteFunc(before.DisabledIn[folder], func(off string) bool { return off == stored[name] }); len(before.DisabledIn[folder]) > 0 {
					rest = edit.Marshal(before.DisabledIn[folder])
				}
				if err := doc.Set([]string{config.DisabledInKey, folder}, rest); err != nil {
					return err
				}
				outcomes = append(outcomes, name+" in "+ui.Path(folder))
			}
		}
		if len(edit.Members(doc.Get(config.DisabledInKey))) == 0 {
			return doc.Set([]string{config.DisabledInKey}, nil)
		}
		return nil
	}); err != nil {
		return err
	}
	for _, outcome := range outcomes {
		c.Out.Printf("Enabled %s\n", outcome)
	}
	return control.ReloadIfRunning(ctx)
}
