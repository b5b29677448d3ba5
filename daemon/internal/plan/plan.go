// Package plan decides what a session gets: from config, approvals and the
// session's folder and environment to launch specs. It does no I/O; settings does that for it.
package plan

import (
	"cmp"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/process/command"
	"github.com/mcpmux/mcpmux/internal/config"
)

// Session holds what decides a session's plan.
type Session struct {
	// ID enters the identity of per-session instances.
	ID  string
	Dir string
	Env []string
	// Umask is nil if it is the daemon's.
	Umask *uint32
	// ConfigFile is the absolute path given with --config, if any.
	ConfigFile string
	// Only limits the plan to these servers. An unknown name is withheld, with the reason.
	// A name after "!" is left out instead; if all are such, every other server stays.
	Only []string
	// Wrapped is set for `mcpmux -- COMMAND`. The plan then holds exactly that server.
	Wrapped *Wrapped
	// Elicitation has a session without a client list the tools as one that answers questions.
	Elicitation bool
}

// Wrapped is a server that the shim's command line gives.
type Wrapped struct {
	// Name and Mode are empty if the command line has none.
	Name, Mode string
	Command    string
	Args       []string
	Sandbox    bool
	// Visiting says that the session is not of the client that has the server: it is mcpctl's, or has named it with --only.
	Visiting bool
}

// Plan is what one session gets.
type Plan struct {
	// Servers are sorted by name.
	Servers []Server
	// Problems are faults of whole files, as "file:line: cause".
	Problems []string
	// ProjectFile is the found or given project file, if any.
	ProjectFile string
	// IdleTimeout is the longest idleTimeoutMs among the files that exist, or the default if none does.
	IdleTimeout time.Duration
	// Tenant is set if the config asks for get_tenant_context.
	Tenant *Tenant
	// Watch lists the files, existing or not, whose change may change this plan.
	Watch []string
}

// Server is one config entry as it applies to a session.
type Server struct {
	Name string
	// Key names a wrapped server apart from its namesakes. It is empty if nothing has told them apart.
	Key string
	// File is the config file that holds the entry.
	File string
	// As is the session whose command line gives a wrapped server, and nil for a server of the config.
	As   *Session
	Mode config.Mode
	// ModeReason says why the server has its mode.
	ModeReason string
	// Pending says that a secret of the entry is still being looked up. Settings announces a change when that ends.
	Pending bool
	// Launch is nil if the server is disabled, withheld or pending, or if the plan is
	// the daemon's own and the entry needs a session.
	Launch   *Launch
	Disabled bool
	// Withheld says why the server is unavailable, and which command fixes that.
	Withheld string
	// StoppedApart says that it is withheld since the user has stopped it, and not its namesakes.
	StoppedApart bool
	Warnings     []string

	MaxNameLength int
	Tools         config.ToolFilter
	Pin           bool
}

// IsVisited reports whether it is a wrapped server, and the session not of the client that has it.
func (s Server) IsVisited() bool { return s.As != nil && s.As.Wrapped.Visiting }

// Stamps tell whether a process runs what a new one would.
type Stamps struct {
	// Code changes with the program, its scripts and its package, and Env with the .env files that it may read.
	Code, Env string
}

// ShellName is the word for the server in a command that the user is told to run.
func (s Server) ShellName() string { return config.ShellName(cmp.Or(s.Key, s.Name)) }

