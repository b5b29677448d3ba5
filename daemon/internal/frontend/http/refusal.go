package http

import (
	"net/http"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// refusal is the answer to a request that reaches no session.
type refusal struct {
	status int
	fault  *jsonrpc.Error
	// id is the request's, if it is known.
	id jsonrpc.Raw
}

func refuse(status int, format string, args ...any) *refusal {
	return &refusal{status: status, fault: jsonrpc.Errorf(jsonrpc.CodeInvalidRequest, format, args...)}
}

func badRequest(m jsonrpc.Message, fault *jsonrpc.Error) *refusal {
	return &refusal{http.StatusBadRequest, fault, m.ID}
}

func (r *refusal) write(w http.ResponseWriter) {
	response := r.fault.Response(r.id)
	if r.id == "" && r.fault.Code != jsonrpc.CodeParseError {
		response.ID = ""
	}
	w.Header().Set("Content-Type", jsonType)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(r.status)
	_, _ = w.Write(response.AppendLine(nil))
}

func statusOfCode(code int64) int {
	switch code {
	case jsonrpc.CodeMethodNotFound:
		return http.StatusNotFound
	case mcp.HEADER_MISMATCH, mcp.MISSING_REQUIRED_CLIENT_CAPABILITY, mcp.UNSUPPORTED_PROTOCOL_VERSION:
		return http.StatusBadRequest
	}
	return http.StatusOK
}
