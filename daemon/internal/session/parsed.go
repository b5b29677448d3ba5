package session

import (
	"github.com/mcpmux/mcpmux/daemon/internal/catalog"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// These are for a front end whose transport makes it look into each message.

// Take is Receive for a message that has been parsed.
func (s *Session) Take(m jsonrpc.Message) { s.run(func() { s.take(m, nil) }) }

// CheckStateless says why a request is none of the stateless revision, or returns nil.
func CheckStateless(m jsonrpc.Message) *jsonrpc.Error {
	return checkMeta(m.Params.Get("_meta").Object())
}

// Tool returns the definition that the client is shown under a name, or "".
func (s *Session) Tool(name string) (definition jsonrpc.Raw) {
	s.run(func() {
		for _, tool := range s.viewFor(s.client).List(catalog.Tools).Items {
			if tool.Name == name {
				definition = tool.JSON
				return
			}
		}
	})
	return definition
}
