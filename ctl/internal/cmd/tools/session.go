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
	"time"

	"github.com/mcpmux/mcpmux/ctl/internal/control"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
	"github.com/mcpmux/mcpmux/internal/version"
	pb "github.com/mcpmux/mcpmux/proto/mcpmux/v1"
)

// session is mcpctl as an MCP client, with one request at a time. It ends with its connection.
type session struct {
	// send takes one line without its end, and receive gives whole lines.
	send    func([]byte) error
	receive func() ([]byte, error)
	// lastID starts at random in a kept session, which other commands may use too.
	lastID int64
	listen Listener
	// sending lets a Listener answer from any goroutine.
	sending sync.Mutex
}

// Listener gets each notification and each elicitation, and must not block. It may answer an elicitation later.
type Listener func(m jsonrpc.Message, answer func(result jsonrpc.Object) error)

func attach(ctx context.Context, daemon *control.Client, hello *pb.Hello, listen Listener) (*session, error) {
	stream, err := pb.NewSessionServiceClient(daemon.Conn).Attach(ctx)
	if err != nil {
		return nil, control.Explain(err)
	}
	send := func(request *pb.AttachRequest) error {
		// The cause of a broken stream is told by the next Recv.
		if err := stream.Send(request); !errors.Is(err, io.EOF) {
			return control.Explain(err)
		}
		return nil
	}
	s := &session{listen: listen, send: func(line []byte) error { return send(&pb.AttachRequest{Message: line}) }}
	s.receive = func() ([]byte, error) {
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
		return nil, err
	}
	if _, err := s.receive(); err != nil {
		return nil, err
	}
	capabilities := jsonrpc.EmptyObject
	if listen != nil {
		capabilities = `{"elicitation":{"form":{},"url":{}}}`
	}
	opening := handshake("mcpctl", capabilities)
	if _, err := s.request(opening[0].Method, opening[0].Params); err != nil {
		return nil, fmt.Errorf("opening a session: %w", err)
	}
	return s, s.write(opening[1])
}

func handshake(name string, capabilities jsonrpc.Raw) []jsonrpc.Message {
	client := jsonrpc.Object{}.With("name", jsonrpc.String(name)).With("version", jsonrpc.String(version.Version))
	return []jsonrpc.Message{
		{ID: "0", Method: "initialize", Params: jsonrpc.Object{}.With("protocolVersion", `"2025-11-25"`).With("capabilities", capabilities).With("clientInfo", client.Raw())},
		{Method: "notifications/initialized"},
	}
}

// join uses a kept session until ctx ends, which cancels its request.
func join(ctx context.Context, conn net.Conn) *session {
	lines := bufio.NewReader(conn)
	s := &session{lastID: rand.Int64N(1 << 52), send: func(line []byte) error {
		_, err := conn.Write(append(line, '\n'))
		return err
	}}
	context.AfterFunc(ctx, func() { _ = conn.SetReadDeadline(time.Now()) })
	s.receive = func() ([]byte, error) {
		line, err := lines.ReadBytes('\n')
		if err == nil {
			return line, nil
		}
		_ = s.write(jsonrpc.Message{Method: "notifications/cancelled", Params: jsonrpc.Object{}.With("requestId", jsonrpc.Int(s.lastID))})
		return nil, errors.New("the session ended before it answered; see mcpctl logs")
	}
	return s
}

func (s *session) write(m jsonrpc.Message) error {
	s.sending.Lock()
	defer s.sending.Unlock()
	return s.send(bytes.TrimSuffix(m.AppendLine(nil), []byte("\n")))
}

// request returns the result, or the error response as a *jsonrpc.Error.
func (s *session) request(method string, params jsonrpc.Object) (jsonrpc.Object, error) {
	s.lastID++
	id := jsonrpc.Int(s.lastID)
	err := s.write(jsonrpc.Message{ID: id, Method: method, Params: params})
	for err == nil {
		lines, ended := s.receive()
		for line := range bytes.Lines(lines) {
			switch m, fault := jsonrpc.Parse(jsonrpc.Own(line)); {
			case fault != nil:
				err = fault
			case s.listen != nil && (m.Method == "elicitation/create" || !m.IsRequest() && !m.IsResponse()):
				s.listen(m, func(result jsonrpc.Object) error { return s.write(jsonrpc.Message{ID: m.ID, Result: result}) })
			case m.IsRequest():
				err = s.write(answer(m))
			case m.ID != id:
			case m.IsResponse() && m.Error != "":
				code, _ := m.Error.Get("code").Int()
				return jsonrpc.Object{}, &jsonrpc.Error{Code: code, Message: m.Error.Get("message").Text()}
			case m.IsResponse():
				return m.Result, nil
			}
		}
		err = cmp.Or(err, ended)
	}
	return jsonrpc.Object{}, err
}

func answer(request jsonrpc.Message) jsonrpc.Message {
	if request.Method == "ping" {
		return jsonrpc.Message{ID: request.ID}
	}
	return jsonrpc.Errorf(jsonrpc.CodeMethodNotFound, "mcpctl cannot answer %s", request.Method).Response(request.ID)
}

// tools returns the definitions by name. If they cannot be listed, the call says why.
func (s *session) tools() map[string]jsonrpc.Raw {
	listed, _ := s.request("tools/list", jsonrpc.EmptyObject.Object())
	tools := map[string]jsonrpc.Raw{}
	for _, tool := range listed.Get("tools").Elements() {
		tools[tool.Get("name").Text()] = tool
	}
	return tools
}
