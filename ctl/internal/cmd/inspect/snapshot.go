package inspect

import (
	"context"
	"slices"
	"time"

	"github.com/mcpmux/mcpmux/ctl/internal/control"
	"github.com/mcpmux/mcpmux/internal/usage"
	pb "github.com/mcpmux/mcpmux/proto/mcpmux/v1"
)

// Snapshot is the daemon's status with what its processes cost. Its JSON is a stable
// interface: members may be added, and none is renamed, retyped or left out.
type Snapshot struct {
	Daemon   *Daemon    `json:"daemon"`
	Servers  []Instance `json:"servers"`
	Sessions []Session  `json:"sessions"`
	Problems []string   `json:"problems"`
	Savings  Savings    `json:"estimatedSavings"`

	taken time.Time
}

// Daemon is the daemon's own process.
type Daemon struct {
	PID         int32  `json:"pid"`
	Version     string `json:"version"`
	Origin      string `json:"origin"`
	StartedMs   int64  `json:"startedUnixMs"`
	UptimeMs    int64  `json:"uptimeMs"`
	Stopping    bool   `json:"stopping"`
	MemoryBytes int64  `json:"memoryBytes"`
	CPUTimeMs   int64  `json:"cpuTimeMs"`
	HeapBytes   int64  `json:"heapBytes"`
	Goroutines  int32  `json:"goroutines"`
	// CrashedPID is that of the daemon before it, if that one crashed or was killed.
	CrashedPID int32 `json:"crashedPid"`
	// HTTP is nil unless the user config asks for a listener.
	HTTP *Listener `json:"http"`
}

// Listener is where clients are served over HTTP. URL is empty while the daemon does not listen.
type Listener struct {
	URL   string `json:"url"`
	Error string `json:"error"`
}

// Instance is one instance of a server, or an entry that has none.
type Instance struct {
	Name            string   `json:"name"`
	State           string   `json:"state"`
	Mode            string   `json:"mode"`
	PID             int32    `json:"pid"`
	Tools           int32    `json:"tools"`
	Resources       int32    `json:"resources"`
	Prompts         int32    `json:"prompts"`
	Calls           int64    `json:"calls"`
	FailedCalls     int64    `json:"failedCalls"`
	CallsInFlight   int32    `json:"callsInFlight"`
	CallTimeUs      int64    `json:"callTimeUs"`
	Restarts        int32    `json:"restarts"`
	LastError       string   `json:"lastError"`
	Warnings        []string `json:"warnings"`
	Differs         string   `json:"differs"`
	ConfigFile      string   `json:"configFile"`
	Target          string   `json:"target"`
	Dir             string   `json:"dir"`
	ProtocolVersion string   `json:"protocolVersion"`
	StartedMs       int64    `json:"startedUnixMs"`
	SessionIDs      []string `json:"sessionIds"`
	InstanceID      string   `json:"instanceId"`
	Processes       int      `json:"processes"`
	MemoryBytes     int64    `json:"memoryBytes"`
	CPUTimeMs       int64    `json:"cpuTimeMs"`
	ModeReason      string   `json:"modeReason"`
	AwakeReason     string   `json:"awakeReason"`
	Wrapped         bool     `json:"wrapped"`
	Project         string   `json:"project"`
	Version         string   `json:"version"`
	MaxMemoryBytes  int64    `json:"maxMemoryBytes"`
	ID              string   `json:"id"`
	Sandbox         []string `json:"sandbox,omitempty"`

	// copyBytes is what one more copy would take: measured now, or when it last ran.
	copyBytes int64
}

// Session is one attached client, with what its shim costs.
type Session struct {
	ID              string `json:"id"`
	PID             int32  `json:"pid"`
	ClientName      string `json:"clientName"`
	ClientVersion   string `json:"clientVersion"`
	ProtocolVersion string `json:"protocolVersion"`
	ShimVersion     string `json:"shimVersion"`
	Token           string `json:"token"`
	Dir             string `json:"dir"`
	ConfigFile      string `json:"configFile"`
	StartedMs       int64  `json:"startedUnixMs"`
	Tools           int32  `json:"tools"`
	Calls           int64  `json:"calls"`
	CallsInFlight   int32  `json:"callsInFlight"`
	CallTimeUs      int64  `json:"callTimeUs"`
	MemoryBytes     int64  `json:"memoryBytes"`
	CPUTimeMs       int64  `json:"cpuTimeMs"`

	parentPID int32
}

// Savings compares with each session running its own copy of each of its servers.
type Savings struct {
	Processes int `json:"processes"`
	// MemoryBytes is net of the daemon and the shims, and never below 0.
	MemoryBytes int64 `json:"memoryBytes"`
	// Unmeasured counts the servers whose memory is left out, since they have not run.
	Unmeasured int `json:"unmeasuredServers"`
	// SharesBrowser says that the memory of a shared browser is left out, since nobody knows what each context would take alone.
	SharesBrowser bool `json:"-"`
}

// Status takes a snapshot on a connection of its own, so that a caller outlives a restart of the daemon. It may give control.ErrDown.
func Status(ctx context.Context, request *pb.GetStatusRequest) (Snapshot, error) {
	current, err := control.StatusIfRunning(ctx, request)
	if err != nil {
		return Snapshot{}, err
	}
	return Measure(ctx, current), nil
}

