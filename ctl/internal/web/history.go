package web

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/mcpmux/mcpmux/ctl/internal/cli"
	pb "github.com/mcpmux/mcpmux/proto/mcpmux/v1"
)

const (
	historySpan  = time.Hour
	samplePause  = 5 * time.Second
	namedServers = 10
)

// point is the memory in use at one time.
type point struct {
	time     time.Time
	byServer map[string]int64
	// own is the daemon and the shims.
	own, saved int64
}

// history is the last hour's memory, oldest first. The daemon keeps none, since it must not wake when idle.
type history struct {
	mu     sync.Mutex
	points []point
}

// sample keeps the history going while no browser asks.
func (s *Site) sample() {
	for {
		if status := s.status(); status.err != nil {
			s.history.append(point{time: time.Now()})
		}
		if cli.Pause(s.ctx, samplePause) != nil {
			return
		}
	}
}

func measure(now time.Time, gw *gateway) point {
	p := point{time: now, byServer: map[string]int64{}, own: gw.Daemon.MemoryBytes, saved: gw.Savings.MemoryBytes}
	for _, session := range gw.Sessions {
		p.own += session.MemoryBytes
	}
	for _, s := range gw.servers {
		if s.MemoryBytes > 0 {
			p.byServer[s.Label] = s.MemoryBytes
		}
	}
	return p
}

func (p point) servers() (total int64) {
	for _, bytes := range p.byServer {
		total += bytes
	}
	return total
}

func (h *history) add(now time.Time, gw *gateway, status *pb.GetStatusResponse) {
	h.mu.Lock()
	if h.points == nil {
		h.points = earlierPoints(gw, status)
	}
	h.mu.Unlock()
	h.append(measure(now, gw))
}

func (h *history) append(p point) {
	h.mu.Lock()
	defer h.mu.Unlock()
	// The newest point stands for now, and is replaced until the one before it is old enough.
	if n := len(h.points); n > 1 && h.points[n-1].time.Sub(h.points[n-2].time) < samplePause {
		h.points = h.points[:n-1]
	}
	for len(h.points) > 1 && p.time.Sub(h.points[1].time) > historySpan {
		h.points = h.points[1:]
	}
	h.points = append(h.points, p)
}

// earlierPoints fills in the time before mcpctl ui began, from what the daemon measured after calls.
func earlierPoints(gw *gateway, status *pb.GetStatusResponse) (points []point) {
	labels := map[int32]string{}
	for _, s := range gw.servers {
		for _, i := range s.Instances {
			labels[i.PID] = s.Label
		}
	}
	type change struct {
		unixMs, bytes int64
		label         string
	}
	var changes []change
	for _, s := range status.GetServers() {
		var before int64
		for _, sample := range s.MemorySamples {
			if s.Pid != 0 {
				changes, before = append(changes, change{sample.UnixMs, sample.Bytes - before, labels[s.Pid]}), sample.Bytes
			}
		}
	}
	slices.SortStableFunc(changes, func(a, b change) int { return cmp.Compare(a.unixMs, b.unixMs) })
	sums := map[string]int64{}
	for n, c := range changes {
		sums[c.label] += c.bytes
		if step := samplePause.Milliseconds(); n == len(changes)-1 || changes[n+1].unixMs/step != c.unixMs/step {
			points = append(points, point{time: time.UnixMilli(c.unixMs), byServer: maps.Clone(sums)})
		}
	}
	return points
}

func (h *history) all() []point {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.points)
}

// largest names the running servers that get a colour of their own: by their peaks, but in the order of their names, so that colours stay put.
func largest(points []point) []string {
	peaks := map[string]int64{}
	for _, p := range points {
		for label := range points[len(points)-1].byServer {
			peaks[label] = max(peaks[label], p.byServer[label])
		}
	}
	labels := slices.SortedFunc(maps.Keys(peaks), func(a, b string) int { return cmp.Or(cmp.Compare(peaks[b], peaks[a]), cmp.Compare(a, b)) })
	return slices.Sorted(slices.Values(labels[:min(len(labels), namedServers)]))
}
