package call

import (
	"slices"

	"github.com/mcpmux/mcpmux/internal/jsonrpc"
	"github.com/mcpmux/mcpmux/internal/version"
)

// Client is what a call's sender has said about itself. It is immutable.
type Client struct {
	// Revision is the one that initialize agreed on, and "" for a modern client.
	Revision     string
	Capabilities jsonrpc.Raw
	Info         jsonrpc.Raw
	// Rest holds the other params of its initialize.
	Rest jsonrpc.Raw
	// LogLevel is the least severe level that it has asked for, or "".
	LogLevel string
	// Tasks is the form of tasks that it could use.
	Tasks TaskForm
}

// Modern reports whether the client takes an input_required result, and calls again by itself.
func (c *Client) Modern() bool { return c.Revision == "" }

// TaskForm is one of the two incompatible forms of tasks.
type TaskForm int

// The forms of tasks.
const (
	NoTasks TaskForm = iota
	CoreTasks
	ExtensionTasks
)

// Gateway is how mcpmux names itself to clients and to servers.
func Gateway() jsonrpc.Raw {
	return `{"name":"mcpmux","version":` + jsonrpc.String(version.Version) + `}`
}

var logLevels = []string{"debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"}

// Severity orders log levels from 0, and is -1 for anything else.
func Severity(level string) int { return slices.Index(logLevels, level) }
