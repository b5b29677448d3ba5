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

func (s *Session) receiveBatch(texts []jsonrpc.Raw) {
	s.mu.Lock()
	allowed, draining := s.revision != "" && s.revision <= mcp.ProtocolVersion20250326, s.drained != nil
	s.mu.Unlock()
	b := &batch{open: 1}
	for _, text := range texts {
		switch m, _ := jsonrpc.Parse(text); {
		case !m.IsRequest():
			s.receive(text, b)
		case draining:
		case !allowed || m.Method == call.Initialize:
			s.newExchange(m, b).refuse(jsonrpc.CodeInvalidRequest,
				"batches are only for a session that has been initialized with revision %s or older", mcp.ProtocolVersion20250326)
		default:
			s.receive(text, b)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.addToBatch(b, jsonrpc.Message{})
}

// addToBatch takes one member's response, which is empty if none is due. The lock is held.
func (s *Session) addToBatch(b *batch, response jsonrpc.Message) {
	if size := response.Size(); size > shortBytes && b.bytes+size > jsonrpc.MaxMessageBytes {
		response = jsonrpc.Errorf(jsonrpc.CodeInternalError,
			"the batch's responses pass the limit of %d bytes", jsonrpc.MaxMessageBytes).Response(response.ID)
	}
	if response.ID != "" {
		b.responses, b.bytes = append(b.responses, response), b.bytes+response.Size()
	}
	if b.open--; b.open > 0 || len(b.responses) == 0 {
		return
	}
	s.out.add(b.bytes, func(f *Frame) {
		delimiter := jsonrpc.Raw("[")
		for _, response := range b.responses {
			f.Messages.Write(delimiter)
			f.Messages.Add(response)
			f.Settled, delimiter = append(f.Settled, response.ID.Clone().Bytes()), ","
		}
		f.Messages.Write("]\n")
	})
}
