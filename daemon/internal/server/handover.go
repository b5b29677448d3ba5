package server

import (
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/mcpmux/mcpmux/daemon/internal/backend"
	"github.com/mcpmux/mcpmux/daemon/internal/instance"
	children "github.com/mcpmux/mcpmux/daemon/internal/process"
	"github.com/mcpmux/mcpmux/daemon/internal/transport"
)

// notes are what a shim keeps of its child for the next daemon. Members are only ever added.
type notes struct {
	backend.Memo `json:"memo"`
	Process      string    `json:"process"`
	File         string    `json:"file,omitzero"`
	Build        string    `json:"build,omitzero"`
	Confinement  string    `json:"confinement,omitzero"`
	StartedAt    time.Time `json:"startedAt"`
	Used         bool      `json:"used,omitzero"`
	EmptyProfile bool      `json:"emptyProfile,omitzero"`
	// Secrets are those that it was started with, which its entry may no longer have.
	Secrets []string `json:"secrets,omitzero"`
}

// A legacy is a process that an earlier daemon has left.
type legacy struct {
	*children.Kept
	notes
}

// claimKept finds the process that the session had for this entry. Its state outweighs any change of the entry but a change of its file or sandbox.
func (s *Server) claimKept() {
	kept := s.parent.Claim(s.Name)
	if kept == nil {
		return
	}
	left := &legacy{Kept: kept}
	if json.Unmarshal(kept.Notes, &left.notes) != nil || left.File != s.Launch.File || left.Confinement != s.Launch.Confinement {
		s.parent.Dismiss(kept)
		return
	}
	s.left = left
}

// dismissKept is for a server that will not run.
func (s *Server) dismissKept() {
	if s.left != nil {
		s.parent.Dismiss(s.left.Kept)
		s.left = nil
	}
}

// Remember implements backend.Events.
func (p *process) Remember(memo backend.Memo) {
	p.memo = memo
	p.keepNotes()
}

func (p *process) keepNotes() {
	if link, lasting := p.link.(transport.Lasting); lasting {
		encoded, _ := json.Marshal(notes{
			Memo: p.memo, Process: p.id, File: p.server.Launch.File, Build: p.build, StartedAt: p.startedAt,
			Confinement: p.server.Launch.Confinement, Used: p.used, EmptyProfile: p.emptyProfile, Secrets: p.secrets,
		}, jsontext.AllowInvalidUTF8(true))
		link.Keep(encoded)
	}
}

// HandOver reports whether the process stays with its shim. The server then lets go of it, and ends.
func (s *Server) HandOver() (leaves bool) {
	if s.parent != nil {
		s.loop.Do(func() {
			s.left, s.handedOver = nil, true
			s.instance.Handle(instance.Retire)
		})
	}
	return s.parent != nil
}
