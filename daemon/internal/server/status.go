package server

import (
	"cmp"
	"path/filepath"
	"reflect"
	"slices"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/daemon/internal/catalog"
	"github.com/mcpmux/mcpmux/daemon/internal/instance"
	"github.com/mcpmux/mcpmux/daemon/internal/plan"
	"github.com/mcpmux/mcpmux/daemon/internal/transport"
	"github.com/mcpmux/mcpmux/daemon/internal/view"
	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// The states that an instance does not know: an idle one that was seen to do nothing, and a server that must not run.
const (
	Asleep   instance.Phase = "asleep"
	Withheld instance.Phase = "withheld"
	Disabled instance.Phase = "disabled"
)

// Status describes a server. It is immutable, and holds no secret.
type Status struct {
	State     instance.Phase
	PID       int
	StartedAt time.Time
	Restarts  int
	// Version is that of the package that runs, if it is known.
	Version string
	// InUse says that a process runs, or is starting, for more than its lists.
	InUse bool
	// Awake says why a process that could be put to sleep is not.
	Awake string
	// HasApps says that it is a legacy server with a tool that shows an MCP App.
	HasApps   bool
	LastError string
	// Fault is the last of its process, if any.
	Fault    *instance.Fault
	Warnings []string
	// stopped is set from the moment that the user stops it.
	stopped bool
}

// Snapshot is a server as one session gets it at one moment.
type Snapshot struct {
	view.Source
	*Status
	// Opened is a wrapped server's handshake, and Refusal its error for server/discover. They come ahead of its first catalog.
	Opened  *catalog.Catalog
	Refusal jsonrpc.Raw
}

// StatusOf describes an entry that has no process.
func StatusOf(entry plan.Server) *Status {
	switch {
	case entry.Disabled:
		return &Status{State: Disabled}
	case entry.Withheld != "":
		return &Status{State: Withheld, LastError: entry.Withheld}
	case entry.Pending:
		return &Status{State: instance.Starting, Warnings: []string{"it waits for the keyring to give a secret"}}
	}
	return &Status{State: instance.Idle}
}

func (s *Server) currentStatus() *Status {
	if s.Launch == nil {
		return StatusOf(s.entry)
	}
	state := s.instance.State
	status := &Status{
		State: state.Phase, Restarts: state.Restarts, Fault: state.LastFault, LastError: s.needsUser,
		InUse:   state.Goal == instance.Serve && (state.Phase == instance.Ready || state.Phase == instance.Starting && state.Failures == 0),
		stopped: state.Goal == instance.StopUntilUsed || state.Goal == instance.StopUntilStarted,
	}
	// A client that leaves on its call's error does so before the process is gone.
	if fault := state.LatestFault(); fault != nil && (s.needsUser == "" || state.Phase != instance.Ready) {
		status.LastError = fault.Text
	}
	if s.asleep && state.Phase == instance.Idle {
		status.State = Asleep
	}
	warn := func(text string) {
		if text != "" {
			status.Warnings = append(status.Warnings, text)
		}
	}
	if p := s.process; p != nil {
		status.PID, status.Version, status.StartedAt, status.Awake = p.pid, p.version, p.startedAt, p.health.Awake
		for kind := range p.lists {
			warn(p.lists[kind].Failure)
		}
	}
	if s.lists.catalog != nil {
		status.HasApps = s.lists.catalog.Lists[catalog.Tools].HasApps && s.lists.catalog.Revision != call.ModernRevision
		for _, list := range s.lists.catalog.Lists {
			for _, fault := range list.Faults {
				warn(s.secrets.String(fault))
			}
		}
	}
	warn(s.watchFault)
	return status
}

// publish tells the sessions and the registry of a change, if there is one.
func (s *Server) publish() {
	status, view := s.currentStatus(), listedView{s.lists.catalog, s.lists.opened, s.probe.refusal}
	if reflect.DeepEqual(status, s.status.Load()) && s.published == view {
		return
	}
	s.published = view
	s.status.Store(status)
	for b := range s.bindings {
		b.publish(false)
	}
	s.keeper.Changed(s)
}

func (b *Binding) publish(termsChanged bool) {
	s := b.Server
	if termsChanged || b.source.Catalog != s.lists.catalog {
		b.source = view.NewSource(b.terms.Entry, s.lists.catalog, s.services.Pins)
	}
	// A session that has moved here keeps what it had until the catalog is read.
	if !s.lists.loading {
		b.session.Changed(b, Snapshot{b.source, s.status.Load(), s.lists.opened, s.probe.refusal})
	}
}

// refusal says why no process will come and what to do, or "".
func (s *Status) refusal(entry plan.Server) string {
	switch {
	case s.State == Disabled && filepath.Base(entry.File) == config.ProjectFileName:
		return "is disabled; run mcpctl enable --project " + entry.ShellName()
	case s.State == Disabled:
		return "is disabled; run mcpctl enable " + entry.ShellName()
	case s.stopped:
		return "is stopped; run mcpctl start " + entry.ShellName()
	case s.State == Withheld || s.State == instance.Failed:
		return s.LastError
	}
	return ""
}

// Trouble says why the server is of no use now and what to do, or "".
func (s Snapshot) Trouble() string {
	if refusal := s.refusal(*s.Entry); refusal != "" || s.State == instance.Ready || s.State == Asleep || s.State == instance.Idle && s.Catalog != nil {
		return refusal
	}
	return s.LastError
}

// Report is a snapshot in figures.
type Report struct {
	Snapshot
	call.Counts
	Tools, Resources, Prompts int
	// AllWarnings are those of the entry, the process and the lists.
	AllWarnings []string
	// Stakes are the ids of the sessions that have state in its process, and Lasting says that the process outlives the daemon.
	Stakes  []string
	Lasting bool
}

// Report is for a client with that form of tasks.
func (s Snapshot) Report(tasks call.TaskForm) Report {
	tools, warnings := s.Check(tasks)
	return Report{
		Snapshot: s, Tools: tools, Resources: len(s.Items(catalog.Resources)), Prompts: len(s.Items(catalog.Prompts)),
		AllWarnings: slices.Concat(s.Entry.Warnings, s.Warnings, warnings),
	}
}

// Report describes the server as a session with that entry gets it. It waits, so no loop may call it.
func (s *Server) Report(entry plan.Server) Report {
	var listed *catalog.Catalog
	var counts call.Counts
	var stakes []string
	var lasting bool
	s.loop.Wait(func() {
		if p := s.process; p != nil && s.instance.Phase != instance.Stopping {
			_, lasting = p.link.(transport.Lasting)
			for b := range s.bindings {
				if b.session.Stake().State().Process == p.id {
					stakes = append(stakes, b.session.ID())
				}
			}
		}
		listed, counts = s.lists.catalog, s.calls.counts
		counts.InFlight = len(s.calls.jobs)
	})
	report := Snapshot{Source: view.NewSource(&entry, listed, s.services.Pins), Status: s.status.Load()}.Report(call.CoreTasks)
	slices.SortFunc(stakes, CompareIDs)
	report.Counts, report.Stakes, report.Lasting = counts, stakes, lasting
	return report
}

// Status describes the server as it last was.
func (s *Server) Status() *Status { return s.status.Load() }

// CompareIDs orders the ids of servers or of sessions by age.
func CompareIDs(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) }
