// Package calls has the commands that read the record of calls.
package calls

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/mcpmux/mcpmux/ctl/internal/cli"
	"github.com/mcpmux/mcpmux/ctl/internal/complete"
	"github.com/mcpmux/mcpmux/ctl/internal/control"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	"github.com/mcpmux/mcpmux/internal/ipc"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
	pb "github.com/mcpmux/mcpmux/proto/mcpmux/v1"
)

// callJSON is a stable interface.
type callJSON struct {
	ID            int64  `json:"id"`
	UnixMs        int64  `json:"unixMs"`
	SessionID     string `json:"sessionId"`
	Client        string `json:"client"`
	Project       string `json:"project"`
	Server        string `json:"server"`
	Method        string `json:"method"`
	Tool          string `json:"tool"`
	QueuedUs      int64  `json:"queuedUs"`
	RunningUs     int64  `json:"runningUs"`
	RequestBytes  int64  `json:"requestBytes"`
	ResponseBytes int64  `json:"responseBytes"`
	Outcome       string `json:"outcome"`
	Error         string `json:"error"`
	Recorded      bool   `json:"recorded"`

	Arguments jsonrpc.Raw `json:"arguments,omitzero"`
	Result    jsonrpc.Raw `json:"result,omitzero"`
}

func describe(c *pb.Call) callJSON {
	return callJSON{
		ID: c.Id, UnixMs: c.UnixMs, SessionID: c.SessionId, Client: c.Client, Project: c.Project, Server: c.Server, Method: c.Method, Tool: c.Tool,
		QueuedUs: c.QueuedUs, RunningUs: c.RunningUs, RequestBytes: c.RequestBytes, ResponseBytes: c.ResponseBytes,
		Outcome: c.Outcome, Error: c.Error, Recorded: c.Recorded,
	}
}

// options is the command line of calls.
type options struct {
	filter                              pb.CallFilter
	since                               string
	limit                               int
	failed, follow, asJSON, replay, yes bool
}

// ListCommand returns mcpctl calls.
func ListCommand() *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:   "calls [ID]",
		Short: "List past calls, and see why one failed",
		Long: `List the latest calls, oldest first, from a record that outlives the daemon.
With an ID, show that call whole. Arguments and results are kept only for a
server with "recordCalls": true, and --replay then runs a call again.`,
		Example: `  mcpctl calls --failed --since 1h
  mcpctl calls --server db -f
  mcpctl calls 1042 --replay`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if o.filter.SinceUnixMs, err = parseSince(o.since); err != nil {
				return err
			}
			if o.failed {
				o.filter.Outcome = outcomeError
			}
			switch {
			case o.limit < 0:
				return cli.UsageErrorf("--limit cannot be negative")
			case len(args) == 0 && o.replay:
				return cli.UsageErrorf("--replay needs the ID of a call")
			case len(args) == 0:
				return o.list(cmd.Context(), cli.Console(cmd))
			case slices.ContainsFunc([]string{"failed", "server", "session", "since", "follow", "limit"}, cmd.Flags().Changed):
				return cli.UsageErrorf("give an ID, or flags that select calls, but not both")
			}
			id, err := strconv.ParseInt(args[0], 10, 64)
			if err != nil {
				return cli.UsageErrorf("an ID is a number; for a server's calls, run %s", "mcpctl calls --server="+ui.ShellWord(args[0]))
			}
			return o.showOne(cmd.Context(), cli.Console(cmd), id)
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&o.failed, "failed", false, "only the calls that ended in an error")
	flags.StringVar(&o.filter.Server, "server", "", "only the calls of this `SERVER`")
	flags.StringVar(&o.filter.SessionId, "session", "", "only the calls of the session with this `ID`")
	sinceFlag(cmd, &o.since)
	flags.IntVarP(&o.limit, "limit", "n", 50, "list the last `N` calls")
	flags.BoolVarP(&o.follow, "follow", "f", false, "go on printing new calls")
	flags.BoolVar(&o.asJSON, "json", false, "print a line of JSON for each call")
	flags.BoolVar(&o.replay, "replay", false, "run the call again, after asking")
	flags.BoolVarP(&o.yes, "yes", "y", false, "replay without asking")
	_ = cmd.RegisterFlagCompletionFunc("server", complete.Servers)
	return cmd
}

const outcomeError = "error"

