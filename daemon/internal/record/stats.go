package record

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"
	"time"
)

// ToolStats sums up the calls of one tool. Its times run from a call's arrival to its end.
type ToolStats struct {
	Server, Tool  string
	Calls, Errors int
	Median, P95   time.Duration
	// Since is when the oldest arrived.
	Since time.Time

	// microseconds saturate at 71 minutes, and take 4 MB for a million calls.
	microseconds []uint32
}

// Stats sums up tool calls, by server and tool.
type Stats struct {
	Tools             []*ToolStats
	Since             time.Time
	Clients, Projects []string
}

// Stats sums up the tool calls that match.
func (r *Record) Stats(ctx context.Context, f Filter) (stats Stats, err error) {
	r.Flush()
	byName, clients, projects := map[string]*ToolStats{}, map[string]bool{}, map[string]bool{}
	var key []byte
	for row := range r.rows(ctx, f) {
		if len(row[toolField]) == 0 {
			continue
		}
		key = append(append(append(key[:0], row[serverField]...), '\t'), row[toolField]...)
		s := byName[string(key)]
		if s == nil {
			s = &ToolStats{Server: row.text(serverField), Tool: row.text(toolField)}
			byName[string(key)], stats.Tools = s, append(stats.Tools, s)
		}
		if !clients[string(row[clientField])] {
			clients[string(row[clientField])], stats.Clients = true, append(stats.Clients, row.text(clientField))
		}
		if !projects[string(row[projectField])] {
			projects[string(row[projectField])], stats.Projects = true, append(stats.Projects, row.text(projectField))
		}
		if s.Calls++; string(row[outcomeField]) == Failed {
			s.Errors++
		}
		s.microseconds = append(s.microseconds, uint32(min(max(0, row.number(queuedField)+row.number(runningField)), math.MaxUint32)))
		s.Since = time.UnixMilli(row.number(arrivedField))
		stats.Since = s.Since
	}
	for _, s := range stats.Tools {
		slices.Sort(s.microseconds)
		s.Median, s.P95, s.microseconds = s.percentile(50), s.percentile(95), nil
	}
	slices.SortFunc(stats.Tools, func(a, b *ToolStats) int {
		return cmp.Or(strings.Compare(a.Server, b.Server), strings.Compare(a.Tool, b.Tool))
	})
	return stats, ctx.Err()
}

// percentile goes by the nearest rank.
func (s *ToolStats) percentile(percent int) time.Duration {
	return time.Duration(s.microseconds[(s.Calls*percent+99)/100-1]) * time.Microsecond
}
