package http

import (
	"bytes"
	"errors"
	"io"
	"mime"
	"net/http"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/budget"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

const (
	maxBodyBytes = jsonrpc.MaxMessageBytes
	bodyTime     = time.Minute
	maxBatch     = 1000
)

var (
	errNoRoom   = errors.New("no room")
	errTooLarge = refuse(http.StatusRequestEntityTooLarge, "the body is over the limit of %d MiB", maxBodyBytes>>20)
)

// countedBody takes what it reads from a token's share of the budget.
type countedBody struct {
	io.Reader
	account     *budget.Account
	read, taken int64
}

func (b *countedBody) cover(size int64) error {
	if size > b.taken && !b.account.Take(size-b.taken) {
		return errNoRoom
	}
	b.taken = max(b.taken, size)
	return nil
}

func (b *countedBody) Read(into []byte) (int, error) {
	n, err := b.Reader.Read(into)
	if b.read += int64(n); b.cover(b.read) != nil {
		return n, errNoRoom
	}
	return n, err
}

func (x *exchange) readBody() (jsonrpc.Raw, *refusal) {
	if kind, _, _ := mime.ParseMediaType(x.r.Header.Get("Content-Type")); kind != jsonType {
		return "", refuse(http.StatusUnsupportedMediaType, "the Content-Type must be %s", jsonType)
	}
	if x.r.ContentLength > maxBodyBytes {
		return "", errTooLarge
	}
	control := http.NewResponseController(x.w)
	_ = control.SetReadDeadline(time.Now().Add(bodyTime))
	body := &countedBody{Reader: http.MaxBytesReader(x.w, x.r.Body, maxBodyBytes), account: &x.bearer.bodies}
	defer func() { body.account.Return(body.taken) }()
	var text bytes.Buffer
	err := body.cover(x.r.ContentLength)
	if err == nil {
		text.Grow(int(body.taken) + bytes.MinRead)
		_, err = text.ReadFrom(body)
	}
	switch _, tooLarge := errors.AsType[*http.MaxBytesError](err); {
	case tooLarge:
		return "", errTooLarge
	case errors.Is(err, errNoRoom):
		x.w.Header().Set("Retry-After", "1")
		return "", refuse(http.StatusTooManyRequests, "the gateway has no room for this request while so many others wait")
	case err != nil:
		return "", refuse(http.StatusBadRequest, "the body did not arrive whole within %v", bodyTime)
	}
	_, x.bodyRead = control.SetReadDeadline(time.Time{}), true
	return jsonrpc.Own(text.Bytes()).OneLine(), nil
}

// parseBody takes all of a body's messages or none.
func parseBody(body jsonrpc.Raw) (messages []jsonrpc.Message, isBatch bool, refused *refusal) {
	texts, isBatch := jsonrpc.Split(body)
	if !isBatch {
		texts = []jsonrpc.Raw{body}
	} else if len(texts) > maxBatch {
		return nil, true, refuse(http.StatusRequestEntityTooLarge, "a batch may have %d messages", maxBatch)
	}
	for _, text := range texts {
		m, fault := jsonrpc.Parse(text)
		if fault != nil {
			if fault.Code == jsonrpc.CodeParseError {
				m.ID = ""
			}
			return nil, isBatch, badRequest(m, fault)
		}
		messages = append(messages, m)
	}
	return messages, isBatch, nil
}
