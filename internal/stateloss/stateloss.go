// Package stateloss words the news that a server has lost what a session had left in it. The daemon gives it, and so does a shim that has none.
package stateloss

import "github.com/mcpmux/mcpmux/internal/jsonrpc"

// News follows on the cause of a call's failure.
const News = "The server's state is gone: it remembers nothing of this session's earlier calls. Redo what you need of those, and call again."

// Refusal is the tool error for a call that is not run.
func Refusal(server, cause string) jsonrpc.Object {
	text := jsonrpc.String(Text(server, cause))
	return jsonrpc.Object{}.With("content", `[{"type":"text","text":`+text+`}]`).With("isError", jsonrpc.True)
}

// Text is that of a Refusal.
func Text(server, cause string) string {
	return server + ": " + cause + ". This call was not run. " + News
}
