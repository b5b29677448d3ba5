package shim

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/mcpmux/mcpmux/internal/jsonrpc"
	pb "github.com/mcpmux/mcpmux/proto/mcpmux/v1"
	"github.com/mcpmux/mcpmux/shim/internal/stream"
)

const serveArgument = "serve-as-a-test"

// The test binary doubles as a server that answers each request with all that it has been sent.
func TestMain(m *testing.M) {
	if os.Args[len(os.Args)-1] != serveArgument {
		os.Exit(m.Run())
	}
	var heard []string
	_ = jsonrpc.NewReader(os.Stdin, jsonrpc.MaxMessageBytes).Each(func(line jsonrpc.Raw) {
		m, _ := jsonrpc.Parse(line)
		if heard = append(heard, m.Method+m.Params.Get("is").Text()+m.Params.Get("uri").Text()); m.IsRequest() && m.Method != listen {
			fmt.Printf(`{"jsonrpc":"2.0","id":%s,"result":{"heard":%q}}`+"\n", m.ID, strings.Join(heard, " "))
		}
	}, nil)
	os.Exit(7)
}

var testServer = &stream.Wrapped{Command: os.Args[0], Args: []string{serveArgument}}

func TestConnectGivesUpSoonAndSaysWhy(t *testing.T) {
	for cause, c := range map[string]struct {
		prepare func(*rig)
		within  time.Duration
	}{
		"no such program": {func(r *rig) { r.down.Store(new(errors.New("no such program"))) }, 0},
		"100% privée":     {func(r *rig) { r.refusal.Store(new(status.Error(codes.FailedPrecondition, "100% privée"))) }, 0},
		"ending":          {func(r *rig) { r.refusal.Store(new(status.Error(codes.Unavailable, "ending"))) }, connectTime},
		"did not answer":  {func(r *rig) { r.mayStart = nil }, connectTime},
	} {
		synctest.Test(t, func(t *testing.T) {
			r, began := newRig(t, testServer), time.Now()
			c.prepare(r)
			if err := r.relay.Connect(); err == nil || !strings.Contains(err.Error(), cause) || time.Since(began) > c.within {
				t.Errorf("%s: got %v after %v", cause, err, time.Since(began))
			}
		})
	}
}

func TestAServerThatCannotStartEndsTheShimAsItWouldHaveEnded(t *testing.T) {
	inBubble(t, func(t *testing.T, r *rig, s *session) {
		s.send(&pb.AttachResponse{Messages: []byte(result(1) + "\n"), Stderr: []byte("no token\n"), ExitStatus: new(int32(3))})
		r.reads(result(1))
		if err := <-r.ended; !errors.Is(err, ExitError(3)) || r.stderr.String() != "no token\n" {
			t.Errorf("ended with %v and said %q", err, r.stderr.String())
		}
	})
}

func TestASessionThatLosesItsDaemonGoesOnWithTheCommandItself(t *testing.T) {
	r := newRig(t, testServer)
	if err := r.relay.Connect(); err != nil {
		t.Fatal(err)
	}
	r.run()
	s := <-r.sessions
	for id, line := range []string{
		request(0, initialize, "{}"), notification(initialized, "{}"),
		request(2, "logging/setLevel", `{"is":":old"}`), request(3, "logging/setLevel", `{"is":":new"}`),
		request(4, "resources/subscribe", `{"uri":":kept"}`), request(5, "resources/subscribe", `{"uri":":gone"}`),
		request(6, "resources/unsubscribe", `{"uri":":gone"}`),
		request(7, listen, `{"is":":kept"}`), request(8, listen, `{"is":":gone"}`), notification(cancelled, `{"requestId":8}`),
	} {
		r.write(line)
		s.gets(line)
		s.send(&pb.AttachResponse{SettledIds: [][]byte{fmt.Append(nil, id)}})
	}
	waiting := request(10, "resources/subscribe", `{"uri":":waiting"}`)
	r.write(waiting)
	s.gets(waiting)
	r.down.Store(new(errors.New("no such program")))
	s.end(pb.Farewell_FAREWELL_STOP)

	const replayed = "initialize notifications/initialized logging/setLevel:new resources/subscribe:kept subscriptions/listen:kept resources/subscribe:waiting"
	r.reads(`"id":10,`, `"`+replayed+`"`)
	r.write(call(11))
	_ = r.stdin.Close()
	r.reads(`"id":11,`, `"`+replayed+` tools/call"`)
	if err := <-r.ended; !errors.Is(err, ExitError(7)) || !strings.Contains(r.stderr.String(), "directly: no such program") {
		t.Errorf("ended with %v and said %q", err, r.stderr.String())
	}
}
