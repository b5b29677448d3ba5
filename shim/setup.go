package shim

import (
	"cmp"
	"maps"
	"slices"

	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// setup holds the messages by which a client has set its session up, by what
// each of them sets. A wrapped server that the shim starts later must get them too.
type setup map[string]setupStep

type setupStep struct {
	number uint64
	text   jsonrpc.Raw
}

// note takes the messages of a line, the first of which has that number among the pending.
func (s setup) note(messages []message, number uint64) {
	const subscribe = "resources/subscribe"
	for n, m := range messages {
		var key string
		switch m.Method {
		case initialize, initialized, "logging/setLevel":
			key = m.Method + " " // A new string, since the line will be overwritten.
		case subscribe:
			key = subscribe + " " + m.Params.Raw().Get("uri").Text()
		case listen:
			key = listen + " " + string(m.ID.Key())
		case "resources/unsubscribe":
			delete(s, subscribe+" "+m.Params.Raw().Get("uri").Text())
		case cancelled:
			delete(s, listen+" "+string(m.Params.Raw().Get("requestId").Key()))
		}
		if key != "" {
			s[key] = setupStep{number + uint64(n), m.text.Clone()}
		}
	}
}

// done returns the steps in order, but for those that are still pending.
func (s setup) done(stillPending [][]*entry) (messages []jsonrpc.Message) {
	waiting := map[uint64]bool{}
	for _, e := range slices.Concat(stillPending...) {
		waiting[e.number] = true
	}
	for _, step := range slices.SortedFunc(maps.Values(s), func(a, b setupStep) int { return cmp.Compare(a.number, b.number) }) {
		if !waiting[step.number] {
			m, _ := jsonrpc.Parse(step.text)
			messages = append(messages, m)
		}
	}
	return messages
}
