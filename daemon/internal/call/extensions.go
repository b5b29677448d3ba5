package call

import (
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// The extensions that the gateway knows, and their methods.
const (
	TasksExtension  = "io.modelcontextprotocol/tasks"
	AppsExtension   = "io.modelcontextprotocol/ui"
	EventsExtension = "io.modelcontextprotocol/events"
	SkillsExtension = "io.modelcontextprotocol/skills"

	ListEvents        = "events/list"
	PollEvents        = "events/poll"
	StreamEvents      = "events/stream"
	SubscribeEvents   = "events/subscribe"
	UnsubscribeEvents = "events/unsubscribe"
	EventsChanged     = "notifications/events/list_changed"

	ListSkills    = "skills/list"
	GetSkill      = "skills/get"
	ReadDirectory = "resources/directory/read"
)

// IsKnownExtension reports whether the gateway can merge and share an extension.
func IsKnownExtension(name string) bool {
	return name == TasksExtension || name == AppsExtension || name == EventsExtension || name == SkillsExtension
}

// NamesEvent reports whether a method's params name a type of event.
func NamesEvent(method string) bool {
	return method == PollEvents || method == StreamEvents || method == SubscribeEvents || method == UnsubscribeEvents
}

// OwnRequest stands for a call's id between the backend and the session, which each have their own for it.
const OwnRequest jsonrpc.Raw = `"\u0000"`

// StreamEnd closes a stream in good order. Its client may open another.
var StreamEnd = Reply{Result: WithMeta(jsonrpc.Object{}, mcp.MetaKeySubscriptionID, OwnRequest)}

// StreamOf returns the id of the request that a notification or a result names as its stream.
func StreamOf(o jsonrpc.Object) jsonrpc.Raw { return o.Get("_meta").Get(mcp.MetaKeySubscriptionID) }

// Retag gives a notification or a result that names one id as its stream another.
func Retag(o jsonrpc.Object, from, to jsonrpc.Raw) jsonrpc.Object {
	if from == "" || StreamOf(o) != from {
		return o
	}
	return WithMeta(o, mcp.MetaKeySubscriptionID, to)
}
