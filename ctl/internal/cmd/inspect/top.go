package inspect

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/mcpmux/mcpmux/ctl/internal/cli"
	"github.com/mcpmux/mcpmux/ctl/internal/control"
	"github.com/mcpmux/mcpmux/ctl/internal/show"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	pb "github.com/mcpmux/mcpmux/proto/mcpmux/v1"
)

const shortestInterval = 100 * time.Millisecond

// TopCommand returns mcpctl top.
func TopCommand() *cobra.Command {
	var interval time.Duration
	var once bool
	cmd := &cobra.Command{
		Use:   "top",
		Short: "Watch memory, CPU and calls, live",
		Long: `Watch memory, CPU, calls in flight, call rate and latency, by server and by
client. Press q to leave. Without a terminal it prints one sample.

A client's MEMORY and CPU are those of the servers that it alone uses.
CPU, CALLS/S and LATENCY cover the last interval; MEAN covers all calls.`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if interval < shortestInterval {
				return cli.UsageErrorf("--interval must be at least %s", shortestInterval)
			}
			c, ctx := cli.Console(cmd), cmd.Context()
			first, err := Status(ctx, &pb.GetStatusRequest{})
			if err != nil {
				return err
			}
			if !once && c.Interactive() && c.Out.IsTerminal() {
				return watch(ctx, c, first, interval)
			}
			if err := cli.Pause(ctx, interval); err != nil {
				return err
			}
			second, err := Status(ctx, &pb.GetStatusRequest{})
			if err == nil {
				printTop(c.Out, first, second)
			}
			return err
		},
	}
	cmd.Flags().DurationVar(&interval, "interval", time.Second, "the time between samples")
	cmd.Flags().BoolVar(&once, "once", false, "print one sample and end")
	return cmd
}

func watch(ctx context.Context, c *ui.Console, now Snapshot, interval time.Duration) error {
	ctx, quit := context.WithCancel(ctx)
	defer quit()
	screen, err := c.OpenScreen(quit)
	if err != nil {
		return err
	}
	defer screen.Close()
	var before Snapshot
	for ctx.Err() == nil {
		screen.Draw(func(out *ui.Printer) {
			switch {
			case errors.Is(err, control.ErrDown):
				out.Printf("mcpmuxd is not running. Waiting for it; press q to leave.\n")
			case err != nil:
				out.Hanging(ui.Red("error: "), ui.Plain(err.Error()))
			default:
				printTop(out, before, now)
			}
		})
		if cli.Pause(ctx, interval) == nil {
			before = now
			now, err = Status(ctx, &pb.GetStatusRequest{})
		}
	}
	return nil
}

// counters only ever grow, for one instance or session.
type counters struct{ calls, callTimeUs, cpuTimeMs int64 }

func (s Instance) counters() counters { return counters{s.Calls, s.CallTimeUs, s.CPUTimeMs} }
func (s Session) counters() counters  { return counters{s.Calls, s.CallTimeUs, 0} }

func (c counters) plus(other counters) counters {
	return counters{c.calls + other.calls, c.callTimeUs + other.callTimeUs, c.cpuTimeMs + other.cpuTimeMs}
}

// rates are the cells that compare two samples. With no time between them there is nothing to say.
type rates struct{ cpu, perSecond, latency, mean ui.Text }

func newRates(before, now counters, elapsed time.Duration) rates {
	r := rates{show.OrDash(""), show.OrDash(""), show.OrDash(""), meanLatency(now.callTimeUs, now.calls)}
	if elapsed > 0 {
		// A process that ends takes its share of the tree's time with it.
		r.cpu = ui.Plainf("%.0f%%", float64(max(0, now.cpuTimeMs-before.cpuTimeMs))/10/elapsed.Seconds())
		r.perSecond = ui.Plainf("%.1f", float64(now.calls-before.calls)/elapsed.Seconds())
		r.latency = meanLatency(now.callTimeUs-before.callTimeUs, now.calls-before.calls)
	}
	return r
}

func meanLatency(callTimeUs, calls int64) ui.Text {
	if calls <= 0 {
		return show.OrDash("")
	}
	return ui.Plain(ui.Latency(time.Duration(callTimeUs/calls) * time.Microsecond))
}

func printTop(out *ui.Printer, before, now Snapshot) {
	var elapsed time.Duration
	servers, sessions, daemon := map[string]counters{}, map[string]counters{}, counters{}
	if before.Daemon != nil && before.Daemon.PID == now.Daemon.PID {
		elapsed, daemon.cpuTimeMs = now.taken.Sub(before.taken), before.Daemon.CPUTimeMs
		for _, s := range before.Servers {
			servers[s.InstanceID] = s.counters()
		}
		for _, s := range before.Sessions {
			sessions[s.ID] = s.counters()
		}
	}

	table := ui.NewTable("SERVER", "STATE", "MEMORY>", "CPU>", "ACTIVE>", "CALLS/S>", "LATENCY>", "MEAN>")
	table.Optional = []string{"MEAN"}
	var memory int64
	var copies int
	for _, s := range now.ByServer() {
		var then, sum counters
		var active int32
		for _, instance := range s.Instances {
			then, sum, active = then.plus(servers[instance.InstanceID]), sum.plus(instance.counters()), active+instance.CallsInFlight
		}
		r := newRates(then, sum, elapsed)
		if s.Processes == 0 {
			r.cpu = show.OrDash("")
		}
		table.Row(ui.Plain(s.Label), s.StateText(), memoryText(s.MemoryBytes), r.cpu, ui.Plainf("%d", active), r.perSecond, r.latency, r.mean)
		memory, copies = memory+s.MemoryBytes, copies+s.Running
	}
	clients := now.ByClient()
	printDaemonLine(out, now)
	out.Printf("Daemon CPU %s; %s; servers use %s in %s\n\n", newRates(daemon, counters{cpuTimeMs: now.Daemon.CPUTimeMs}, elapsed).cpu,
		ui.Count(len(clients), "client"), ui.Bytes(memory), ui.Count(copies, "copy"))
	out.Table(table)
	if len(now.Sessions) == 0 {
		return
	}

	table = ui.NewTable("CLIENT", "PID>", "MEMORY>", "CPU>", "ACTIVE>", "CALLS/S>", "LATENCY>", "MEAN>", "FOLDER")
	table.Optional = []string{"MEAN", "LATENCY"}
	for _, c := range clients {
		var then, sum counters
		for _, s := range c.Sessions {
			then, sum = then.plus(sessions[s.ID]), sum.plus(s.counters())
		}
		for _, i := range c.Own {
			then.cpuTimeMs, sum.cpuTimeMs = then.cpuTimeMs+servers[i.InstanceID].cpuTimeMs, sum.cpuTimeMs+i.CPUTimeMs
		}
		r := newRates(then, sum, elapsed)
		table.Row(show.OrDash(c.ClientName), pidText(c.PID), memoryText(c.OwnBytes), r.cpu, ui.Plainf("%d", c.CallsInFlight), r.perSecond, r.latency, r.mean, ui.Tail(c.Place()))
	}
	out.Printf("\n")
	out.Table(table)
}
