package shim

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/mcpmux/mcpmux/proto/mcpmux/v1"
)

func TestAReplyIsWaitedForHoweverLongAfterStdinEnds(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig, s *session) {
		r.write(call(1))
		_ = r.stdin.Close()
		if s.gets(call(1)); !s.next().GetInputEnded() {
			t.Fatal("the daemon was not told of the end of input")
		}
		time.Sleep(24 * time.Hour)
		s.end(pb.Farewell_FAREWELL_STOP)
		s = <-r.sessions
		if s.gets(call(1)); !s.next().GetInputEnded() {
			t.Fatal("the next daemon was not told")
		}
		s.reply(1)
		r.reads(result(1))
		if err := <-r.ended; err != nil {
			t.Error(err)
		}
	})
}

func TestTheWaitEndsOnceNobodyCanRead(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig, s *session) {
		r.write(call(1))
		_ = r.stdin.Close()
		r.unread <- struct{}{}
		if err := <-r.ended; err != nil {
			t.Error(err)
		}
		<-s.Context().Done()
	})
}

func TestACrashFailsWhatMayHaveRunAndRepeatsWhatIsHarmless(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig, s *session) {
		lines := []string{request(0, initialize, "{}"), call(1), "[" + call(2) + "," + call(`"2"`) + "]", request(3, "tools/list", "{}")}
		r.write(lines...)
		s.gets(lines...)
		s.send(&pb.AttachResponse{ResumeState: []byte("state")})
		close(s.crash)
		r.reads(`"id":1,`, "not repeated")
		r.reads(`[{"jsonrpc":"2.0","id":2,`, `"id":"2",`, "not repeated")
		if s = <-r.sessions; string(s.hello.GetResumeState()) != "state" {
			t.Errorf("the next hello is %v", s.hello)
		}
		s.gets(lines[0], lines[3])
	})
}

func TestACallThatDidNotLeaveWholeSurvivesACrash(t *testing.T) {
	inBubble(t, func(_ *testing.T, r *rig, s *session) {
		beyondTheWindow := largeCall(1, 5<<20)
		r.write(beyondTheWindow)
		synctest.Wait()
		close(s.crash)
		(<-r.sessions).gets(beyondTheWindow)
	})
}

func TestARestartGetsWhatIsUnsettledInOrder(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig, s *session) {
		r.write(call(1), "["+call(2)+","+call(3)+"]", call(4), call(`"\u0061"`), request(4, "again", "{}"), call(5),
			notification(cancelled, `{"requestId":5}`))
		synctest.Wait()
		s.send(&pb.AttachResponse{SettledIds: [][]byte{[]byte("2"), []byte("4"), []byte(`"a"`)}, Farewell: pb.Farewell_FAREWELL_RESTART})
		synctest.Wait()
		r.write(notification("news", "{}"), call(6))
		time.Sleep(successorTime / 2)
		r.running.Store(true)
		(<-r.sessions).gets(call(1), "["+call(3)+"]", request(4, "again", "{}"), notification("news", "{}"), call(6))
		if r.starts.Load() != 1 {
			t.Error("the shim did not leave the start to the restart")
		}
	})
}

func TestAfterAStopOnlyARequestOtherThanAPingStartsADaemon(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig, s *session) {
		s.end(pb.Farewell_FAREWELL_STOP)
		synctest.Wait()
		r.write(notification("news", "{}"), request(1, ping, "{}"))
		r.reads(result(1))
		if time.Sleep(time.Hour); r.starts.Load() != 1 {
			t.Fatal("a daemon was started")
		}
		r.write(call(2))
		(<-r.sessions).gets(notification("news", "{}"), call(2))
	})
}

func TestARequestThatCrashesEachDaemonFailsInTheEnd(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig, s *session) {
		list := request(1, "tools/list", "{}")
		r.write(list)
		for n := range maxShortLives {
			if n > 0 {
				s = <-r.sessions
			}
			s.gets(list)
			close(s.crash)
		}
		r.reads(`"id":1,"error"`)
		if time.Sleep(time.Hour); r.starts.Load() != maxShortLives {
			t.Errorf("%d starts", r.starts.Load())
		}
	})
}

func TestADaemonThatIsEndingIsWaitedOutAndOneThatCannotStartIsNamed(t *testing.T) {
	inBubble(t, func(_ *testing.T, r *rig, s *session) {
		r.refusal.Store(new(status.Error(codes.Unavailable, "ending")))
		close(s.crash)
		synctest.Wait()
		r.write(call(1))
		time.Sleep(attachTime / 2)
		r.refusal.Store(nil)
		s = <-r.sessions
		s.gets(call(1))
		r.down.Store(new(errors.New("no such program")))
		s.end(pb.Farewell_FAREWELL_STOP)
		r.reads(`"id":1,`, "no such program", "mcpctl doctor")
	})
}

func TestAClientThatDoesNotReadCanSendButIsNotConfirmed(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig, s *session) {
		s.send(&pb.AttachResponse{Messages: []byte(result(0) + "\n"), Confirm: true})
		synctest.Wait()
		for id := range 3 {
			go r.write(largeCall(id, 3<<20))
			s.gets(largeCall(id, 3<<20))
		}
		r.reads(result(0))
		if !s.hello.GetConfirms() || !s.next().GetConfirmed() {
			t.Error("no confirmation")
		}
		large := result(`"` + strings.Repeat("y", 3<<20) + `"`)
		go s.send(&pb.AttachResponse{Messages: []byte(large + "\n")})
		r.reads(large)
	})
}

func TestASuspendedClientKeepsItsSession(t *testing.T) {
	inBubble(t, func(_ *testing.T, r *rig, s *session) {
		r.awake.Go(func() { time.Sleep(72 * time.Hour) })
		r.awake.Wait()
		r.write(call(1))
		s.gets(call(1))
	})
}

func TestABrokenAnswerEndsTheServersWait(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig, s *session) {
		r.write(`{"jsonrpc":"2.0","id":"q","result":{"n":NaN}}`)
		r.reads(`"id":null`, "-32700")
		if got := string(s.next().GetMessage()); !strings.Contains(got, `"id":"q","error"`) {
			t.Errorf("the daemon got %s", got)
		}
	})
}

// fill leaves room for less than a MiB.
func (r *rig) fill() {
	r.relay.pending.mu.Lock()
	defer r.relay.pending.mu.Unlock()
	r.relay.pending.bytes += maxPendingBytes - 1<<20
}

func TestWithoutADaemonCallsPastTheLimitAreRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, nil)
		r.mayStart = make(chan struct{})
		r.run().fill()
		r.write(largeCall(1, 600<<10), largeCall(2, 600<<10))
		r.reads(`"id":2,`, "has not run", "128 MiB")
		r.write(call(3))
		synctest.Wait()
		close(r.mayStart)
		(<-r.sessions).gets(largeCall(1, 600<<10), call(3))
	})
}

func TestWithADaemonCallsPastTheLimitAreSentButNotKept(t *testing.T) {
	inBubble(t, func(_ *testing.T, r *rig, s *session) {
		r.fill()
		lines := []string{largeCall(1, 600<<10), largeCall(2, 600<<10), largeCall(3, 600<<10), call(4)}
		r.write(lines...)
		s.gets(lines...)
		s.reply(2)
		r.reads(result(2))
		s.end(pb.Farewell_FAREWELL_STOP)
		r.reads(`"id":3,`, "before the call ran", "128 MiB")
		(<-r.sessions).gets(lines[0], lines[3])
	})
}
