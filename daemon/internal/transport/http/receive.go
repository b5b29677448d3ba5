package http

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

var errTooLarge = fmt.Errorf("the server sent a message that is too large; the limit is %d bytes", jsonrpc.MaxMessageBytes)

// receiveBody takes a response that came as plain JSON.
func (l *link) receiveBody(x *exchange, response *http.Response) error {
	defer func() { _ = response.Body.Close() }()
	if response.ContentLength > jsonrpc.MaxMessageBytes {
		return errTooLarge
	}
	body := bytes.NewBuffer(make([]byte, 0, response.ContentLength+2*bytes.MinRead))
	if _, err := body.ReadFrom(io.LimitReader(response.Body, jsonrpc.MaxMessageBytes+1)); err != nil {
		return l.client.broken(err)
	}
	if body.Len() > jsonrpc.MaxMessageBytes {
		return errTooLarge
	}
	if l.receiveText(string(jsonrpc.Own(body.Bytes())), x); x.isSettled() {
		return nil
	}
	return fmt.Errorf("%s did not answer with an MCP response (HTTP %d, content type %q); check the entry's url",
		l.client.host(), response.StatusCode, mediaType(response))
}

// receiveEvents passes on a stream's messages, and says why it ended. parent is nil for a stream that belongs to no request.
func (l *link) receiveEvents(events *stream, parent *exchange) error {
	const end = 1024 // holds the id
	defer events.close()
	for events.err == nil {
		switch kind, data := events.next(); {
		case data == "" || kind != "" && kind != "message":
		case len(data) <= jsonrpc.MaxMessageBytes:
			l.receiveText(data, parent)
		case parent != nil:
			return errTooLarge
		default:
			l.reject(jsonrpc.Salvage(jsonrpc.Raw(data[:end]), jsonrpc.Raw(data[len(data)-end:])), errTooLarge)
		}
	}
	return events.err
}

// receiveText passes on a message or a batch.
func (l *link) receiveText(text string, parent *exchange) {
	var parentID jsonrpc.Raw
	if parent != nil {
		parentID = parent.message.ID
	}
	line := oneLine(text)
	batch, isBatch := jsonrpc.Split(line)
	if !isBatch {
		batch = []jsonrpc.Raw{line}
	}
	for _, line := range batch {
		m, fault := jsonrpc.Parse(line)
		if m.IsResponse() && m.Error != "" && (m.ID == "" || m.ID == jsonrpc.Null) {
			m.ID = parentID
		}
		switch {
		case fault != nil:
			l.reject(m, fmt.Errorf("%s sent a faulty message: %w", l.client.host(), fault))
		case m.IsResponse():
			l.respond(m)
		default:
			l.sink.Receive(m, parentID)
		}
	}
}

// reject tells whoever waits for a message that cannot be passed on.
func (l *link) reject(envelope jsonrpc.Message, cause error) {
	if envelope.IsRequest() {
		_ = l.Send(jsonrpc.Errorf(jsonrpc.CodeInvalidRequest, "%v", cause).Response(envelope.ID))
	} else if envelope.IsResponse() {
		l.fail(envelope.ID, cause)
	}
}

// oneLine takes out CR too, at which some clients end a line.
func oneLine(text string) jsonrpc.Raw {
	text = strings.TrimSpace(strings.TrimPrefix(text, byteOrderMark))
	return jsonrpc.Raw(strings.ReplaceAll(text, "\r", " ")).OneLine()
}
