// Package servers has the commands that edit and check the entries of a config.
package servers

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/mcpmux/mcpmux/ctl/internal/cli"
	"github.com/mcpmux/mcpmux/ctl/internal/clients"
	"github.com/mcpmux/mcpmux/ctl/internal/complete"
	"github.com/mcpmux/mcpmux/ctl/internal/configfile"
	"github.com/mcpmux/mcpmux/ctl/internal/control"
	"github.com/mcpmux/mcpmux/ctl/internal/edit"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/paths"
	"github.com/mcpmux/mcpmux/internal/statefile"
)

// editedFile is the config file that add, remove, enable or disable works on.
type editedFile struct {
	layout  paths.Layout
	project bool
	// path is the chosen file, and other the one that --project would switch to.
	path, other string
	// dir is the folder that decides what a name means.
	dir string
}

func projectFlag(cmd *cobra.Command, project *bool) {
	cmd.Flags().BoolVarP(project, "project", "p", false, "edit the project's "+config.ProjectFileName)
}

func chooseFile(project bool) (editedFile, error) { return chooseFileIn(".", project) }

func chooseFileIn(dir string, project bool) (editedFile, error) {
	layout, err := paths.Find()
	if err != nil {
		return editedFile{}, err
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return editedFile{}, fmt.Errorf("finding the current folder: %w", err)
	}
	found := config.FindProject(dir)
	f := editedFile{layout, project, layout.ConfigFile, cmp.Or(found.File, filepath.Join(found.Root, config.ProjectFileName)), dir}
	if project {
		f.path, f.other = f.other, f.path
	}
	return f, nil
}

// update changes the file, unless it does not parse before or afterwards.
func (f editedFile) update(change func(*edit.File, *config.File) error) (after *config.File, err error) {
	// The config's parser explains a fault better than the editor's.
	if file, err := config.Load(f.path); err == nil && file.Broken {
		return nil, configfile.Broken(file)
	}
	// Without it, of two commands at one moment the later would write over the earlier's change.
	unlock, err := statefile.Lock(f.layout.State("config.lock"))
	if err != nil {
		return nil, fmt.Errorf("locking the config: %w", err)
	}
	defer unlock()
	err = edit.Update(f.path, func(doc *edit.File) error {
		before, err := configfile.Read(doc)
		if err != nil {
			return err
		}
		if err := change(doc, before); err != nil {
			return err
		}
		after, err = configfile.Read(doc)
		return err
	})
	return after, err
}

// inOther returns the entry of that name in the file that was not chosen, or nil.
func (f editedFile) inOther(name string) *config.Entry {
	file, err := config.Load(f.other)
	if err != nil {
		return nil
	}
	return file.Server(name)
}

func (f editedFile) lacks(name string) error {
	switch {
	case f.inOther(name) == nil:
		return control.NotFoundf("there is no server %q in %s; mcpctl check lists the servers", name, ui.Path(f.path))
	case f.project:
		return fmt.Errorf("%s is in the user config, not in %s; leave out --project", name, ui.Path(f.path))
	}
	return fmt.Errorf("%s is in %s, not in the user config; add --project", name, ui.Path(f.other))
}

// entryCommand completes remove, enable or disable. It changes all of the named entries or none.
func entryCommand(cmd *cobra.Command,
	change func(f editedFile, doc *edit.File, t target) (outcome string, err error),
	afterwards func(c *ui.Console, f editedFile, file *config.File, name string) error,
) *cobra.Command {
	var project bool
	projectFlag(cmd, &project)
	cmd.Args, cmd.ValidArgsFunction = cobra.MinimumNArgs(1), complete.Servers
	run := func(ctx context.Context, c *ui.Console, names []string) error {
		f, err := chooseFile(project)
		if err != nil {
			return err
		}
		outcomes, targets := make([]string, len(names)), make([]target, len(names))
		file, err := f.update(func(doc *edit.File, before *config.File) (err error) {
			for i := 0; i < len(names) && err == nil; i++ {
				if targets[i], err = f.find(ctx, before, names[i]); err == nil {
					outcomes[i], err = change(f, doc, targets[i])
				}
			}
			return err
		})
		for i := 0; i < len(names) && err == nil; i++ {
			c.Out.Printf("%s %s\n", outcomes[i], ui.Path(f.path))
			if warning := targets[i].othersReached(); warning != "" {
				c.Warnf("%s", warning)
			}
			err = afterwards(c, f, file, targets[i].key)
		}
		if err != nil {
			return err
		}
		return control.ReloadIfRunning(ctx)
	}
	cmd.RunE = func(cmd *cobra.Command, names []string) error { return run(cmd.Context(), cli.Console(cmd), names) }
	return cmd
}

// userLevelShims returns the entries that start the shim in the clients' user-level lists.
func userLevelShims() []clients.Shim {
	return slices.DeleteFunc(clients.ShimsHere(), func(shim clients.Shim) bool { return shim.Project != "" })
}

// warnIfUnreached names the connected clients whose entries do not cover a server.
func warnIfUnreached(c *ui.Console, name string) {
	reached, usesConfig := map[*clients.Client]bool{}, map[*clients.Client]bool{}
	for _, shim := range userLevelShims() {
		client := shim.Client
		usesConfig[client] = usesConfig[client] || !shim.Wraps()
		only, _ := shim.Selection()
		reached[client] = reached[client] || shim.Gateway() && only.Serves(name) || shim.Passes(name)
	}
	for _, client := range clients.All {
		switch yes, connected := reached[client]; {
		case yes || !connected:
		case usesConfig[client]:
			c.Warnf("%s will not get %s, since its entries for mcpmux select other servers; see mcpctl connect --help", client.Name, name)
		default:
			c.Warnf("%s will not get %s, since it has only wrapped servers; to give it the config's, run mcpctl connect %s", client.Name, name, client.ID)
		}
	}
}

// warnIfOverridden says so if a change to the user config has no effect in the current project.
func warnIfOverridden(c *ui.Console, f editedFile, name string) bool {
	warning := f.overridden(name)
	if warning != "" {
		c.Warnf("%s", warning)
	}
	return warning != ""
}

func (f editedFile) overridden(name string) string {
	if f.project || f.inOther(name) == nil {
		return ""
	}
	return fmt.Sprintf("in this project, the entry %s of %s applies instead", name, ui.Path(f.other))
}

// protect keeps the secrets that are about to be written from git and from other users.
func protect(ctx context.Context, doc *edit.File, spec configfile.Spec) error {
	exposed := configfile.InGit(ctx, doc.Path) != configfile.Private
	if exposed && spec.HasCredentials() {
		return fmt.Errorf("the entry holds a credential, and git would pick up %s; store it with mcpctl secret set NAME and write '${secret:NAME}', or have git ignore that file", ui.Path(doc.Path))
	}
	if !exposed && spec.HasSecrets() {
		doc.Mode &^= 0o077
	}
	return nil
}
