package shim

import (
	"io"
	"math"
	"slices"
	"testing"

	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// Quadratic work for any of these would outlast the tests' time limit under the race detector.
func TestManyCallsAreSettledInAnyShape(t *testing.T) {
	const count = 100_000
	for shape, idOf := range map[string]func(int64) jsonrpc.Raw{"distinct": jsonrpc.Int, "reused": func(int64) jsonrpc.Raw { return "1" }} {
		p, batch := newPending(), make([]message, count)
		for n := range batch {
			batch[n] = message{jsonrpc.Message{ID: idOf(int64(n)), Method: "m"}, "{}"}
		}
		p.add(batch, true, true)
		for _, m := range slices.Backward(batch[1:]) {
			p.settle(m.ID)
		}
		if lines := p.lines(); len(lines) != 1 || lineOf(lines[0]) != "[{}]" {
			t.Fatalf("%s: %d lines are left", shape, len(lines))
		}
		if p.settle(batch[0].ID); p.owes() || p.bytes != 0 {
			t.Errorf("%s: %d bytes are left", shape, p.bytes)
		}
	}
}

func TestAReplyMayOvertakeTheAddOfItsRequest(t *testing.T) {
	p := newPending()
	done := p.expectAdd()
	p.settle("1")
	p.add([]message{{jsonrpc.Message{ID: "1", Method: "m"}, "{}"}}, false, true)
	if done(); p.owes() {
		t.Error("it would be sent again")
	}
}

func TestACallLeavesNoGarbage(t *testing.T) {
	r := newRig(t, nil).relay
	r.output = io.Discard
	line := jsonrpc.Raw(request(12, "tools/call", `{"name":"a","arguments":{"b":[1]}}`))
	// The race detector empties pools at random, so the best of many runs counts.
	fewest := math.Inf(1)
	for range 100 {
		fewest = min(fewest, testing.AllocsPerRun(1, func() { r.take(line); r.pending.settle("12") }))
	}
	// The one is the copy of the id.
	if fewest > 1 {
		t.Errorf("%v allocations", fewest)
	}
}
