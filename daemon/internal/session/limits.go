package session

import (
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// clientLimits are the sizes at which clients close the link, and so lose every server at once.
var clientLimits = map[string]int{
	"claude-code":      16 << 20,
	"codex-mcp-client": 8 << 20,
}

// smallMessage is below every limit, so that the usual message needs no look-up.
const smallMessage = 1 << 20

// excess says why the client must not be sent a message, or returns nil. The lock is held.
func (s *Session) excess(m jsonrpc.Message) *jsonrpc.Error {
	size := m.Size()
	if size > smallMessage && s.client != nil {
		name := s.client.Info.Get("name").Text()
		if limit, known := clientLimits[name]; known && size >= limit {
			return jsonrpc.Errorf(jsonrpc.CodeInternalError,
				"the message has %d bytes, and the limit of %s is %d bytes (%d MiB); ask for less", size, name, limit, limit>>20)
		}
	}
	if !s.out.hasRoom(size) {
		return jsonrpc.Errorf(jsonrpc.CodeInternalError, "a message of %d bytes was dropped, because the client is not reading", size)
	}
	return nil
}

// fit replaces a response that the client must not be sent with an error. The lock is held.
func (s *Session) fit(response jsonrpc.Message) jsonrpc.Message {
	if fault := s.excess(response); fault != nil {
		return fault.Response(response.ID)
	}
	return response
}

// notify queues a notification, unless it is too much for the client. The lock is held.
func (s *Session) notify(method string, params jsonrpc.Object) {
	if m := (jsonrpc.Message{Method: method, Params: params}); m.Size() <= smallMessage || s.excess(m) == nil {
		s.out.notify(m)
	}
}
