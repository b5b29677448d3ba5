package shim

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"google.golang.org/grpc"
	"google.golang.org/grpc/test/bufconn"

	"github.com/mcpmux/mcpmux/internal/ipc"
	"github.com/mcpmux/mcpmux/internal/ipc/rpc"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
	pb "github.com/mcpmux/mcpmux/proto/mcpmux/v1"
	"github.com/mcpmux/mcpmux/shim/internal/stream"
)

// rig is a relay between a client and a daemon, both played by the test. The daemon's gRPC is the real one.
type rig struct {
	pb.UnimplementedSessionServiceServer
	t     *testing.T
	relay *Relay

	// down is what starting a daemon fails with, and refusal what a daemon answers a hello with.
	down, refusal atomic.Pointer[error]
	// A start waits for mayStart. Without running, a daemon is not found unless it is started.
	mayStart chan struct{}
	running  atomic.Bool
	starts   atomic.Int32
	sessions chan *session
	// awake is waited for after each read from the daemon, as if the shim were suspended.
	awake sync.WaitGroup

	stdin  *io.PipeWriter
	stdout *bufio.Reader
	stderr lockedBuffer
	unread chan struct{}
	ended  chan error
}

type session struct {
	t *testing.T
	pb.SessionService_AttachServer
	hello *pb.Hello
	crash chan struct{}
}

func newRig(t *testing.T, wrapped *stream.Wrapped) *rig {
	r := &rig{t: t, mayStart: make(chan struct{}), sessions: make(chan *session, 16), unread: make(chan struct{}), ended: make(chan error, 1)}
	close(r.mayStart)
	listener, server := bufconn.Listen(256<<10), grpc.NewServer(rpc.ServerOptions()...)
	pb.RegisterSessionServiceServer(server, r)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	r.relay = New(Options{
		Hello: &stream.Hello{Wrapped: wrapped}, Stderr: &r.stderr,
		Dial: func(ctx context.Context) (net.Conn, error) {
			if !r.running.Load() {
				return nil, ipc.ErrDown
			}
			return listener.DialContext(ctx)
		},
		Start: func(ctx context.Context) (net.Conn, error) {
			r.starts.Add(1)
			select {
			case <-r.mayStart:
			case <-ctx.Done():
				return nil, context.Cause(ctx)
			}
			if err := r.down.Load(); err != nil {
				return nil, *err
			}
			conn, err := listener.DialContext(ctx)
			return sleepyConn{conn, &r.awake}, err
		},
	})
	return r
}

type sleepyConn struct {
	net.Conn
	awake *sync.WaitGroup
}

func (c sleepyConn) Read(b []byte) (int, error) {
	defer c.awake.Wait()
	return c.Conn.Read(b)
}

func (r *rig) Attach(server pb.SessionService_AttachServer) error {
	first, err := server.Recv()
	if err != nil {
		return err
	}
	if refusal := r.refusal.Load(); refusal != nil {
		return *refusal
	}
	s := &session{r.t, server, first.GetHello(), make(chan struct{})}
	s.send(&pb.AttachResponse{SessionId: "s", Wrapped: s.hello.GetWrapped() != nil})
	r.sessions <- s
	select {
	case <-s.crash:
	case <-server.Context().Done():
	}
	return nil
}

func (r *rig) run() *rig {
	in, stdin := io.Pipe()
	stdout, out := io.Pipe()
	r.stdin, r.stdout = stdin, bufio.NewReader(stdout)
	go func() {
		r.ended <- r.relay.Run(Stdio{In: in, Out: out, Unread: func() <-chan struct{} { return r.unread }})
		_ = out.Close()
	}()
	r.t.Cleanup(func() {
		_, _ = stdin.Close(), stdout.Close()
		close(r.unread)
	})
	return r
}

// inBubble gives a test a session, and a clock that moves only when all is still.
func inBubble(t *testing.T, test func(*testing.T, *rig, *session)) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, nil).run()
		s := <-r.sessions
		synctest.Wait()
		test(t, r, s)
	})
}

func (r *rig) write(lines ...string) {
	for _, line := range lines {
		if _, err := io.WriteString(r.stdin, line+"\n"); err != nil {
			r.t.Error(err)
		}
	}
}

// reads checks the next line that the client gets.
func (r *rig) reads(parts ...string) {
	r.t.Helper()
	line, err := r.stdout.ReadString('\n')
	for _, part := range parts {
		if !strings.Contains(line, part) {
			r.t.Fatalf("the client read %.300q (%v), which lacks %q", line, err, part)
		}
	}
}

func (s *session) send(response *pb.AttachResponse) {
	if err := s.Send(response); err != nil {
		s.t.Error(err)
	}
}

func (s *session) next() *pb.AttachRequest {
	s.t.Helper()
	request, err := s.Recv()
	if err != nil {
		s.t.Fatal(err)
	}
	return request
}

// gets checks the next lines that the daemon gets.
func (s *session) gets(lines ...string) {
	s.t.Helper()
	for _, want := range lines {
		if got := s.next(); string(got.GetMessage()) != want {
			s.t.Fatalf("the daemon got %.200q, want %.200q", got.GetMessage(), want)
		}
	}
}

func (s *session) reply(id any) {
	s.send(&pb.AttachResponse{Messages: []byte(result(id) + "\n"), SettledIds: [][]byte{fmt.Append(nil, id)}})
}

func (s *session) end(why pb.Farewell) { s.send(&pb.AttachResponse{Farewell: why}) }

func request(id any, method, params string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%v,"method":%q,"params":%s}`, id, method, params)
}

func notification(method, params string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","method":%q,"params":%s}`, method, params)
}

func call(id any) string { return request(id, "tools/call", "{}") }

func largeCall(id any, size int) string {
	return request(id, "tools/call", `{"text":`+string(jsonrpc.String(strings.Repeat("x", size)))+"}")
}

func result(id any) string { return fmt.Sprintf(`{"jsonrpc":"2.0","id":%v,"result":{}}`, id) }

type lockedBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}
