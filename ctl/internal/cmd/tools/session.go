package tools

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"sync"
	"sync/atomic"

	"github.com/mcpmux/mcpmux/ctl/internal/control"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
	"github.com/mcpmux/mcpmux/internal/version"
	pb "github.com/mcpmux/mcpmux/proto/mcpmux/v1"
)

// Session is mcpctl as an MCP client of one target, with one request at a time.
type Session struct {
	daemon *control.Client
	target target
	// send takes one line without its end. sending lets a Listener answer from any goroutine.
	send    func([]byte) error
	sending sync.Mutex
	// lastID starts at random in a kept session, which other commands may use too.
	lastID  int64
	waiting atomic.Pointer[waiter]
	// life ends with the connection, and its cause says why.
	life context.Context
	end  context.CancelCauseFunc
}

// waiter is the request in progress.
type waiter struct {
	id       jsonrpc.Raw
	listen   Listener
	response chan jsonrpc.Message
	gone     <-chan struct{}
}

// Listener gets each notification and each elicitation, and must not block. It may answer an elicitation later; if that fails, so does the call.
type Listener func(m jsonrpc.Message, answer func(result jsonrpc.Object))

func (s *Session) attach(ctx context.Context, hello *pb.Hello, canBeAsked bool) error {
	stream, err := pb.NewSessionServiceClient(s.daemon.Conn).Attach(s.life)
	if err != nil {
		return control.Explain(err)
	}
	send := func(request *pb.AttachRequest) error {
		// The cause of a broken stream is told by the next Recv.
		if err := stream.Send(request); !errors.Is(err, io.EOF) {
			return control.Explain(err)
		}
		return nil
	}
	s.send = func(line []byte) error { return send(&pb.AttachRequest{Message: line}) }
	receive := func() ([]byte, error) {
		switch response, err := stream.Recv(); {
		case errors.Is(err, io.EOF):
			return nil, errors.New("mcpmuxd ended the session before it answered; see mcpctl logs")
		case response.GetFarewell() != pb.Farewell_FAREWELL_UNSPECIFIED:
			return response.Messages, errors.New("mcpmuxd stopped before it ran the call; try again")
		default:
			return response.GetMessages(), control.Explain(err)
		}
	}
	hello.Pid, hello.Version = int32(os.Getpid()), version.Version
	if err := send(&pb.AttachRequest{Hello: hello}); err != nil {
		return err
	}
	defer context.AfterFunc(ctx, s.Close)()
	if _, err := receive(); err != nil {
		return err
	}
	go s.read(receive)
	opening := handshake("mcpctl", jsonrpc.EmptyObject)
	if canBeAsked {
		opening = handshake(control.PageClient, `{"elicitation":{"form":{},"url":{}}}`)
	}
	if _, err := s.request(ctx, opening[0].Method, opening[0].Params, nil); err != nil {
		return fmt.Errorf("opening a session: %w", err)
	}
	return s.write(opening[1])
}

func handshake(name string, capabilities jsonrpc.Raw) []jsonrpc.Message {
	client := jsonrpc.Object{}.With("name", jsonrpc.String(name)).With("version", jsonrpc.String(version.Version))
	return []jsonrpc.Message{
		{ID: "0", Method: "initialize", Params: jsonrpc.Object{}.With("protocolVersion", `"2025-11-25"`).With("capabilities", capabilities).With("clientInfo", client.Raw())},
		{Method: "notifications/initialized"},
	}
}

// join uses a kept session.
func (s *Session) join(conn net.Conn) {
	context.AfterFunc(s.life, func() { _ = conn.Close() })
	s.lastID, s.send = rand.Int64N(1<<52), func(line []byte) error {
		_, err := conn.Write(append(line, '\n'))
		return err
	}
	lines := bufio.NewReader(conn)
	go s.read(func() ([]byte, error) {
		if line, err := lines.ReadBytes('\n'); err == nil {
			return line, nil
		}
		return nil, errors.New("the session ended before it answered; see mcpctl logs")
	})
}

// Close ends the session, and its request.
func (s *Session) Close() {
	s.end(nil)
	s.daemon.Close()
}

// Ended reports whether the session can take no more calls.
func (s *Session) Ended() bool { return s.life.Err() != nil }

func (s *Session) write(m jsonrpc.Message) error {
	s.sending.Lock()
	defer s.sending.Unlock()
	return s.send(bytes.TrimSuffix(m.AppendLine(nil), []byte("\n")))
}

// read hands on the whole lines that receive gives, until that fails.
func (s *Session) read(receive func() ([]byte, error)) {
	for !s.Ended() {
		lines, ended := receive()
		for line := range bytes.Lines(lines) {
			m, fault := jsonrpc.Parse(jsonrpc.Own(line))
			switch w := cmp.Or(s.waiting.Load(), &waiter{}); {
			case fault != nil:
				ended = fault
			case w.listen != nil && (m.Method == "elicitation/create" || !m.IsRequest() && !m.IsResponse()):
				w.listen(m, func(result jsonrpc.Object) { _ = s.write(jsonrpc.Message{ID: m.ID, Result: result}) })
			case m.IsRequest():
				ended = cmp.Or(ended, s.write(answer(m)))
			case m.IsResponse() && m.ID == w.id && w.id != "":
				select {
				case w.response <- m:
				case <-w.gone:
				}
			}
		}
		if ended != nil {
			s.end(ended)
		}
	}
}

// request returns the result, or the error response as a *jsonrpc.Error. The end of ctx cancels it, and leaves the session open.
func (s *Session) request(ctx context.Context, method string, params jsonrpc.Object, listen Listener) (result jsonrpc.Object, err error) {
	ctx, leave := context.WithCancel(ctx)
	defer leave()
	s.lastID++
	w := &waiter{jsonrpc.Int(s.lastID), listen, make(chan jsonrpc.Message), ctx.Done()}
	s.waiting.Store(w)
	defer s.waiting.Store(nil)
	if err := s.write(jsonrpc.Message{ID: w.id, Method: method, Params: params}); err != nil {
		return result, err
	}
	select {
	case m := <-w.response:
		if code, _ := m.Error.Get("code").Int(); m.Error != "" {
			return result, &jsonrpc.Error{Code: code, Message: m.Error.Get("message").Text(), Data: m.Error.Get("data")}
		}
		return m.Result, nil
	case <-s.life.Done():
		return result, context.Cause(s.life)
	case <-ctx.Done():
		_ = s.write(jsonrpc.Message{Method: "notifications/cancelled", Params: jsonrpc.Object{}.With("requestId", w.id)})
		return result, ctx.Err()
	}
}

func answer(request jsonrpc.Message) jsonrpc.Message {
	if request.Method == "ping" {
		return jsonrpc.Message{ID: request.ID}
	}
	return jsonrpc.Errorf(jsonrpc.CodeMethodNotFound, "mcpctl cannot answer %s", request.Method).Response(request.ID)
}

// inputSchema is empty if the tools cannot be listed. The call then says why.
func (s *Session) inputSchema(ctx context.Context, name string) jsonrpc.Raw {
	listed, _ := s.request(ctx, "tools/list", jsonrpc.EmptyObject.Object(), nil)
	for _, tool := range listed.Get("tools").Elements() {
		if tool.Get("name").Text() == name {
			return tool.Get("inputSchema")
		}
	}
	return ""
}
