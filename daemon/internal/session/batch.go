package session

import (
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// batch collects the responses to one array of requests. Servers only ever see single messages.
type batch struct {
	open      int
	responses []jsonrpc.Message
	bytes     int
}

func (s *Session) takeBatch(texts []jsonrpc.Raw) {
	// A wrapped server may have agreed on an older revision than the client asked for.
	allowed := s.isLegacy() && (s.client.Revision <= mcp.ProtocolVersion20250326 || s.wraps())
	b := &batch{open: 1}
	for _, text := range texts {
		switch m, fault := jsonrpc.Parse(text); {
		case fault != nil:
			s.reject(jsonrpc.Reject(m, fault, text), b)
		case m.IsRequest() && (!allowed || m.Method == call.Initialize):
			s.newRequest(m, b).refuse(jsonrpc.CodeInvalidRequest,
				"batches are only for a session that has been initialized with revision %s or older", mcp.ProtocolVersion20250326)
		default:
			s.take(m, b)
		}
	}
	s.addToBatch(b, jsonrpc.Message{})
}

// addToBatch takes one member's response, which is empty if none is due.
func (s *Session) addToBatch(b *batch, response jsonrpc.Message) {
	if response.ID != "" {
		if b.bytes+response.Size() > jsonrpc.MaxMessageBytes && response.Size() > 1<<10 {
			response = jsonrpc.Errorf(jsonrpc.CodeInternalError,
				"the batch's responses pass the limit of %d bytes", jsonrpc.MaxMessageBytes).Response(response.ID)
		}
		b.responses, b.bytes = append(b.responses, response), b.bytes+response.Size()
	}
	if b.open--; b.open == 0 && len(b.responses) > 0 {
		s.frontend.SendBatch(b.responses)
	}
}
