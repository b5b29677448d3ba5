package session

import (
	"cmp"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/daemon/internal/server"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// resumeState is all that a later daemon needs to go on with a session. A shim
// may keep it across an upgrade, so members are only ever added.
type resumeState struct {
	Revision     string      `json:"revision,omitzero"`
	Capabilities jsonrpc.Raw `json:"capabilities"`
	Info         jsonrpc.Raw `json:"clientInfo,omitzero"`
	LogLevel     string      `json:"logLevel,omitzero"`
	Subscribed   []string    `json:"subscribed,omitzero"`
	Listens      []*listen   `json:"listens,omitzero"`
	// Stakes are by server.
	Stakes map[string]server.StakeState `json:"stakes,omitempty"`
	Tasks  []savedTask                  `json:"tasks,omitzero"`
	// Asleep names the servers that the next daemon need not start.
	Asleep []string `json:"asleep,omitzero"`
}

// mostSavedTasks bounds the state, which is sent again for each new task.
const mostSavedTasks = 128

// savedTask is one that may outlive the daemon with its process.
type savedTask struct {
	Exposed string `json:"id"`
	Server  string `json:"server"`
	Own     string `json:"own"`
}

// stake is what the session has left in a server, with what the resume state says of that.
type stake struct {
	server.Stake
	saved  server.StakeState
	asleep bool
}

func (s *Session) stakeIn(name string) *stake {
	if s.stakes[name] == nil {
		s.stakes[name] = &stake{}
	}
	return s.stakes[name]
}

var asSent = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true), jsontext.PreserveRawStrings(true))

// saveState follows on each change that the next daemon must know of.
func (s *Session) saveState(newListen jsonrpc.Raw) {
	state := resumeState{
		Revision: s.client.Revision, Capabilities: s.client.Capabilities, Info: s.client.Info, LogLevel: s.client.LogLevel,
		Subscribed: slices.Sorted(maps.Keys(s.subscribed)), Stakes: map[string]server.StakeState{}, Tasks: s.lastingTasks,
	}
	hasStake := false
	for name, stake := range s.stakes {
		if stake.saved = stake.State(); stake.saved != (server.StakeState{}) {
			state.Stakes[name], hasStake = stake.saved, hasStake || stake.saved.Process != ""
		}
		if stake.asleep {
			state.Asleep = append(state.Asleep, name)
		}
	}
	for _, l := range s.listens {
		if l.unconfirmed == 0 && !s.Options.Stateless {
			state.Listens = append(state.Listens, l)
		}
	}
	// All parts were parsed as JSON, so this cannot fail.
	encoded, _ := json.Marshal(state, asSent)
	s.frontend.SaveState(encoded, newListen, hasStake)
}

func parseState(encoded []byte) (state resumeState, ok bool) {
	if json.Unmarshal(encoded, &state, asSent) != nil {
		return resumeState{}, false
	}
	return state, true
}

func (s *Session) resume(state resumeState) {
	client := newModernClient(state.Capabilities, state.Info)
	if state.Revision != "" {
		client = newLegacyClient(state.Revision, state.Capabilities, state.Info)
	}
	client.LogLevel, s.initialized = state.LogLevel, true
	uris := state.Subscribed
	for _, uri := range state.Subscribed {
		s.subscribed[uri] = true
	}
	for _, l := range state.Listens {
		s.listens[l.ID.Key()], uris = l, append(uris, l.URIs...)
	}
	s.resumeTasks(state)
	s.introduce(client)
	for _, uri := range uris {
		if rt, own := s.findURI(uri); rt != nil {
			s.watch(uri, rt, own)
		}
	}
	// The config may have changed while no daemon ran. A wrapped server's own lists are announced as its catalog arrives.
	for _, method := range []string{call.ToolsChanged, call.PromptsChanged, call.ResourcesChanged} {
		if !s.wraps() {
			s.notify(nil, method, jsonrpc.Object{})
		}
	}
}

func (s *Session) restoreStakes(state resumeState) {
	loss := "ended when mcpmuxd did"
	if s.Options.Token != "" {
		loss += ", or when this session had long been idle"
	}
	for name, saved := range state.Stakes {
		saved.Loss = cmp.Or(saved.Loss, loss)
		s.stakeIn(name).Restore(saved)
	}
	for _, name := range state.Asleep {
		s.stakeIn(name).asleep = true
	}
}

func (s *Session) resumeTasks(state resumeState) {
	s.lastingTasks = state.Tasks
	for _, saved := range state.Tasks {
		rt := s.route(saved.Server)
		if rt == nil {
			continue
		}
		if s.tasks[saved.Exposed] = (taskRef{rt, &call.Task{ID: saved.Own}}); saved.Exposed != saved.Own {
			rt.renameTask(saved.Own, saved.Exposed)
		}
	}
}
