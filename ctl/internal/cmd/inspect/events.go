package inspect

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/mcpmux/mcpmux/ctl/internal/cli"
	"github.com/mcpmux/mcpmux/ctl/internal/complete"
	"github.com/mcpmux/mcpmux/ctl/internal/control"
	"github.com/mcpmux/mcpmux/ctl/internal/show"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	pb "github.com/mcpmux/mcpmux/proto/mcpmux/v1"
)

// eventJSON is a stable interface.
type eventJSON struct {
	UnixMs     int64  `json:"unixMs"`
	Kind       string `json:"kind"`
	Server     string `json:"server"`
	SessionID  string `json:"sessionId"`
	Detail     string `json:"detail"`
	DurationUs int64  `json:"durationUs"`
	Outcome    string `json:"outcome"`
}

// EventsCommand returns mcpctl events.
func EventsCommand() *cobra.Command {
	var follow, asJSON bool
	cmd := &cobra.Command{
		Use:   "events [SERVER]",
		Short: "Show recent starts, exits, reloads and calls",
		Long: `Show the running daemon's recent events, oldest first. With a name, show that
server's alone. A call shows its session, tool, duration and outcome; mcpctl calls
says more, and goes further back.`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: complete.Server,
		RunE: func(cmd *cobra.Command, args []string) error {
			out := cli.Console(cmd).Out
			daemon, err := control.Dial(cmd.Context())
			if err != nil {
				return err
			}
			defer daemon.Close()
			if len(args) == 1 {
				if err := complete.CheckServer(cmd.Context(), args[0]); err != nil {
					return err
				}
			}
			events, err := daemon.WatchEvents(cmd.Context(), &pb.WatchEventsRequest{Follow: follow, Server: strings.Join(args, "")})
			if err != nil {
				return control.Explain(err)
			}
			if !asJSON {
				out.Printf("%s\n", ui.Dim(fmt.Sprintf("%-8s  %-6s  %-14s  %-7s  %s", "TIME", "EVENT", "SERVER", "SESSION", "DETAIL")))
			}
			for day := time.Now().Format(time.DateOnly); ; {
				e, err := events.Recv()
				switch {
				case follow && err != nil:
					return control.Lost(err)
				case errors.Is(err, io.EOF):
					return nil
				case err != nil:
					return control.Explain(err)
				case !asJSON:
					if date := time.UnixMilli(e.UnixMs).Format(time.DateOnly); date != day {
						day = date
						out.Printf("%s\n", ui.Bold(date))
					}
					printEvent(out, e)
				default:
					if err := out.JSONLine(eventJSON{e.UnixMs, e.Kind, e.Server, e.SessionId, e.Detail, e.DurationUs, e.Outcome}); err != nil {
						return err
					}
				}
			}
		},
	}
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on printing new events")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print a line of JSON for each event")
	return cmd
}

// printEvent uses fixed widths, because the rows still to come are unknown.
func printEvent(out *ui.Printer, e *pb.WatchEventsResponse) {
	columns := fmt.Sprintf("%s  %-6s  %-14s  %-7s  ", time.UnixMilli(e.UnixMs).Format(time.TimeOnly), e.Kind, show.OrDash(e.Server), show.OrDash(e.SessionId))
	detail := control.WithoutName(e.Server, e.Detail)
	if e.Outcome != "" {
		detail += " " + e.Outcome + " " + ui.Latency(time.Duration(e.DurationUs)*time.Microsecond)
	}
	switch {
	case detail == "":
		out.Printf("%s\n", strings.TrimSpace(columns))
	case e.Outcome == "error" || e.Kind == "exit":
		out.Hanging(ui.Plain(columns), ui.Red(detail))
	default:
		out.Hanging(ui.Plain(columns), ui.Plain(ui.Path(detail)))
	}
}
