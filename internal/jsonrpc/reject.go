package jsonrpc

import (
	"bytes"
	"cmp"
	"strings"
)

// Rejection is about a message that cannot be passed on, since it is broken or
// too large. Whoever waits because of that message must still get an answer.
// It keeps no part of the message's text alive.
type Rejection struct {
	Fault *Error
	// Envelope holds the id and the method, as far as they could be found.
	Envelope Message
	// Refusal is what JSON-RPC owes a client that sent it. It has no ID if nothing is owed.
	Refusal Message
}

// Reject describes a text that Parse found fault with. The first two arguments are Parse's results.
func Reject(m Message, fault *Error, text Raw) Rejection {
	r := Rejection{Fault: fault}
	if refusal, due := m.Refusal(fault); due {
		r.Refusal = Message{ID: refusal.ID.Clone(), Error: refusal.Error}
	}
	// Anything else is a banner or a log line, whose "id" is not ours.
	if ClaimsToBeMessage(text) {
		r.Envelope = Salvage(text, text)
	}
	return r
}

// WasResponse reports whether the message answered a request, whose sender must then get Response.
func (r Rejection) WasResponse() bool { return r.Envelope.IsResponse() && r.Envelope.ID != "" }

// Response stands in for the rejected response, or for the response to the rejected request.
func (r Rejection) Response() Message { return r.Fault.Response(r.Envelope.ID) }

// Answer deals with a client's message: refuse gets what the client is owed,
// and passOn an error that takes the place of the client's response.
func (r Rejection) Answer(refuse, passOn func(Message)) {
	if r.Refusal.ID != "" {
		refuse(r.Refusal)
	}
	if r.WasResponse() {
		passOn(r.Response())
	}
}

// Salvage finds the id and the method of a message that cannot be parsed, from
// its two ends, so that the party that waits for it can be told.
func Salvage(head, tail Raw) Message {
	opening, _ := ParseEnvelope(head)
	closing := closingMembers(string(lastBytes(tail.Bytes())))
	id := cmp.Or(closing.ID, opening.ID)
	if !id.IsString() && !id.IsNumber() {
		id = ""
	}
	return Message{ID: id.Clone(), Method: strings.Clone(cmp.Or(opening.Method, closing.Method))}
}

// closingMembers reads the longest end of tail that closes exactly one object,
// and whose members are therefore the message's own.
func closingMembers(tail string) Message {
	for {
		_, rest, found := strings.Cut(tail, ",")
		if !found {
			return Message{}
		}
		if m, fault := ParseEnvelope(Raw("{" + rest)); fault == nil || fault.Code != CodeParseError {
			return m
		}
		tail = rest
	}
}

// ClaimsToBeMessage tells a broken message from other text, by a "jsonrpc" near either end.
func ClaimsToBeMessage(text Raw) bool {
	b, marker := text.Bytes(), []byte(`"jsonrpc"`)
	return text.IsObject() && (bytes.Contains(b[:min(len(b), tailBytes)], marker) || bytes.Contains(lastBytes(b), marker))
}