func sinceFlag(cmd *cobra.Command, since *string) {
	cmd.Flags().StringVar(since, "since", "", "only the calls of this last `TIME`, such as 90m, 1h or 7d")
}

func parseSince(text string) (unixMs int64, err error) {
	if text == "" {
		return 0, nil
	}
	days, inDays := strings.CutSuffix(text, "d")
	factor := 1.0
	if inDays {
		text, factor = days+"h", 24
	}
	span, err := time.ParseDuration(text)
	if err != nil || span <= 0 {
		return 0, cli.UsageErrorf("--since takes a time with its unit, such as 90m, 1h or 7d")
	}
	return time.Now().UnixMilli() - int64(span.Seconds()*factor*1000), nil
}

// newest returns the calls that match, up to limit and newest first.
func newest(ctx context.Context, daemon *control.Client, filter *pb.CallFilter, limit int) (*pb.ListCallsResponse, error) {
	const pageSize = 1000
	all := &pb.ListCallsResponse{}
	for before := int64(0); ; before = all.Calls[len(all.Calls)-1].Id {
		page, err := daemon.ListCalls(ctx, &pb.ListCallsRequest{Filter: filter, Limit: int32(min(max(1, limit-len(all.Calls)), pageSize)), BeforeId: before})
		if err != nil {
			return nil, err
		}
		all.WriteError = page.WriteError
		all.Calls, all.More, all.LastId = append(all.Calls, page.Calls...), page.More, cmp.Or(all.LastId, page.LastId)
		if !page.More || len(all.Calls) >= limit {
			all.Calls = all.Calls[:min(limit, len(all.Calls))]
			return all, nil
		}
	}
}

func (o *options) list(ctx context.Context, c *ui.Console) error {
	daemon, err := control.Ensure(ctx, ipc.OnDemand)
	if err != nil {
		return err
	}
	defer daemon.Close()
	listed, err := newest(ctx, daemon, &o.filter, o.limit)
	if err == nil && len(listed.Calls) == 0 && o.filter.Server != "" {
		var name string
		if name, err = complete.OwnName(ctx, o.filter.Server); err == nil && name != o.filter.Server {
			o.filter.Server = name
			listed, err = newest(ctx, daemon, &o.filter, o.limit)
		}
	}
	if err != nil {
		return err
	}
	slices.Reverse(listed.Calls)
	write := newLister(c.Out, o.asJSON, listed.Calls)
	for _, call := range listed.Calls {
		if err := write(call); err != nil {
			return err
		}
	}
	if listed.WriteError != "" {
		c.Warnf("the latest calls were not recorded: %s", listed.WriteError)
	}
	switch {
	case o.follow:
		return followCalls(ctx, c, daemon, &pb.WatchCallsRequest{Filter: &o.filter, AfterId: listed.LastId}, write)
	case len(listed.Calls) == 0:
		c.Err.Printf("There are no such calls in the record.\n")
		return nil
	case listed.More:
		c.Err.Printf("%s\n", ui.Dim("These are the last "+strconv.Itoa(o.limit)+"; --limit shows more."))
	}
	if o.asJSON || !c.Out.IsBounded() {
		return nil
	}
	if leftOut := c.Out.LeftOut(callTable(listed.Calls)); len(leftOut) > 0 {
		c.Err.Hanging(ui.Text{}, ui.Dim("No room for "+strings.Join(leftOut, ", ")+"; mcpctl calls ID shows all."))
	}
	return nil
}

// followCalls goes on with the next daemon, since one that was started on demand ends when it is idle.
func followCalls(ctx context.Context, c *ui.Console, daemon *control.Client, request *pb.WatchCallsRequest, write func(*pb.Call) error) error {
	for {
		stream, err := daemon.WatchCalls(ctx, request)
		for err == nil {
			var next *pb.WatchCallsResponse
			if next, err = stream.Recv(); err == nil {
				request.AfterId, err = next.Call.Id, write(next.Call)
			}
		}
		daemon.Close()
		// The next daemon gives a session's id to another.
		if err = control.Lost(err); !errors.Is(err, control.ErrStopped) || request.Filter.SessionId != "" {
			return err
		}
		c.Err.Printf("%s\n", ui.Dim("mcpmuxd has stopped. Waiting for the next one."))
		if daemon, err = control.AwaitNext(ctx); err != nil {
			return err
		}
	}
}
