package doctor

import (
	"context"
	"fmt"
	"time"

	"github.com/mcpmux/mcpmux/ctl/internal/cmd/inspect"
	"github.com/mcpmux/mcpmux/ctl/internal/control"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	"github.com/mcpmux/mcpmux/internal/config"
	pb "github.com/mcpmux/mcpmux/proto/mcpmux/v1"
)

const (
	manyCopies = 3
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
		if first := s.Instances[0]; s.Mode == string(config.PerSession) && s.Running >= manyCopies {
			e.warn("memory", fmt.Sprintf("%s runs %d times, and takes %s. It is per-session: %s. Share it only if it keeps nothing that belongs to one session",
				s.Label, s.Running, ui.Bytes(s.MemoryBytes), first.ModeReason),
				ui.Command(control.InScope("set", first.ConfigFile), s.Label, "mode="+string(sharedMode(s))))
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

// sharedMode is the widest mode that is likely to be safe. Copies in different projects may depend on their folders.
func sharedMode(s inspect.Server) config.Mode {
	projects := map[string]bool{}
	for _, i := range s.Instances {
		projects[i.Project] = true
	}
	if len(projects) < s.Running {
		return config.PerProject
	}
	return config.Shared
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
