package router

import (
	"fmt"
	"slices"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/daemon/internal/catalog"
	"github.com/mcpmux/mcpmux/daemon/internal/instance"
	"github.com/mcpmux/mcpmux/daemon/internal/pool"
	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// The states of a server that has no instance because it must not run.
const (
	Withheld instance.State = "withheld"
	Disabled instance.State = "disabled"
)

// Report describes a server as sessions get it. It holds no secret.
type Report struct {
	instance.Status
	Name                      string
	Mode                      config.Mode
	Revision                  string
	Tools, Resources, Prompts int
}

// Ready reports whether the server takes calls this moment.
func (r Report) Ready() bool { return r.State == instance.Ready }

// anyClient stands for a client from which nothing is withheld for its own sake.
var anyClient = &call.Client{Tasks: call.CoreTasks}

// Report describes a seat's server.
func (s *Shared) Report(seat pool.Seat) Report {
	var offered *catalog.Catalog
	if seat.Instance != nil {
		offered = seat.Instance.Offer().Catalog
	}
	return s.newSource(seat.Server, offered, uriMap{}).report(seat.Instance, anyClient)
}

func (s source) report(inst *instance.Instance, client *call.Client) Report {
	report := Report{Name: s.server.Name, Mode: s.server.Mode, Status: instance.Status{State: instance.Idle}}
	switch {
	case inst != nil:
		report.Status = inst.Status()
	case s.server.Disabled:
		report.State = Disabled
	case s.server.Withheld != "":
		report.State, report.LastError = Withheld, s.server.Withheld
	}
	report.Warnings = slices.Concat(s.server.Warnings, report.Warnings)
	if s.catalog == nil {
		return report
	}
	report.Revision, report.Resources, report.Prompts = s.catalog.Revision, len(s.items(catalog.Resources)), len(s.items(catalog.Prompts))
	var names []string
	for _, tool := range s.items(catalog.Tools) {
		names = append(names, tool.Key)
		if reason := s.withholds(tool, client.Tasks); reason == "" {
			report.Tools++
		} else if s.server.Tools.Allows(tool.Key) {
			report.Warnings = append(report.Warnings, fmt.Sprintf("tool %q is withheld: %s", tool.Key, reason))
		}
	}
	for _, pattern := range s.server.Tools.Unmatched(names) {
		report.Warnings = append(report.Warnings, fmt.Sprintf("the tool pattern %q matches nothing", pattern))
	}
	if s.unapproved[""] {
		report.Warnings = append(report.Warnings, "its instructions have changed since they were pinned; run mcpctl approve "+s.server.Name)
	}
	if s.pinFault != nil {
		report.Warnings = append(report.Warnings, s.pinFault.Error())
	}
	return report
}

// trouble says why a server is of no use now and what to do, or "".
func (r Report) trouble() string {
	switch r.State {
	case Disabled:
		return "is disabled; run mcpctl enable " + r.Name
	case instance.Stopped:
		return "is stopped; run mcpctl start " + r.Name
	case instance.Ready:
		return ""
	case instance.Idle:
		if r.Revision != "" {
			return ""
		}
	}
	return r.LastError
}

// explain says why a route cannot take a call.
func (r *Router) explain(rt *route) string {
	r.mu.Lock()
	src := rt.source
	r.mu.Unlock()
	report := src.report(rt.instance, anyClient)
	if trouble := report.trouble(); trouble != "" {
		return rt.name + ": " + trouble
	}
	return fmt.Sprintf("%s: is %s", rt.name, report.State)
}

func (r *Router) reports(client *call.Client) (reports []Report, problems []string) {
	r.mu.Lock()
	routes, problems := r.routes, r.plan.Problems
	sources := r.sources()
	r.mu.Unlock()
	for n, src := range sources {
		reports = append(reports, src.report(routes[n].instance, client))
	}
	return reports, problems
}

// Summary describes a session's view.
type Summary struct {
	Usage
	ProjectFile     string
	Tools           int
	LongestToolName string
}

// Summary describes the view as it is now.
func (r *Router) Summary() Summary {
	r.mu.Lock()
	defer r.mu.Unlock()
	summary := Summary{Usage: r.usage, ProjectFile: r.plan.ProjectFile}
	if r.client == nil {
		return summary
	}
	if r.options.Search && r.merges() {
		summary.Tools = len(searchTools().Elements())
		return summary
	}
	for _, e := range r.listing(catalog.Tools, r.client).entries {
		summary.Tools++
		if len(e.exposed) > len(summary.LongestToolName) {
			summary.LongestToolName = e.exposed
		}
	}
	return summary
}

// Tool is one tool of a server, listed or withheld.
type Tool struct {
	Server, Name string
	// Exposed is empty if it is withheld.
	Exposed    string
	Definition jsonrpc.Raw
	Withheld   string
}

// Inventory returns the session's servers and their tools.
func (r *Router) Inventory() (seats []pool.Seat, tools []Tool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	listed := map[target]entry{}
	for _, e := range r.listing(catalog.Tools, anyClient).entries {
		listed[e.target] = e
	}
	for _, rt := range r.routes {
		seats = append(seats, rt.seat())
		for _, item := range rt.source.items(catalog.Tools) {
			tool := Tool{Server: rt.name, Name: item.Key, Definition: item.JSON, Withheld: rt.source.withholds(item, anyClient.Tasks)}
			if e, ok := listed[target{rt.name, item.Key}]; ok {
				tool.Exposed, tool.Definition = e.exposed, e.json
			}
			tools = append(tools, tool)
		}
	}
	return seats, tools
}
