package session

import (
	"crypto/rand"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

func (s *Session) initialized() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.legacy.ready = true
	s.askEarly()
}

// askEarly sends the questions that have waited for the handshake, if that is over. The lock is held.
func (s *Session) askEarly() {
	if !s.legacy.ready {
		return
	}
	for _, m := range s.legacy.early {
		if s.legacy.asked[m.ID] != nil {
			s.out.send(m)
		}
	}
	s.legacy.early = nil
}

func (s *Session) askLegacy(q call.Question, answer func(call.Reply)) (withdraw func()) {
	// Random, so that a late answer to an earlier daemon's question matches nothing.
	id := jsonrpc.String("mcpmux-" + rand.Text())
	if refusal := s.putLegacy(id, q, answer); refusal != nil {
		answer(call.Reply{Error: refusal.Raw()})
	}
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.legacy.asked[id] != nil {
			delete(s.legacy.asked, id)
			s.out.send(jsonrpc.Message{Method: call.Cancelled, Params: jsonrpc.Object{}.With("requestId", id)})
		}
	}
}

func (s *Session) putLegacy(id jsonrpc.Raw, q call.Question, answer func(call.Reply)) *jsonrpc.Error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.hungUp {
		return jsonrpc.Errorf(jsonrpc.CodeInternalError, "the session has ended")
	}
	if s.revision == "" {
		return jsonrpc.Errorf(jsonrpc.CodeInternalError, "the client can be asked %s only during one of its calls", q.Method)
	}
	if missing := missingCapability(s.client.Capabilities, q); missing != "" {
		return jsonrpc.Errorf(jsonrpc.CodeMethodNotFound, "the client cannot answer %s: it lacks the capability %s", q.Method, missing)
	}
	params, fault := legacyQuestion(s.revision, q)
	if fault != nil {
		return fault
	}
	m := jsonrpc.Message{ID: id, Method: q.Method, Params: params}
	if fault := s.excess(m); fault != nil {
		return fault
	}
	s.legacy.asked[id], s.legacy.early = answer, append(s.legacy.early, m)
	s.askEarly()
	return nil
}

func (s *Session) takeAnswer(m jsonrpc.Message) {
	s.mu.Lock()
	answer := s.legacy.asked[m.ID.Key()]
	delete(s.legacy.asked, m.ID.Key())
	s.mu.Unlock()
	if answer != nil {
		answer(call.Reply{Result: m.Result, Error: m.Error})
	}
}

// HangUp says that the client will send no more, so that no server waits for an answer.
func (s *Session) HangUp() {
	s.mu.Lock()
	s.hungUp = true
	var parked []*call.Call
	var answers []func(call.Reply)
	for id, answer := range s.legacy.asked {
		answers = append(answers, answer)
		s.out.send(jsonrpc.Message{Method: call.Cancelled, Params: jsonrpc.Object{}.With("requestId", id)})
	}
	clear(s.legacy.asked)
	for _, x := range s.parked {
		x.unpark()
		parked = append(parked, x.call)
	}
	s.mu.Unlock()
	for _, c := range parked {
		c.Cancel("the session has ended")
	}
	s.placeQuestions()
	for _, answer := range answers {
		answer(call.Unavailable("the session has ended"))
	}
}

// missingCapability returns what a client would have to declare to be asked that, or "".
func missingCapability(declared jsonrpc.Raw, q call.Question) jsonrpc.Raw {
	switch q.Method {
	case call.ListRoots:
		if declared.Get("roots") == "" {
			return `{"roots":{}}`
		}
	case call.Sample:
		if declared.Get("sampling") == "" {
			return `{"sampling":{}}`
		}
		if q.Params.Get("tools") != "" && declared.Get("sampling", "tools") == "" {
			return `{"sampling":{"tools":{}}}`
		}
	case call.Elicit:
		modes := declared.Get("elicitation").Object()
		if q.Params.Get("mode").Text() == "url" {
			if modes.Get("url") == "" {
				return `{"elicitation":{"url":{}}}`
			}
		} else if !modes.Exists() || modes.Get("form") == "" && modes.Get("url") != "" {
			return `{"elicitation":{"form":{}}}`
		}
	}
	return ""
}
