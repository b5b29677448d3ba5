package outbox

import (
	"testing"

	"github.com/mcpmux/mcpmux/daemon/internal/budget"
)

func TestOnlyTheLatestResumeStateWaits(t *testing.T) {
	o := New(new(budget.Budget))
	defer o.Discard()
	o.SaveState([]byte("first"), "1", false)
	for range 1000 {
		o.SaveState(make([]byte, 1<<10), "", false)
	}
	o.SaveState([]byte("last"), "2", false)
	if len(o.entries) > 3 {
		t.Errorf("%d entries wait", len(o.entries))
	}
	if frame, _ := o.Next(nil); string(frame.ResumeState) != "last" || len(frame.Settled) != 2 {
		t.Errorf("the frame has the state %.20q, and settles %q", frame.ResumeState, frame.Settled)
	}
	o.SaveState([]byte("later"), "", false)
	if frame, _ := o.Next(nil); string(frame.ResumeState) != "later" {
		t.Errorf("the next frame has the state %q", frame.ResumeState)
	}
}
