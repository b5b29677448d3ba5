package registry

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/instance"
	"github.com/mcpmux/mcpmux/daemon/internal/server"
)

// failureTime is how long the status shows a failure whose session has ended.
const failureTime = 24 * time.Hour

type failureKey struct {
	entryName
	project string
}

// A failure is that of a per-session or wrapped server, which has ended with its session.
type failure struct {
	row Row
	at  time.Time
}

func failureKeyOf(s *server.Server) failureKey {
	return failureKey{entryName{s.Launch.File, s.Name}, s.Launch.Root}
}

func (r *Registry) keepFailure(from *Lease, a Assignment) {
	if a.Server == nil || a.Server.Launch == nil || !isPerSession(a.Entry) && !a.Server.Launch.Wrapped {
		return
	}
	if status := a.Server.Status(); status.LastError != "" && status.State != instance.Ready {
		r.failures[failureKeyOf(a.Server)] = failure{Row{Assignment: Assignment{Entry: a.Entry}, Caller: from.caller, Failure: status.LastError}, time.Now()}
	}
}

// forgetFailure takes a later start that has succeeded for the end of the trouble.
func (r *Registry) forgetFailure(s *server.Server) {
	if status := s.Status(); status.State == instance.Ready && s.Launch != nil && status.StartedAt.After(r.failures[failureKeyOf(s)].at) {
		delete(r.failures, failureKeyOf(s))
	}
}

// withFailures adds the failures of wrapped servers, and of the entries that rows shows.
func (r *Registry) withFailures(rows []Row) []Row {
	maps.DeleteFunc(r.failures, func(_ failureKey, f failure) bool { return time.Since(f.at) > failureTime })
	for _, f := range slices.SortedFunc(maps.Values(r.failures), func(a, b failure) int { return b.at.Compare(a.at) }) {
		at := slices.IndexFunc(rows, func(row Row) bool { return row.Entry.Name == f.row.Entry.Name && row.Entry.File == f.row.Entry.File })
		switch wrapped := f.row.Caller.Wrapped != nil; {
		case !wrapped && (at < 0 || rows[at].Entry.Disabled):
		case !wrapped && rows[at].Server == nil && rows[at].Failure == "":
			rows[at].Failure = f.row.Failure
		default:
			rows = append(rows, f.row)
		}
	}
	slices.SortStableFunc(rows, func(a, b Row) int { return cmp.Compare(a.Entry.Name, b.Entry.Name) })
	return rows
}
