package server

import (
	"cmp"
	"sync"
	"time"
)

// A Stake is what one session has left in the memory of one entry's process. It outlasts
// bindings, servers and daemons, so that its loss is always told. It may be used concurrently.
type Stake struct {
	mu    sync.Mutex
	state StakeState
	// toldAt is when the session was last told of a loss. Calls from before then were made without knowing.
	toldAt time.Time
}

// StakeState is the part that a later daemon gets. Members are only ever added.
type StakeState struct {
	// Process is the id of the one that has the session's state, or "".
	Process string `json:"process,omitzero"`
	// Loss is the cause, should that process be gone.
	Loss string `json:"loss,omitzero"`
	// EmptyProfile is set once the session has used a browser without the user's logins, which it must then never get.
	EmptyProfile bool `json:"emptyProfile,omitzero"`
}

// State returns the stake as it is now.
func (s *Stake) State() StakeState {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.state
}

// Restore takes up what an earlier daemon has saved.
func (s *Stake) Restore(state StakeState) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.state = state
}

// admit decides on a call that is about to go to a process. It returns the loss that the call was
// made without knowing of, or "". first says that the call puts the session's first state there.
func (s *Stake) admit(p *process, queued time.Time) (loss string, first bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.state.Process != "" && s.state.Process != p.id {
		s.state.Process, s.toldAt = "", time.Now()
	}
	if !queued.After(s.toldAt) {
		return cmp.Or(s.state.Loss, "was replaced"), false
	}
	s.state.EmptyProfile = s.state.EmptyProfile || p.emptyProfile
	if first = s.state.Process == "" && p.keepsState(); first {
		s.state.Process, s.state.Loss = p.id, ""
	}
	return "", first
}

// lose notes why a process can no longer serve the session.
func (s *Stake) lose(p *process, cause string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.state.Process == p.id {
		s.state.Loss = cause
	}
}

// settle is for a loss that the session has been told of, and withdraw for a first call that has not run after all.
func (s *Stake) settle() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.state.Process, s.toldAt = "", time.Now()
}

func (s *Stake) withdraw() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.state.Process = ""
}