// Launch says how to run an instance.
type Launch struct {
	// Identity is a hash that is equal exactly when sessions may share the instance.
	Identity string
	// CatalogKey is a hash of all that can change the server's lists, but for the client's capabilities and Build.
	CatalogKey string
	// Confinement is a hash of its sandbox's settings, or "" for none. It is part of Identity, and no process with another may serve in its place.
	Confinement string
	// Build changes with the files that can change the server's lists. Like Stamps, it is part of neither hash.
	Build  string
	Stamps Stamps
	// Kind is equal for all launches of one command under one name.
	Kind string
	// Renews says that a process serves no session that is newer than it is.
	Renews bool
	// SharedByTable says that sessions share it by the table's word, and not the user's. Otherwise HowToUnshare is the remedy.
	SharedByTable bool
	HowToUnshare  string
	// ReadsClient says that only sessions of the same client may share it, and that it is told which that is.
	ReadsClient bool
	// Known says that the server is in the table of known servers, so its stored lists need no refresh.
	Known bool
	// KeepsState says that a session must be told when a process that it has called is gone.
	KeepsState bool
	// SparesDetached lets a program that has detached itself outlive the server.
	SparesDetached bool
	// FollowsRoots marks a per-project server that is given the client's roots. Only sessions with equal roots may share it.
	FollowsRoots bool
	// Wrapped says that the command came from the shim's command line.
	Wrapped bool
	Name    string
	File    string
	Mode    config.Mode
	// Root is the project root of a per-project or per-session instance.
	Root string

	// Command is looked up on the PATH in Env.
	Command string
	Args    []string
	Dir     string
	// PrivateDir says that Dir is the gateway's own, to be made if it is missing.
	PrivateDir bool
	// Env is the whole environment, sorted. For a remote server it holds the proxy and certificate settings.
	Env []string
	// Umask is nil if it is the daemon's.
	Umask *uint32
	// KeepNpx starts an npx command as it is written.
	KeepNpx bool
	// Sandbox is nil unless the process is confined.
	Sandbox *command.Sandbox
	// Browser is the process in which the session gets a context, in place of a process of its own. It is nil without shareBrowser.
	Browser *Launch

	URL     string
	Headers map[string]string
	// SSE asks for the older HTTP transport.
	SSE   bool
	OAuth config.OAuth

	// Secrets are values that no status, log or error may show.
	Secrets []string
	// Credentials are those of the Secrets that surely are secret, and so must not be stored either.
	Credentials []string
	Policy      Policy
	// Watch holds globs, with ** for any depth, of the files whose change restarts the server.
	// They are written with slashes, and a relative one starts at WatchDir. Like Policy, they are no part of Identity.
	Watch    []string
	WatchDir string

	// comparedPath is the PATH in Env as it enters the identity.
	comparedPath string
	// declared are the variables that the entry sets, and so does not inherit.
	declared []string
	// stamp reads files.
	stamp func() Stamps
}

// Policy is the part of an entry that can change without a new process.
type Policy struct {
	// Lazy says that the process starts on first use, and that a stored list will do until then.
	Lazy bool
	// Sleeps says that a process which was never called is stopped once it is seen to do nothing.
	Sleeps bool
	// Overlaps says that a new process may start while the last one finishes its calls.
	Overlaps bool
	// Resident marks a shared server of the user config, which outlives its sessions.
	Resident bool
	// IdleTimeout is how long the instance stays after its last session.
	IdleTimeout time.Duration
	// IdleStop is how long the process stays after its last call; 0 is for ever.
	IdleStop       time.Duration
	MaxRestarts    int
	RestartBackoff time.Duration
	StartTimeout   time.Duration
	// RequestTimeout of 0 is none.
	RequestTimeout  time.Duration
	MaxRequestBytes int
	// MaxMemoryBytes caps the memory of the process tree; 0 is no cap.
	MaxMemoryBytes int64
	// MinReleaseAge is how old a release must be to replace a version that works.
	MinReleaseAge time.Duration
	// RecordCalls keeps arguments and results in the record of calls.
	RecordCalls bool
}

// Tenant is the tenantContext block as it applies to a session.
type Tenant struct {
	// BaseURL is empty if the config gives none.
	BaseURL string
	Path    string
	// APIKey is empty if neither the config nor the session has one.
	APIKey string
	// Env holds the proxy and certificate settings.
	Env []string
	// Withheld says why the block cannot be used, and which command fixes that.
	Withheld string
}
