package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mcpmux/mcpmux/ctl/internal/cmd/inspect"
	"github.com/mcpmux/mcpmux/ctl/internal/control"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/known"
	pb "github.com/mcpmux/mcpmux/proto/mcpmux/v1"
)

const (
	manyCopies = 3
	// sharedPercent is how much of a further browser a context spares, in the benchmark.
	sharedPercent = 60
	// Growth counts as steady over this many samples, if it adds half as much again and at least leastGrowth.
	leastSamples = 5
	leastGrowth  = 100_000_000
)

// checkMemory shows what the servers take, and names those that take more than they need to.
func (e *examination) checkMemory(ctx context.Context) {
	if e.status == nil {
		return
	}
	var total int64
	var copies int
	servers := inspect.Measure(ctx, e.status).ByServer()
	for _, s := range servers {
		total, copies = total+s.MemoryBytes, copies+s.Running
	}
	e.ok("memory", "servers use "+ui.Bytes(total)+" in "+ui.Count(copies, "copy"))
	for _, s := range servers {
		if s.Mode == string(config.PerSession) && s.Running >= manyCopies {
			e.offerSavings(s)
		}
	}
	for _, s := range e.status.GetServers() {
		if samples := s.MemorySamples; s.MaxMemoryBytes == 0 && s.Pid != 0 && growsSteadily(samples) {
			first, last := samples[0], samples[len(samples)-1]
			const step = 100
			e.warn("memory", fmt.Sprintf("%s has grown steadily from %s to %s in %s, and has no cap", s.Name, ui.Bytes(first.Bytes),
				ui.Bytes(last.Bytes), ui.Age(time.Duration(last.UnixMs-first.UnixMs)*time.Millisecond)),
				ui.Command(control.InScope("set", s.ConfigFile), control.ID(s), fmt.Sprint("maxMemoryMb=", (last.Bytes/config.Megabyte/step+1)*step)))
		}
	}
}

// offerSavings never offers another mode: agents run what it prints, and would then see each other's state.
func (e *examination) offerSavings(s inspect.Server) {
	first := s.Instances[0]
	offer := func(key, effect string) {
		e.warn("memory", fmt.Sprintf("%s runs %d times, and takes %s. %s", s.Label, s.Running, ui.Bytes(s.MemoryBytes), effect),
			ui.Command(control.InScope("set", first.ConfigFile), s.Label, key))
	}
	program, args, _ := strings.Cut(first.Target, " ")
	if known.Parse(program, strings.Fields(args)).CanShareBrowser() && first.ModeReason != known.SharesBrowser && first.Sandbox == nil {
		saved := s.MemoryBytes * int64(s.Running-1) / int64(s.Running) * sharedPercent / 100
		offer("shareBrowser=true", "One browser with a context for each session would save about "+ui.Bytes(saved)+", but has no saved logins")
	}
	if !slices.ContainsFunc(e.usual, func(file *config.File) bool {
		entry := cmp.Or(file.Server(s.Label), file.Server(s.Name))
		return entry != nil && entry.Written.IdleStop
	}) {
		offer("idleStopMs=1800000", fmt.Sprintf("It is per-session: %s. A stop after 30 idle minutes would save %s for each idle copy, and its session is told that its state is gone",
			first.ModeReason, ui.Bytes(s.MemoryBytes/int64(s.Running))))
	}
}

// growsSteadily wants most steps to rise, and the later half to add its share, which a server that has only warmed up does not.
func growsSteadily(samples []*pb.MemorySample) bool {
	if len(samples) < leastSamples {
		return false
	}
	rises := 0
	for i, sample := range samples[1:] {
		if sample.Bytes > samples[i].Bytes {
			rises++
		}
	}
	first, middle, last := samples[0].Bytes, samples[len(samples)/2].Bytes, samples[len(samples)-1].Bytes
	return last-first >= max(leastGrowth, first/2) && 4*rises >= 3*(len(samples)-1) && 5*(last-middle) >= last-first
}
