package lifecycle

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/mcpmux/mcpmux/ctl/internal/cli"
	"github.com/mcpmux/mcpmux/ctl/internal/clients"
	"github.com/mcpmux/mcpmux/ctl/internal/npmcopy"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	"github.com/mcpmux/mcpmux/internal/paths"
	"github.com/mcpmux/mcpmux/internal/version"
)

// LaunchCommand returns what each command of the npm package runs. That needs no install script.
func LaunchCommand() *cobra.Command {
	return &cobra.Command{
		Use:                "launch PROGRAM [ARG...]",
		Short:              "Update the copy of the npm package's programs, and run one of them",
		Hidden:             true,
		DisableFlagParsing: true,
		Args:               cobra.MinimumNArgs(1),
		RunE:               func(cmd *cobra.Command, args []string) error { return launch(cli.Console(cmd), args[0], args[1:]) },
	}
}

func launch(c *ui.Console, program string, args []string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	folder, err := updateCopy(c, filepath.Dir(self))
	if err != nil {
		// Only the shim writes its path nowhere, and a client in a sandbox must not lose its server.
		if program != clients.ShimName {
			return err
		}
		c.Warnf("%v", err)
		folder = filepath.Dir(self)
	}
	return cli.Become(exec.Command(filepath.Join(folder, program), args...))
}

func updateCopy(c *ui.Console, source string) (folder string, err error) {
	layout, err := paths.Find()
	if err != nil {
		return "", err
	}
	if folder, err = npmcopy.Folder(layout); err != nil {
		return "", err
	}
	later, err := npmcopy.Update(source, folder)
	if err != nil {
		return "", fmt.Errorf("copying mcpmux's programs to %s: %w", ui.Path(folder), err)
	}
	if later != "" {
		c.Warnf("this npm package is mcpmux %s, but the later %s is installed and runs instead; upgrade the package, or to go back, delete %s",
			version.Version, later, ui.Path(folder))
	}
	return folder, nil
}
