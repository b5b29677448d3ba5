package ctl

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/mcpmux/mcpmux/ctl/internal/cli"
	"github.com/mcpmux/mcpmux/ctl/internal/control"
	"github.com/mcpmux/mcpmux/internal/version"
	pb "github.com/mcpmux/mcpmux/proto/mcpmux/v1"
)

func versionCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:               "version",
		Short:             "Show the versions of mcpctl and the running daemon",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c := cli.Console(cmd)
			status, err := control.StatusIfRunning(cmd.Context(), &pb.GetStatusRequest{})
			running := status.GetDaemon()
			if err != nil && !errors.Is(err, control.ErrDown) {
				c.Warnf("%v", err)
			}
			if asJSON {
				return c.Out.JSON(struct {
					Ctl    string `json:"mcpctl"`
					Daemon string `json:"mcpmuxd"`
				}{version.Version, running.GetVersion()})
			}
			c.Out.Printf("mcpctl %s\n", version.Version)
			if running != nil {
				c.Out.Printf("mcpmuxd %s (running, pid %d)\n", running.Version, running.Pid)
				if mismatch := control.VersionMismatch(running.Version); mismatch != "" {
					c.Warnf("the daemon's %s", mismatch)
				}
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}
