package inspect

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode/utf8"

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
server's alone. A call shows its session, tool, duration and outcome;
mcpctl calls says more, and goes further back.`,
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
				if args[0], err = complete.OwnName(cmd.Context(), args[0]); err != nil {
					return err
				}
			}
			events, err := daemon.WatchEvents(cmd.Context(), &pb.WatchEventsRequest{Follow: follow, Server: strings.Join(args, "")})
			if err != nil {
				return control.Explain(err)
			}
			var format string
			if !asJSON {
				format = eventFormat(cmd.Context(), daemon, args)
				out.Printf("%s\n", ui.Dim(fmt.Sprintf(format, "TIME", "EVENT", "SERVER", "SESSION")+"DETAIL"))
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
					printEvent(out, format, e)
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

// eventFormat sizes the columns before the detail by the servers' names, because the rows still to come are unknown.
func eventFormat(ctx context.Context, daemon *control.Client, names []string) string {
	const widest = 24
	if len(names) == 0 {
		current, _ := daemon.Status(ctx, nil) // Without it, the columns are only less even.
		for _, s := range current.GetServers() {
			names = append(names, s.Name)
		}
	}
	width := len("SERVER")
	for _, name := range names {
		width = max(width, min(utf8.RuneCountInString(name), widest))
	}
	return fmt.Sprintf("%%-8s  %%-7s  %%-%ds  %%-7s  ", width)
}

func printEvent(out *ui.Printer, format string, e *pb.WatchEventsResponse) {
	columns := fmt.Sprintf(format, time.UnixMilli(e.UnixMs).Format(time.TimeOnly), e.Kind, show.OrDash(e.Server), show.OrDash(e.SessionId))
	detail := control.WithoutName(e.Server, e.Detail)
	if e.Kind == "ready" && detail != "" {
		detail = "protocol " + detail
	}
	if e.Outcome != "" {
		detail += " " + e.Outcome + " " + ui.Latency(time.Duration(e.DurationUs)*time.Microsecond)
	}
	switch {
	case detail == "":
		out.Printf("%s\n", strings.TrimSpace(columns))
	case e.Outcome == "error" || e.Kind == "exit" || e.Kind == "crash":
		out.Hanging(ui.Plain(columns), ui.Red(detail))
	default:
		out.Hanging(ui.Plain(columns), ui.Plain(ui.Path(detail)))
	}
}
