package events

import (
	"strconv"
	"testing"
)

func TestCallsPushOutNoCrash(t *testing.T) {
	var h History
	h.Add(Event{Kind: Exit, Detail: "crash"})
	for i := range 3 * kept {
		h.Add(Event{Kind: Call, Detail: strconv.Itoa(i)})
	}
	h.Add(Event{Kind: Start, Detail: "again"})
	var got []string
	_ = h.Watch(t.Context(), false, func(e Event) error {
		got = append(got, e.Detail)
		return nil
	})
	if len(got) != kept+2 || got[0] != "crash" || got[1] != "2000" || got[kept] != "2999" || got[kept+1] != "again" {
		t.Errorf("got %v", got)
	}
}
