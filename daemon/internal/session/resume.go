package session

import (
	"maps"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// resumeState is all that a later daemon needs to go on with a session. A shim
// may carry it across an upgrade, so members are only ever added.
type resumeState struct {
	Revision     string      `json:"revision,omitzero"`
	Capabilities jsonrpc.Raw `json:"capabilities"`
	Info         jsonrpc.Raw `json:"clientInfo,omitzero"`
	LogLevel     string      `json:"logLevel,omitzero"`
	Subscribed   []string    `json:"subscribed,omitzero"`
	Listens      []*listen   `json:"listens,omitzero"`
}

var asSent = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true), jsontext.PreserveRawStrings(true))

// remember makes a change that the next daemon must know of.
func (s *Session) remember(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	s.out.add(0, func(f *Frame) { f.ResumeState = s.resumeState() })
}

func (s *Session) resumeState() []byte {
	state := resumeState{
		Revision: s.revision, Capabilities: s.client.Capabilities, Info: s.client.Info, LogLevel: s.client.LogLevel,
		Subscribed: slices.Sorted(maps.Keys(s.legacy.subscribed)),
	}
	for _, l := range s.listens {
		if l.unconfirmed == 0 {
			state.Listens = append(state.Listens, l)
		}
	}
	// All parts were parsed as JSON, so this cannot fail.
	encoded, _ := json.Marshal(state, asSent)
	return encoded
}

func (s *Session) resume(encoded []byte) {
	var state resumeState
	if json.Unmarshal(encoded, &state, asSent) != nil {
		return
	}
	if state.Revision != "" {
		s.greetLegacy(state.Revision, state.Capabilities, state.Info)
		s.initialized()
	} else {
		client := newModernClient(state.Capabilities, state.Info)
		s.router.Greet(client)
		s.remember(func() { s.client = client })
	}
	uris := state.Subscribed
	s.remember(func() {
		s.client = withLogLevel(s.client, state.LogLevel)
		for _, uri := range state.Subscribed {
			s.legacy.subscribed[uri] = true
		}
		for _, l := range state.Listens {
			s.listens[l.ID.Key()], uris = l, append(uris, l.URIs...)
		}
	})
	for _, uri := range uris {
		s.router.Resubscribe(uri)
	}
	// The config may have changed while no daemon ran.
	for _, method := range []string{call.ToolsChanged, call.PromptsChanged, call.ResourcesChanged} {
		s.Notify(method, jsonrpc.Object{})
	}
}
