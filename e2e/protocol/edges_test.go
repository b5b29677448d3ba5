package protocol

import (
	"fmt"
	"strings"
	"testing"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

func TestAnAnswerPastTheRequestLimitDoesNotReachTheServer(t *testing.T) {
	pairings(t, func(t *testing.T, r *rig) {
		docs := r.docs(obj{"maxRequestBytes": 4096})
		d := ask(t, r.connect(), elicit, formQuestion)
		d.question()
		reply := d.answer(with(formAnswer, `"x":"`+strings.Repeat("oversize", 1000)+`"`)).reply()
		wantContains(t, reply.Raw, "maxRequestBytes")
		for _, record := range docs.Journal() {
			if strings.Contains(record.Raw, "oversize") {
				t.Errorf("the server got %.80s", record.Raw)
			}
		}
	})
}

func TestASubscribeThatIsTakenBackAtOnceIsStillAnswered(t *testing.T) {
	across(t, only(legacy), harness.Eras, func(t *testing.T, r *rig) {
		docs := r.docs(obj{"requestTimeoutMs": 0}, "-stall", "hello.txt")
		c := r.connect()
		settle(c)
		const params = `{"uri":"docs://file:///hello.txt"}`
		c.Send(c.Line(`"on"`, "resources/subscribe", params))
		harness.Eventually(t, "the subscription at the server", func() bool { return strings.Contains(fmt.Sprint(docs.Journal()), "hello.txt") })
		wantEqual(t, "replies before the server's", len(c.Replies(`"on"`)), 0)
		c.Send(c.Line(`"off"`, "resources/unsubscribe", params))
		// The daemon takes a session's messages in order, so by this reply it has the unsubscribe.
		c.MustRequest("ping", nil)
		r.Release("stall")
		wantJSON(t, c.Reply(`"on"`), "result", "{}")
		wantJSON(t, c.Reply(`"off"`), "result", "{}")
		wantEqual(t, "the server still has a subscriber", touch(c, "file:///hello.txt"), false)
	})
}
