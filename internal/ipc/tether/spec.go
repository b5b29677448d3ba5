//go:build unix

package tether

import (
	"strconv"

	"github.com/mcpmux/mcpmux/internal/tree"
)

// Spec is a child to start. It has no umask, since the shim's own applies.
type Spec struct {
	tree.Spec
	// Server is its name, and GuardID that of the daemon's guard.
	Server, GuardID string
	// Label comes back with Running.
	Label string
}

// Frame returns the Start that asks for the child.
func (s Spec) Frame(files []int) Frame {
	return Frame{Kind: Start, Files: files, Fields: []string{
		s.Server, s.GuardID, s.Label, s.Path, string(pack(nil, s.Argv)), string(pack(nil, s.Env)), s.Dir, strconv.FormatBool(s.SparesDetached),
	}}
}

// SpecOf reads a Start.
func SpecOf(f Frame) Spec {
	return Spec{Server: f.Text(0), GuardID: f.Text(1), Label: f.Text(2), Spec: tree.Spec{
		Path: f.Text(3), Argv: unpack([]byte(f.Text(4))), Env: unpack([]byte(f.Text(5))), Dir: f.Text(6), SparesDetached: f.Bool(7),
	}}
}
