package tools

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/mcpmux/mcpmux/ctl/internal/control"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
	"github.com/mcpmux/mcpmux/internal/version"
	pb "github.com/mcpmux/mcpmux/proto/mcpmux/v1"
)

// session is mcpctl as an MCP client, with one request at a time. It ends with its connection.
type session struct {
	stream pb.SessionService_AttachClient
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
	s := &session{stream: stream, listen: listen}
	hello.Pid, hello.Version = int32(os.Getpid()), version.Version
	if err := s.send(&pb.AttachRequest{Hello: hello}); err != nil {
		return nil, err
	}
	if _, err := stream.Recv(); err != nil {
		return nil, control.Explain(err)
	}
	client := jsonrpc.Object{}.With("name", `"mcpctl"`).With("version", jsonrpc.String(version.Version))
	capabilities := jsonrpc.EmptyObject
	if listen != nil {
		capabilities = `{"elicitation":{"form":{},"url":{}}}`
	}
	if _, err := s.request("initialize", jsonrpc.Object{}.
		With("protocolVersion", `"2025-11-25"`).With("capabilities", capabilities).With("clientInfo", client.Raw())); err != nil {
		return nil, fmt.Errorf("opening a session: %w", err)
	}
	return s, s.write(jsonrpc.Message{Method: "notifications/initialized"})
}

func (s *session) send(request *pb.AttachRequest) error {
	s.sending.Lock()
	defer s.sending.Unlock()
	// The cause of a broken stream is told by the next Recv.
	if err := s.stream.Send(request); !errors.Is(err, io.EOF) {
		return control.Explain(err)
	}
	return nil
}

func (s *session) write(m jsonrpc.Message) error {
	return s.send(&pb.AttachRequest{Message: bytes.TrimSuffix(m.AppendLine(nil), []byte("\n"))})
}

// request returns the result, or the error response as a *jsonrpc.Error.
func (s *session) request(method string, params jsonrpc.Object) (jsonrpc.Object, error) {
	s.lastID++
	id := jsonrpc.Int(s.lastID)
	err := s.write(jsonrpc.Message{ID: id, Method: method, Params: params})
	for err == nil {
		var response *pb.AttachResponse
		if response, err = s.stream.Recv(); err != nil {
			break
		}
		for line := range bytes.Lines(response.Messages) {
			switch m, fault := jsonrpc.Parse(jsonrpc.Own(line)); {
			case fault != nil:
				err = fault
			case s.listen != nil && (m.Method == "elicitation/create" || !m.IsRequest() && !m.IsResponse()):
				s.listen(m, func(result jsonrpc.Object) error { return s.write(jsonrpc.Message{ID: m.ID, Result: result}) })
			case m.IsRequest():
				err = s.write(answer(m))
			case m.IsResponse() && m.Error != "":
				code, _ := m.Error.Get("code").Int()
				return jsonrpc.Object{}, &jsonrpc.Error{Code: code, Message: m.Error.Get("message").Text()}
			case m.IsResponse():
				return m.Result, nil
			}
		}
		if response.Farewell != pb.Farewell_FAREWELL_UNSPECIFIED {
			err = errors.New("mcpmuxd stopped before it ran the call; try again")
		}
	}
	if errors.Is(err, io.EOF) {
		err = errors.New("mcpmuxd ended the session before it answered; see mcpctl logs")
	}
	return jsonrpc.Object{}, control.Explain(err)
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
