package protocol

import (
	"strconv"
	"testing"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

const (
	elicit = "elicitation/create"
	sample = "sampling/createMessage"
	roots  = "roots/list"

	formQuestion   = `{"message":"Private question?","requestedSchema":{"type":"object","properties":{"who":{"type":"string"}}},"x-more":1}`
	formAnswer     = `{"action":"accept","content":{"who":"me"},"x-more":2}`
	sampleQuestion = `{"messages":[{"role":"user","content":{"type":"text","text":"Private question?"}}],"maxTokens":10}`
	sampleAnswer   = `{"role":"assistant","content":{"type":"text","text":"Yes."},"model":"m"}`
	rootsAnswer    = `{"roots":[{"uri":"file:///clients/own","name":"own"}]}`
	signIn         = `{"mode":"url","message":"Sign in","url":"https://example.com/in?a=b"}`
)

func TestEachKindOfQuestionIsAskedAndAnswered(t *testing.T) {
	pairings(t, func(t *testing.T, r *rig) {
		r.docs(perSession)
		c := r.connect()
		for _, q := range []struct{ method, params, answer string }{
			{elicit, formQuestion, formAnswer},
			{elicit, formQuestion, `{"action":"decline"}`},
			{sample, sampleQuestion, sampleAnswer},
			{roots, `{"x-more":1}`, rootsAnswer},
		} {
			d := ask(t, c, q.method, q.params)
			question := d.question()
			wantEqual(t, "the method", question.Method(), q.method)
			wantJSON(t, question, "params", q.params)
			reply := d.answer(q.answer).reply()
			wantJSON(t, heard(reply), "result", q.answer)
			if r.server == modern {
				wantJSON(t, message{Raw: reply.Text()}, "requestState", `"fake-state"`)
			}
		}
	})
}

func TestURLElicitationHasAnIDOnlyForLegacyClients(t *testing.T) {
	pairings(t, func(t *testing.T, r *rig) {
		r.docs(nil)
		c, bystander := r.connect(), r.connect()
		params := signIn
		if r.server == legacy {
			params = with(signIn, `"elicitationId":"private-id"`)
		}
		d := ask(t, c, elicit, params)
		question := d.question()
		wantJSON(t, question, "params.{mode,message,url}", signIn)
		id := question.Get("params.elicitationId")
		wantEqual(t, "there is an elicitationId", id.Str != "", r.client == legacy)
		wantJSON(t, heard(d.answer(`{"action":"accept"}`).reply()), "result", `{"action":"accept"}`)
		if r.server == modern {
			return
		}

		// The user finishes later, while only another session has a call there.
		emit(bystander, "notifications/elicitation/complete", `{"elicitationId":"private-id"}`)
		settle(c)
		emit(bystander, "notifications/elicitation/complete", `{"elicitationId":"of-a-session-that-left"}`)
		wantNever(t, bystander, "elicitation/complete")
		if r.client == modern {
			wantNever(t, c, "elicitation/complete")
		} else {
			wantEqual(t, "completions", values(c.Received("notifications/elicitation/complete"), "params.elicitationId"), []string{id.Str})
		}
	})
}

func TestTheURLRequiredErrorSuitsTheClientsEra(t *testing.T) {
	across(t, harness.Eras, only(legacy), func(t *testing.T, r *rig) {
		r.docs(nil)
		fault := `{"code":-32042,"message":"Sign in first","data":{"elicitations":[` + with(signIn, `"elicitationId":"e1"`) + `]}}`
		d := startDialogue(t, r.connect(), harness.CallParams("docs__raw", `{"error":`+fault+`}`))
		if r.client == legacy {
			wantJSON(t, d.reply(), "error", fault)
			return
		}
		wantJSON(t, d.question(), "params", signIn)
		wantFailure(t, d.answer(`{"action":"decline"}`).reply())
		wantNever(t, d.c, "-32042")
	})
}

func TestAQuestionIsNotPutToAClientThatCannotAnswerIt(t *testing.T) {
	across(t, harness.Eras, only(legacy), func(t *testing.T, r *rig) {
		r.docs(nil)
		wantFailure(t, heard(ask(t, r.connectWith(`{}`), elicit, formQuestion).reply()))
		formOnly := r.connectWith(`{"elicitation":{}}`)
		wantFailure(t, heard(ask(t, formOnly, elicit, with(signIn, `"elicitationId":"e1"`)).reply()))
		d := ask(t, formOnly, elicit, formQuestion)
		d.question()
		wantJSON(t, heard(d.answer(formAnswer).reply()), "result", formAnswer)
	})
}

func TestAQuestionWithTwoPossibleOwnersIsRefused(t *testing.T) {
	across(t, harness.Eras, only(legacy), func(t *testing.T, r *rig) {
		docs := r.docs(nil)
		asker, other := r.connect(), r.connect()
		wantRefusal := func() {
			t.Helper()
			refusal := heard(ask(t, asker, elicit, formQuestion).reply())
			wantFailure(t, refusal)
			wantContains(t, refusal.Text(), "per-session")
		}
		held := hold(other, docs, "docs__hold", `{"gate":"never"}`)
		wantRefusal()

		// The server may still be at work on a call that was cancelled or abandoned.
		other.Cancel(held)
		docs.Wait("notifications/cancelled", 1)
		wantRefusal()
		other.Kill()
		wantRefusal()
		wantNever(t, asker, "Private question")
		wantNever(t, other, "Private question")
	})
}

func TestAQuestionOutlivesAnotherCallOfItsSession(t *testing.T) {
	across(t, harness.Eras, only(legacy), func(t *testing.T, r *rig) {
		docs := r.docs(nil)
		c, idle := r.connect(), r.connect()
		// The server does not say which call asks, so a modern client may get the question on any.
		var dialogues []*dialogue
		for i, params := range []string{
			harness.CallParams("docs__hold", `{"gate":"end"}`), harness.CallParams("docs__ask", `{"gate":"ask"}`), harness.CallParams("docs__hold", `{"gate":"end"}`),
		} {
			dialogues = append(dialogues, startDialogue(t, c, params))
			docs.Wait("tools/call", i+1)
		}
		r.Release("ask")
		var asking *dialogue
		harness.Eventually(t, "the question", func() bool {
			for _, d := range dialogues {
				if len(c.Replies(d.id))+len(c.Received(elicit)) > 0 {
					asking = d
				}
			}
			return asking != nil
		})
		asking.question()

		// The other calls end while the user is thinking.
		r.Release("end")
		r.WaitStatus("one call in flight", func(s harness.Status) bool { return s.Server("docs").GetCallsInFlight() <= 1 })
		asking.answer(formAnswer)
		wantJSON(t, heard(dialogues[1].reply()), "result", formAnswer)
		wantEqual(t, "the other calls", dialogues[0].reply().Text()+dialogues[2].reply().Text(), "releasedreleased")
		wantNever(t, idle, "Private question")
	})
}

func TestAModernServerAsksTwoSessionsAtOnce(t *testing.T) {
	across(t, harness.Eras, only(modern), func(t *testing.T, r *rig) {
		r.docs(nil)
		var dialogues []*dialogue
		for i := range 2 {
			dialogues = append(dialogues, ask(t, r.connect(), elicit, with(formQuestion, `"x-for":`+strconv.Itoa(i))))
			wantJSON(t, dialogues[i].question(), "params.x-for", strconv.Itoa(i))
		}
		for i, d := range dialogues {
			answer := with(formAnswer, `"x-from":`+strconv.Itoa(i))
			wantJSON(t, heard(d.answer(answer).reply()), "result", answer)
		}
	})
}

func TestOnlyTheAskedSessionCanAnswer(t *testing.T) {
	across(t, harness.Eras, only(legacy), func(t *testing.T, r *rig) {
		docs := r.docs(nil)
		c, other := r.connect(), r.connect()
		d := ask(t, c, elicit, formQuestion)
		d.question()
		if r.client == modern {
			wantCode(t, other.Request("tools/call", d.retry(`{"action":"decline"}`)), codeInvalidParams)
		} else {
			other.Answer(d.last, `{"action":"decline"}`)
			other.MustRequest("ping", nil)
		}
		wantJSON(t, heard(d.answer(formAnswer).reply()), "result", formAnswer)
		wantEqual(t, "calls at the server", len(docs.Received("tools/call")), 1)
	})
}

func TestTheClockPausesWhileTheUserIsAsked(t *testing.T) {
	across(t, harness.Eras, only(legacy), func(t *testing.T, r *rig) {
		r.docs(obj{"requestTimeoutMs": 1500})
		r.Daemon()
		r.WaitState("docs", "ready")
		c := r.connect()
		d := ask(t, c, elicit, formQuestion)
		d.question()
		// A later call of another session outlasts the timeout, and so the first has too.
		wantFailure(t, r.connect().Call("docs__hold", `{"gate":"never"}`))
		wantJSON(t, heard(d.answer(formAnswer).reply()), "result", formAnswer)
	})
}

func TestAQuestionEndsWithItsCall(t *testing.T) {
	across(t, only(legacy), harness.Eras, func(t *testing.T, r *rig) {
		r.docs(nil)
		c := r.connect()
		d := ask(t, c, elicit, formQuestion)
		question := d.question()
		c.Cancel(d.id)
		wantJSON(t, c.Next("notifications/cancelled"), "params.requestId", question.ID())
	})
}

func TestALegacyServerHearsWhyThereIsNoAnswer(t *testing.T) {
	r := newRig(t, legacy, legacy)
	docs := r.docs(nil)
	c := r.connect()
	const fault = `{"code":-1,"message":"The user said no","data":{"n":9007199254740993}}`
	d := ask(t, c, elicit, formQuestion)
	c.Send(`{"jsonrpc":"2.0","id":` + d.question().ID() + `,"error":` + fault + `}`)
	wantContains(t, d.reply().Text(), fault)

	ask(t, c, elicit, formQuestion).question()
	c.Kill()
	harness.Eventually(t, "the end of the question or its call", func() bool {
		return len(docs.Received(""))+len(docs.Received("notifications/cancelled")) > 1
	})
}

func TestALegacyInstanceIsOfferedWhatItsModeAllows(t *testing.T) {
	across(t, harness.Eras, only(legacy), func(t *testing.T, r *rig) {
		r.Servers(obj{
			"docs":    r.fake("docs").Entry(),
			"project": r.fake("project").Entry(obj{"mode": "per-project"}),
			"own":     r.fake("own").Entry(perSession),
		})
		project := r.Project("my project")
		c := r.Connect(harness.Options{Version: r.client, Capabilities: allCapabilities, Dir: r.Mkdir("my project/sub")})
		offered := func(server string) message { return message{Raw: string(c.Whoami(server).Initialize)} }
		wantJSON(t, offered("docs"), "capabilities.{elicitation,sampling,roots}", `{"elicitation":{"form":{},"url":{}}}`)
		wantJSON(t, offered("project"), "capabilities.sampling", "")
		wantEqual(t, "per-project is offered roots", offered("project").Get("capabilities.roots").Exists(), true)
		wantJSON(t, offered("own"), "capabilities", allCapabilities)

		wantFailure(t, heard(ask(t, c, sample, sampleQuestion).reply()))
		wantJSON(t, heard(ask(t, c, roots, "{}").reply()), "result.roots.0", "")
		d := startDialogue(t, c, harness.CallParams("project__ask", `{"method":"roots/list","params":{}}`))
		wantJSON(t, heard(d.reply()), "result.roots.#.uri", harness.JSON([]string{"file://" + project[:len(project)-len("my project")] + "my%20project"}))
	})
}

func TestAChangeOfRootsReachesOnlyTheSessionsOwnInstance(t *testing.T) {
	r := newRig(t, legacy, legacy)
	docs, own := r.fake("docs"), r.fake("own")
	r.Servers(obj{"docs": docs.Entry(), "own": own.Entry(perSession)})
	c, other := r.connect(), r.connect()
	pid := c.Whoami("own").PID
	other.Whoami("own")
	settle(c)
	c.Notify("notifications/roots/list_changed", nil)
	own.Wait("notifications/roots/list_changed", 1)
	settle(c)
	other.Whoami("own")
	notices := own.Received("notifications/roots/list_changed")
	wantEqual(t, "who was told", []int{len(notices), notices[0].PID}, []int{1, pid})
	wantEqual(t, "notices at the shared instance", len(docs.Received("notifications/roots/list_changed")), 0)
}

func TestAQuestionIsWithdrawnWhenItsServerDies(t *testing.T) {
	across(t, only(legacy), harness.Eras, func(t *testing.T, r *rig) {
		docs := r.docs(obj{"restartBackoffMs": 1})
		c := r.connect()
		d := ask(t, c, elicit, formQuestion)
		question := d.question()
		r.Kill(docs.Starts()[0])
		docs.Wait("fake/start", 2)
		wantJSON(t, c.Next("notifications/cancelled"), "params.requestId", question.ID())
		c.Answer(question, formAnswer)
		wantFailure(t, d.reply())
		settle(c)
		wantEqual(t, "answers at the new process", len(docs.Received("")), 0)
	})
}

func TestAQuestionCanBeAnsweredWhileTheDaemonRestarts(t *testing.T) {
	pairings(t, func(t *testing.T, r *rig) {
		r.docs(nil)
		c := r.connect()
		d := ask(t, c, elicit, formQuestion)
		d.question()
		daemon := r.DaemonPID()
		restart := r.Start(r.Command("mcpctl", "restart"))
		// Between modern ends no call runs meanwhile, so the restart may be over at once.
		r.WaitStatus("the restart", func(s harness.Status) bool {
			return s.GetDaemon().GetStopping() || int(s.GetDaemon().GetPid()) != daemon
		})
		wantJSON(t, heard(d.answer(formAnswer).reply()), "result", formAnswer)
		wantEqual(t, "the status of mcpctl restart", restart.Wait(), 0)
	})
}
