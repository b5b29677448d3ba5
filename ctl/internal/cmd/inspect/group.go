package inspect

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpmux/mcpmux/ctl/internal/control"
	"github.com/mcpmux/mcpmux/ctl/internal/show"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
)

// Server is the instances of one server, summed up.
type Server struct {
	// Label is the name to type, which tells it from another server of its name.
	Name, Label string
	// State is the one that most needs a look, and InState the number of instances in it.
	State   string
	InState int
	Mode    string
	// Running counts the instances that have a process, and Processes those with their descendants.
	Running, Processes, Sessions int
	// guests counts the instances that run in the process of another, as in a shared browser.
	guests             int
	MemoryBytes, Calls int64
	Tools              int32
	Instances          []Instance
}

var statesByUrgency = []string{
	control.StateFailed, control.StateWithheld, control.StateRestarting, control.StateStarting, "stopping",
	control.StateReady, control.StateStopped, control.StateAsleep, control.StateIdle, control.StateDisabled,
}

func isHealthy(state string) bool {
	return state == control.StateReady || state == control.StateIdle || state == control.StateAsleep
}

// ByServer groups the instances.
func (s Snapshot) ByServer() (servers []Server) {
	positions := map[string]int{}
	for _, i := range s.Servers {
		if _, exists := positions[i.ID]; !exists {
			positions[i.ID], servers = len(servers), append(servers, Server{Name: i.Name, Label: i.ID})
		}
		servers[positions[i.ID]].add(i)
	}
	return servers
}

func (s *Server) add(i Instance) {
	// A server that ends with its session has only its failure left, until it next starts.
	if i.State == control.StateIdle && i.InstanceID == "" && i.LastError != "" {
		i.State = control.StateFailed
	}
	if s.Instances == nil || slices.Index(statesByUrgency, i.State) < slices.Index(statesByUrgency, s.State) {
		s.State, s.InState = i.State, 0
	}
	if i.State == s.State {
		s.InState++
	}
	if s.Mode = cmp.Or(s.Mode, i.Mode); s.Mode != i.Mode {
		s.Mode = "mixed"
	}
	if i.PID != 0 && !slices.ContainsFunc(s.Instances, func(other Instance) bool { return other.PID == i.PID }) {
		s.Running++
	} else if i.PID != 0 {
		s.guests++
	}
	s.Instances, s.Tools = append(s.Instances, i), max(s.Tools, i.Tools)
	s.Processes, s.Sessions = s.Processes+i.Processes, s.Sessions+len(i.SessionIDs)
	s.MemoryBytes, s.Calls = s.MemoryBytes+i.MemoryBytes, s.Calls+i.Calls
}

// StateText says how many instances a fault concerns, if not all.
func (s Server) StateText() ui.Text {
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
		if local && isHealthy(i.State) {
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
	saved.Processes, saved.SharesBrowser = saved.Processes+s.guests, s.guests > 0
	if copies > 0 && measured == 0 {
		saved.Unmeasured = 1
	}
	return saved
}
