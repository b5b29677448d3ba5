package lifecycle

import (
	"github.com/spf13/cobra"

	"github.com/mcpmux/mcpmux/ctl/internal/cli"
	"github.com/mcpmux/mcpmux/ctl/internal/control"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	pb "github.com/mcpmux/mcpmux/proto/mcpmux/v1"
)

// ReloadCommand returns mcpctl reload.
func ReloadCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "reload",
		Short: "Read configs, approvals and secrets again",
		Long: `Have the daemon read every config file, approval and secret in use again. Saving
a config does this by itself. Only a server whose launch has changed is
replaced.`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c := cli.Console(cmd)
			daemon, err := control.Dial(cmd.Context())
			if err != nil {
				return err
			}
			defer daemon.Close()
			stop := c.Spin("Reloading")
			reloaded, err := daemon.Reload(cmd.Context(), &pb.ReloadRequest{})
			stop()
			if err != nil {
				return err
			}
			if len(reloaded.Problems) == 0 {
				c.Out.Printf("mcpmuxd reloaded\n")
				return nil
			}
			for _, problem := range reloaded.Problems {
				c.Err.Hanging(ui.Red("error: "), ui.Plain(problem))
			}
			c.Err.Printf("The last good version of each such file stays in force.\n")
			return cli.ErrReported
		},
	}
}
