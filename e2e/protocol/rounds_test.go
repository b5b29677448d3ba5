package protocol

import (
	"strings"
	"testing"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

func TestAParkedCallResumesOnceAndIsNeverRunAgain(t *testing.T) {
	r := newRig(t, modern, legacy)
	docs := r.docs(nil)
	c := r.connect()
	seen := map[string]bool{}
	for round := range 2 {
		d := ask(t, c, elicit, formQuestion)
		d.question()
		state := d.last.Get("result.requestState").Str
		for _, secret := range []string{d.key, state} {
			if len(secret) < 16 || seen[secret] {
				t.Errorf("%q can be guessed, in %s", secret, d.last)
			}
			seen[secret] = true
		}
		retry := d.retry(formAnswer)
		wantCode(t, c.Request("tools/call", strings.Replace(retry, `"requestState":"`, `"requestState":"x`, 1)), codeInvalidParams)
		wantJSON(t, heard(c.Request("tools/call", retry)), "result", formAnswer)
		wantCode(t, c.Request("tools/call", retry), codeInvalidParams)
		wantEqual(t, "calls at the server", len(docs.Received("tools/call")), round+1)
	}
}

func TestARetryWithoutTheAnswerIsAskedAgain(t *testing.T) {
	r := newRig(t, modern, legacy)
	r.docs(nil)
	d := ask(t, r.connect(), elicit, formQuestion)
	d.question()
	d.key = "another"
	wantJSON(t, d.answer(formAnswer).question(), "params", formQuestion)
	wantJSON(t, heard(d.answer(formAnswer).reply()), "result", formAnswer)
}

func TestARetryIsRefusedOnceItsCallIsLost(t *testing.T) {
	r := newRig(t, modern, legacy)
	docs := r.docs(obj{"restartBackoffMs": 1})
	c := r.connect()
	for i, victim := range []func() int{func() int { return docs.Starts()[0] }, r.DaemonPID} {
		d := ask(t, c, elicit, formQuestion)
		d.question()
		r.Kill(victim())
		docs.Wait("fake/start", i+2)
		wantFailure(t, d.answer(formAnswer).reply())
		wantEqual(t, "calls at the server", len(docs.Received("tools/call")), i+1)
	}
}

func TestARetryTakesOverProgressAndCancellation(t *testing.T) {
	r := newRig(t, modern, legacy)
	docs := r.docs(nil)
	c := r.connect()
	params := harness.CallParams("docs__ask", `{"then":"never"}`)
	d := startDialogue(t, c, with(params, `"_meta":{"progressToken":"old"}`))
	d.question()
	d.params = with(params, `"_meta":{"progressToken":"new"}`)
	d.answer(formAnswer)
	docs.Wait("", 1)

	call := docs.Received("tools/call")[0]
	emit(c, "notifications/progress", `{"progressToken":`+call.Meta("progressToken").Raw+`,"progress":1}`)
	wantJSON(t, c.Next("notifications/progress"), "params.progressToken", `"new"`)
	c.Cancel(d.id)
	wantJSON(t, docs.Wait("notifications/cancelled", 1)[0].Message, "params.requestId", call.ID())
}

const twoQuestions = `{"resultType":"input_required","inputRequests":{"a":{"method":"elicitation/create","params":` + formQuestion +
	`},"b":{"method":"sampling/createMessage","params":` + sampleQuestion + `}},"requestState":"s\u0031"}`

// inputRequired is a call that the server answers in that way, round after round.
func inputRequired(result string) string {
	return harness.CallParams("docs__raw", `{"result":`+result+`}`)
}

func TestInputRequiredPassesUntouchedBetweenModernEnds(t *testing.T) {
	r := newRig(t, modern, modern)
	r.docs(nil)
	c := r.connect()
	wantContains(t, c.Request("tools/call", inputRequired(twoQuestions)).Raw, strings.Trim(twoQuestions, "{}"))
	// The server may be another mcpmux, whose state looks like this one's.
	const retry = `"inputResponses":{"a":` + formAnswer + `},"requestState":"mcpmux-s\u0031"`
	wantContains(t, c.MustRequest("tools/call", `{"name":"docs__params",`+retry+`}`).Text(), retry)
}

func TestTheGatewayRunsInputRoundsForALegacyClient(t *testing.T) {
	r := newRig(t, legacy, modern)
	docs := r.docs(nil)
	c := r.connect()
	d := startDialogue(t, c, inputRequired(twoQuestions))
	answers := map[string]string{elicit: formAnswer, sample: sampleAnswer}
	for range 2 * len(answers) {
		d.answer(answers[d.question().Method()])
	}
	calls := docs.Wait("tools/call", 3)
	for i, retry := range calls[1:3] {
		wantJSON(t, retry.Message, "params.inputResponses", `{"a":`+formAnswer+`,"b":`+sampleAnswer+`}`)
		wantJSON(t, retry.Message, "params.requestState", `"s1"`)
		wantJSON(t, retry.Message, "params.arguments", calls[0].Get("params.arguments").Raw)
		if retry.ID() == calls[i].ID() {
			t.Errorf("the retry reuses the id %s", retry.ID())
		}
	}
	c.Send(`{"jsonrpc":"2.0","id":` + d.question().ID() + `,"error":{"code":-1,"message":"The user said no"}}`)
	for m := d.next(); m.Method() != ""; m = d.next() {
		d.answer(answers[m.Method()])
	}
	wantFailure(t, d.last)
	wantContains(t, d.last.Text(), "The user said no")
}

func TestInputRoundsThatCannotEndFailTheCall(t *testing.T) {
	r := newRig(t, legacy, modern)
	r.docs(obj{"requestTimeoutMs": 1500})
	r.waitReady("docs")
	c := r.connectWith(`{}`)
	wantFailure(t, startDialogue(t, c, inputRequired(twoQuestions)).reply())
	wantFailure(t, startDialogue(t, c, inputRequired(`{"resultType":"input_required","requestState":"again"}`)).reply())
}

func TestASharedModernServerMayAskEachCallerForAnything(t *testing.T) {
	across(t, harness.Eras, only(modern), func(t *testing.T, r *rig) {
		r.docs(nil)
		c := r.connect()
		for _, q := range []struct{ method, params, answer string }{{sample, sampleQuestion, sampleAnswer}, {roots, "{}", rootsAnswer}} {
			d := ask(t, c, q.method, q.params)
			d.question()
			wantJSON(t, heard(d.answer(q.answer).reply()), "result", q.answer)
		}
	})
}

// A client may never return to a call, as when its user closes the dialog.
func TestAForgottenCallSwallowsNoLaterQuestion(t *testing.T) {
	r := newRig(t, modern, legacy)
	docs := r.docs(nil)
	c := r.connect()
	ask(t, c, elicit, formQuestion).question()
	var questions []string
	for _, id := range []string{`"a"`, `"b"`, `"c"`} {
		questions = append(questions, `{"jsonrpc":"2.0","id":`+id+`,"method":"`+elicit+`","params":`+with(formQuestion, `"x-id":`+id)+`}`)
	}
	d := startDialogue(t, c, harness.CallParams("docs__stdout", obj{"text": strings.Join(questions, "\n"), "then": "never"}))
	for range questions {
		d.question()
		d.answer(formAnswer)
	}
	docs.Wait("", len(questions))
}

func TestAQuestionMovesOnWhenTheCallThatCarriedItIsCancelled(t *testing.T) {
	r := newRig(t, modern, legacy)
	docs := r.docs(nil)
	c := r.connect()
	asker := startDialogue(t, c, harness.CallParams("docs__ask", `{"gate":"ask"}`))
	docs.Wait("tools/call", 1)
	newer := hold(c, docs, "docs__hold", `{"gate":"never"}`)
	r.Release("ask")
	wantJSON(t, c.Reply(newer), "result.resultType", `"input_required"`)
	c.Cancel(newer)
	asker.question()
	wantJSON(t, heard(asker.answer(formAnswer).reply()), "result", formAnswer)
}
