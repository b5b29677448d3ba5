package call

import (
	"strings"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// The methods that the gateway looks at, as plain strings.
const (
	Initialize    = string(mcp.MethodInitialize)
	Discover      = string(mcp.MethodServerDiscover)
	Ping          = string(mcp.MethodPing)
	SetLogLevel   = string(mcp.MethodSetLogLevel)
	ListTools     = string(mcp.MethodToolsList)
	CallTool      = string(mcp.MethodToolsCall)
	ListPrompts   = string(mcp.MethodPromptsList)
	GetPrompt     = string(mcp.MethodPromptsGet)
	ListResources = string(mcp.MethodResourcesList)
	ListTemplates = string(mcp.MethodResourcesTemplatesList)
	ReadResource  = string(mcp.MethodResourcesRead)
	Subscribe     = string(mcp.MethodResourcesSubscribe)
	Unsubscribe   = string(mcp.MethodResourcesUnsubscribe)
	Listen        = string(mcp.MethodSubscriptionsListen)
	Complete      = string(mcp.MethodCompletionComplete)
	GetTask       = string(mcp.MethodTasksGet)
	ListTasks     = string(mcp.MethodTasksList)
	TaskResult    = string(mcp.MethodTasksResult)
	CancelTask    = string(mcp.MethodTasksCancel)
	UpdateTask    = "tasks/update"

	Elicit    = string(mcp.MethodElicitationCreate)
	Sample    = string(mcp.MethodSamplingCreateMessage)
	ListRoots = string(mcp.MethodListRoots)

	Initialized      = string(mcp.MethodNotificationInitialized)
	Cancelled        = string(mcp.MethodNotificationCancelled)
	Progress         = string(mcp.MethodNotificationProgress)
	LogMessage       = string(mcp.MethodNotificationMessage)
	ToolsChanged     = string(mcp.MethodNotificationToolsListChanged)
	PromptsChanged   = string(mcp.MethodNotificationPromptsListChanged)
	ResourcesChanged = string(mcp.MethodNotificationResourcesListChanged)
	ResourceUpdated  = string(mcp.MethodNotificationResourceUpdated)
	RootsChanged     = string(mcp.MethodNotificationRootsListChanged)
	ElicitationDone  = string(mcp.MethodNotificationElicitationComplete)
	TaskStatus       = string(mcp.MethodNotificationTasksStatus)
	TaskChanged      = "notifications/tasks"
	Acknowledged     = string(mcp.MethodNotificationSubscriptionsAcknowledged)
)

// RelatedTask is the key of _meta that names a task.
const RelatedTask = "io.modelcontextprotocol/related-task"

// ModernRevision is the stateless revision of the protocol.
const ModernRevision = mcp.ProtocolVersion20260728

// LegacyRevisions are those that open with initialize, newest first.
var LegacyRevisions = []string{
	mcp.ProtocolVersion20251125, mcp.ProtocolVersion20250618, mcp.ProtocolVersion20250326, mcp.ProtocolVersion20241105,
}

// TakesInput reports whether a method's result may be input_required.
func TakesInput(method string) bool {
	return method == CallTool || method == GetPrompt || method == ReadResource
}

// WithMeta sets a member of o's _meta. An absent value removes it, and a _meta that this empties.
func WithMeta(o jsonrpc.Object, key string, value jsonrpc.Raw) jsonrpc.Object {
	meta := o.Get("_meta").Object()
	if value == "" && meta.Get(key) == "" {
		return o
	}
	if meta = meta.With(key, value); meta.Len() == 0 {
		return o.Without("_meta")
	}
	return o.With("_meta", meta.Raw())
}

// Covers reports whether a subscription to one URI takes in the updates of another.
func Covers(subscribed, updated string) bool {
	rest, found := strings.CutPrefix(updated, subscribed)
	return found && (rest == "" || strings.HasSuffix(subscribed, "/") || strings.ContainsRune("/?#", rune(rest[0])))
}

// IsAboutTask reports whether a method's params name a task. A listen without a filter asks for one task's changes.
func IsAboutTask(method string, params jsonrpc.Object) bool {
	return method == GetTask || method == TaskResult || method == CancelTask || method == UpdateTask || method == Listen && params.Get("notifications") == ""
}

// WithoutTasks removes both forms of tasks from capabilities.
func WithoutTasks(capabilities jsonrpc.Object) jsonrpc.Object {
	return capabilities.Without("tasks").Edit(func(extensions jsonrpc.Raw) jsonrpc.Raw {
		return extensions.Object().Without(TasksExtension).Raw()
	}, "extensions")
}
