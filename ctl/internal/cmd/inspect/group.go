package inspect

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpmux/mcpmux/ctl/internal/control"
	"github.com/mcpmux/mcpmux/ctl/internal/show"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/trust"
)

// Server is the instances of one server, summed up.
type Server struct {
	// Label is the name, with its projects if another server has that name too.
	Name, Label string
	// State is the one that most needs a look, and InState the number of instances in it.
	State   string
	InState int
	Mode    string
	// Running counts the instances that have a process, and Processes those with their descendants.
	Running, Processes, Sessions int
	MemoryBytes, Calls           int64
	Tools                        int32
	Instances                    []Instance
}

var statesByUrgency = []string{
	control.StateFailed, control.StateWithheld, control.StateRestarting, control.StateStarting, "stopping",
	control.StateReady, control.StateStopped, control.StateIdle, control.StateDisabled,
}

// ByServer groups the instances. Those of one name are one server unless they come from
// different files or command lines, and serve different repositories.
func (s Snapshot) ByServer() []Server {
	type definition struct{ name, file, command string }
	var definitions []definition
	instances, ofName := map[definition][]Instance{}, map[string]int{}
	for _, i := range s.Servers {
		d := definition{i.Name, i.ConfigFile, i.commandID}
		if instances[d] == nil {
			definitions = append(definitions, d)
			ofName[i.Name]++
		}
		instances[d] = append(instances[d], i)
	}
	var servers []Server
	positions, rows, owners := map[[2]string]int{}, map[string]int{}, s.owners()
	for _, d := range definitions {
		key := [2]string{d.name}
		if ofName[d.name] > 1 {
			key[1] = owners(instances[d])
		}
		if _, exists := positions[key]; !exists {
			positions[key], rows[d.name] = len(servers), rows[d.name]+1
			servers = append(servers, Server{Name: d.name, Label: d.name + " (" + key[1] + ")"})
		}
		for _, i := range instances[d] {
			servers[positions[key]].add(i)
		}
	}
	for i := range servers {
		if rows[servers[i].Name] == 1 {
			servers[i].Label = servers[i].Name
		}
	}
	return servers
}

// owners returns a function that says whose the instances of one definition are.
func (s Snapshot) owners() func([]Instance) string {
	dirs, repositories := map[string]string{}, map[string]string{}
	for _, session := range s.Sessions {
		dirs[session.ID] = session.Dir
	}
	repository := func(dir string) string {
		if repositories[dir] == "" {
			repositories[dir] = ui.Path(trust.Locate(config.FindProject(dir).Root).InMainWorktree())
		}
		return repositories[dir]
	}
	return func(instances []Instance) string {
		switch first := instances[0]; {
		case !first.Wrapped && filepath.Base(first.ConfigFile) == config.ProjectFileName:
			return repository(filepath.Dir(first.ConfigFile))
		case !first.Wrapped:
			return cmp.Or(ui.Path(first.ConfigFile), "in no config")
		}
		var projects []string
		for _, i := range instances {
			for _, id := range i.SessionIDs {
				projects = append(projects, repository(dirs[id]))
			}
			if len(i.SessionIDs) == 0 && i.Project != "" {
				projects = append(projects, repository(i.Project))
			}
		}
		slices.Sort(projects)
		return cmp.Or(strings.Join(slices.Compact(projects), ", "), "no session")
	}
}

func (s *Server) add(i Instance) {
	if s.Instances == nil || slices.Index(statesByUrgency, i.State) < slices.Index(statesByUrgency, s.State) {
		s.State, s.InState = i.State, 0
	}
	if i.State == s.State {
		s.InState++
	}
	if s.Mode = cmp.Or(s.Mode, i.Mode); s.Mode != i.Mode {
		s.Mode = "mixed"
	}
	if i.PID != 0 {
		s.Running++
	}
	s.Instances, s.Tools = append(s.Instances, i), max(s.Tools, i.Tools)
	s.Processes, s.Sessions = s.Processes+i.Processes, s.Sessions+len(i.SessionIDs)
	s.MemoryBytes, s.Calls = s.MemoryBytes+i.MemoryBytes, s.Calls+i.Calls
}

// stateText says how many instances a fault concerns, if not all.
func (s Server) stateText() ui.Text {
	if (s.State == control.StateFailed || s.State == control.StateWithheld) && s.InState < len(s.Instances) {
		return ui.Red(fmt.Sprintf("%d %s", s.InState, s.State))
	}
	return show.State(s.State)
}

// savings counts a copy for each session, less those that run. A server that is remote or cannot run saves nothing.
func (s Server) savings() Savings {
	var copies, measured int
	var bytes int64
	for _, i := range s.Instances {
		local := !strings.HasPrefix(i.Target, "http://") && !strings.HasPrefix(i.Target, "https://")
		if local && (i.State == control.StateReady || i.State == control.StateIdle) {
			copies += len(i.SessionIDs)
		}
		if i.PID != 0 && len(i.SessionIDs) > 0 && i.State == control.StateReady {
			copies--
		}
		if i.copyBytes > 0 {
			measured, bytes = measured+1, bytes+i.copyBytes
		}
	}
	saved := Savings{Processes: copies * max(1, s.Processes/max(1, s.Running)), MemoryBytes: int64(copies) * bytes / int64(max(1, measured))}
	if copies > 0 && measured == 0 {
		saved.Unmeasured = 1
	}
	return saved
}
