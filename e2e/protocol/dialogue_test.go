package protocol

import (
	"strconv"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

// dialogue is a tool call in which the server may ask questions, in either era.
type dialogue struct {
	t          *testing.T
	c          *client
	params, id string
	// last is the latest request from the server, or input_required result.
	last message
	key  string
}

func startDialogue(t *testing.T, c *client, params string) *dialogue {
	return &dialogue{t: t, c: c, params: params, id: c.Start("tools/call", params)}
}

// ask has the docs server put one question.
func ask(t *testing.T, c *client, method, params string) *dialogue {
	return startDialogue(t, c, harness.CallParams("docs__ask", `{"method":"`+method+`","params":`+params+`}`))
}

// next waits for a question, which has method and params, or for the final reply.
func (d *dialogue) next() message {
	d.t.Helper()
	d.last = d.c.WaitFor("a question or the reply to "+d.id, func(m message) bool {
		return m.ID() != "" && (m.Method() != "" || m.ID() == d.id)
	})
	if d.c.Modern() && d.last.Method() != "" {
		d.t.Fatalf("a modern client got a request: %s", d.last)
	}
	if d.last.Get("result.resultType").Str != "input_required" {
		return d.last
	}
	if !d.c.Modern() {
		d.t.Fatalf("a legacy client got input_required: %s", d.last)
	}
	d.key = d.last.Get("result.inputRequests|@keys|0").Str
	return message{Raw: d.last.Get("result.inputRequests." + gjson.Escape(d.key)).Raw}
}

func (d *dialogue) question() message {
	d.t.Helper()
	m := d.next()
	if m.Method() == "" {
		d.t.Fatalf("want a question, got %s", m)
	}
	return m
}

func (d *dialogue) reply() message {
	d.t.Helper()
	m := d.next()
	if m.Method() != "" {
		d.t.Fatalf("want the reply, got the question %s", m)
	}
	return m
}

// retry spells the params with which a modern client answers the latest question.
func (d *dialogue) retry(result string) string {
	params := with(d.params, `"inputResponses":{`+strconv.Quote(d.key)+`:`+result+`}`)
	if state := d.last.Get("result.requestState"); state.Exists() {
		params = with(params, `"requestState":`+state.Raw)
	}
	return params
}

func (d *dialogue) answer(result string) *dialogue {
	d.t.Helper()
	if d.c.Modern() {
		d.id = d.c.Start("tools/call", d.retry(result))
	} else {
		d.c.Answer(d.last, result)
	}
	return d
}

// heard is the fake server's account of how its question was answered, with
// the answer under result and a refusal under error.
func heard(reply message) message {
	if answer := gjson.Get(reply.Text(), "inputResponses.q"); answer.Exists() {
		return message{Raw: `{"result":` + answer.Raw + `}`}
	}
	if reply.Failed() {
		return reply
	}
	return message{Raw: reply.Text()}
}
