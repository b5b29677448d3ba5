// Package approve has the commands that review a project's servers and a pinned server's changes.
package approve

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcpmux/mcpmux/ctl/internal/cli"
	"github.com/mcpmux/mcpmux/ctl/internal/cmd/approve/jsondiff"
	"github.com/mcpmux/mcpmux/ctl/internal/complete"
	"github.com/mcpmux/mcpmux/ctl/internal/control"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
	pb "github.com/mcpmux/mcpmux/proto/mcpmux/v1"
)

// Command returns mcpctl approve.
func Command() *cobra.Command {
	var configFile string
	var yes bool
	cmd := &cobra.Command{
		Use:   "approve SERVER",
		Short: "Review and accept the changes of a pinned server",
		Long: `Show how the tools and instructions of a server with "pin": true differ from
those last approved. On confirmation they are pinned, and open sessions get
them.`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: complete.Server,
		RunE: func(cmd *cobra.Command, args []string) error {
			c, ctx, server := cli.Console(cmd), cmd.Context(), args[0]
			stop := c.Spin("Waiting for " + server)
			defer stop()
			daemon, caller, err := control.ConnectAs(ctx, configFile)
			if err != nil {
				return err
			}
			defer daemon.Close()
			pending, err := daemon.GetPinChanges(ctx, &pb.GetPinChangesRequest{Caller: caller, Server: server})
			if err != nil {
				return err
			}
			stop()
			if len(pending.Changes) == 0 {
				c.Out.Printf("%s has no changes that wait for approval.\n", server)
				return nil
			}
			for _, change := range pending.Changes {
				printPinChange(c.Out, change)
			}
			what := ui.Count(len(pending.Changes), "change") + " of " + server
			if err := c.Confirm(ctx, "Approve "+what+"?", yes); err != nil {
				return err
			}
			// The daemon may have gone idle and ended while the user was reading.
			daemon, caller, err = control.ConnectAs(ctx, configFile)
			if err != nil {
				return err
			}
			defer daemon.Close()
			if _, err := daemon.ApprovePinChanges(ctx, &pb.ApprovePinChangesRequest{Caller: caller, Server: server, Digest: pending.Digest}); err != nil {
				return err
			}
			c.Out.Printf("Approved %s.\n", what)
			return nil
		},
	}
	cli.ConfigFlag(cmd, &configFile)
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "approve without asking")
	return cmd
}

func printPinChange(out *ui.Printer, change *pb.PinChange) {
	subject, kind := "tool "+change.Tool, "changed"
	if change.Tool == "" {
		subject = "instructions"
	} else if strings.HasPrefix(change.Tool, "skill ") {
		subject = change.Tool
	}
	if len(change.Pinned) == 0 {
		kind = "new"
	}
	out.Printf("%s (%s)\n", ui.Bold(subject), kind)
	lines := jsondiff.Lines(jsonrpc.Own(change.Pinned), jsonrpc.Own(change.Current))
	if len(lines) == 0 {
		out.Printf("  Only the order or the spelling of its JSON differs.\n")
	}
	for _, line := range lines {
		paint := ui.Plain
		switch line.Mark {
		case '-':
			paint = ui.Red
		case '+':
			paint = ui.Green
		}
		out.Hanging(paint(string(line.Mark)+" "), paint(line.Text))
	}
	out.Printf("\n")
}