// Measure adds what its processes cost to a status.
func Measure(ctx context.Context, current *pb.GetStatusResponse) Snapshot {
	now, forest, d := time.Now(), usage.Scan(ctx), current.GetDaemon()
	own := usage.Of(ctx, d.GetPid())
	snap := Snapshot{taken: now, Problems: current.GetProblems(), Daemon: &Daemon{
		PID: d.GetPid(), Version: d.GetVersion(), Origin: d.GetOrigin(), Stopping: d.GetStopping(), CrashedPID: d.GetCrashedPid(),
		StartedMs: d.GetStartedUnixMs(), UptimeMs: now.UnixMilli() - d.GetStartedUnixMs(),
		MemoryBytes: own.Memory, CPUTimeMs: own.CPU.Milliseconds(), HeapBytes: d.GetHeapBytes(), Goroutines: d.GetGoroutines(),
	}}
	if listener := d.GetHttp(); listener != nil {
		snap.Daemon.HTTP = &Listener{URL: listener.GetUrl(), Error: listener.GetError()}
	}
	// With shareBrowser several instances have one process, which counts for the first.
	counted := map[int32]bool{}
	for _, s := range current.GetServers() {
		var tree usage.Usage
		if !counted[s.Pid] {
			tree, counted[s.Pid] = forest.Tree(ctx, s.Pid), true
		}
		snap.Servers = append(snap.Servers, newInstance(s, tree))
	}
	parents := map[int32]int32{}
	for parent, children := range forest {
		for _, child := range children {
			parents[child] = parent
		}
	}
	saved := -own.Memory
	for _, s := range current.GetSessions() {
		var shim usage.Usage
		if s.ClientName != control.PageClient { // Its sessions have no shim.
			shim = usage.Of(ctx, s.Pid)
		}
		snap.Sessions = append(snap.Sessions, newSession(s, shim, parents[s.Pid]))
		saved -= shim.Memory
	}
	for _, server := range snap.ByServer() {
		spared := server.savings()
		snap.Savings.Processes += spared.Processes
		snap.Savings.Unmeasured += spared.Unmeasured
		snap.Savings.SharesBrowser = snap.Savings.SharesBrowser || spared.SharesBrowser
		saved += spared.MemoryBytes
	}
	snap.Savings.MemoryBytes = max(0, saved)
	return snap
}

func newInstance(s *pb.Server, tree usage.Usage) Instance {
	copyBytes := tree.Private
	if n := len(s.MemorySamples); copyBytes == 0 && n > 0 {
		copyBytes = s.MemorySamples[n-1].Bytes
	}
	return Instance{
		ModeReason: s.ModeReason, AwakeReason: s.AwakeReason, Wrapped: s.Wrapped, Project: s.Project, Version: s.Version, MaxMemoryBytes: s.MaxMemoryBytes,
		ID: control.ID(s), copyBytes: copyBytes,
		Name: s.Name, State: s.State, Mode: s.Mode, PID: s.Pid, Tools: s.Tools, Resources: s.Resources, Prompts: s.Prompts,
		Calls: s.Calls, FailedCalls: s.FailedCalls, CallsInFlight: s.CallsInFlight, CallTimeUs: s.CallTimeUs,
		Restarts: s.Restarts, LastError: s.LastError, Warnings: s.Warnings, Differs: s.Differs,
		ConfigFile: s.ConfigFile, Target: s.Target, Dir: s.Dir, ProtocolVersion: s.ProtocolVersion, Sandbox: s.Sandbox,
		StartedMs: s.StartedUnixMs, SessionIDs: s.SessionIds, InstanceID: s.InstanceId,
		Processes: tree.Processes, MemoryBytes: tree.Memory, CPUTimeMs: tree.CPU.Milliseconds(),
	}
}

func newSession(s *pb.Session, shim usage.Usage, parent int32) Session {
	return Session{
		ID: s.Id, PID: s.Pid, ClientName: s.ClientName, ClientVersion: s.ClientVersion,
		ProtocolVersion: s.ProtocolVersion, ShimVersion: s.ShimVersion, Token: s.Token, Dir: s.Dir, ConfigFile: s.ConfigFile,
		StartedMs: s.StartedUnixMs, Tools: s.Tools, Calls: s.Calls, CallsInFlight: s.CallsInFlight, CallTimeUs: s.CallTimeUs,
		MemoryBytes: shim.Memory, CPUTimeMs: shim.CPU.Milliseconds(), parentPID: parent,
	}
}

// only narrows s to the instances of one server, or of all that have that name, and the sessions that use them.
func (s Snapshot) only(name string) Snapshot {
	s.Servers = slices.DeleteFunc(slices.Clone(s.Servers), func(server Instance) bool { return server.Name != name && server.ID != name })
	s.Sessions = slices.DeleteFunc(slices.Clone(s.Sessions), func(session Session) bool {
		return !slices.ContainsFunc(s.Servers, func(server Instance) bool { return slices.Contains(server.SessionIDs, session.ID) })
	})
	return s
}

// since is how long before the snapshot something began.
func (s Snapshot) since(unixMs int64) time.Duration { return s.taken.Sub(time.UnixMilli(unixMs)) }
