package inspect

import (
	"context"
	"slices"
	"time"

	"github.com/mcpmux/mcpmux/ctl/internal/control"
	"github.com/mcpmux/mcpmux/internal/usage"
	pb "github.com/mcpmux/mcpmux/proto/mcpmux/v1"
)

// snapshot is the daemon's status with what its processes cost. Its JSON is a stable
// interface: members may be added, and none is renamed, retyped or left out.
type snapshot struct {
	Daemon   *daemonStatus   `json:"daemon"`
	Servers  []serverStatus  `json:"servers"`
	Sessions []sessionStatus `json:"sessions"`
	Problems []string        `json:"problems"`
	Savings  savings         `json:"estimatedSavings"`

	taken time.Time
}

type daemonStatus struct {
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
}

type serverStatus struct {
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
}

type sessionStatus struct {
	ID              string `json:"id"`
	PID             int32  `json:"pid"`
	ClientName      string `json:"clientName"`
	ClientVersion   string `json:"clientVersion"`
	ProtocolVersion string `json:"protocolVersion"`
	ShimVersion     string `json:"shimVersion"`
	Dir             string `json:"dir"`
	ConfigFile      string `json:"configFile"`
	StartedMs       int64  `json:"startedUnixMs"`
	Tools           int32  `json:"tools"`
	Calls           int64  `json:"calls"`
	CallsInFlight   int32  `json:"callsInFlight"`
	CallTimeUs      int64  `json:"callTimeUs"`
	MemoryBytes     int64  `json:"memoryBytes"`
	CPUTimeMs       int64  `json:"cpuTimeMs"`
}

// savings compares with each session running its own copy of the servers that run now.
type savings struct {
	Processes int `json:"processes"`
	// MemoryBytes is net of the daemon and the shims, and never below 0.
	MemoryBytes int64 `json:"memoryBytes"`
}

func takeSnapshot(ctx context.Context, daemon *control.Client, caller *pb.Caller) (snapshot, error) {
	current, err := daemon.Status(ctx, caller)
	if err != nil {
		return snapshot{}, err
	}
	now, forest, d := time.Now(), usage.Scan(ctx), current.GetDaemon()
	own := usage.Of(ctx, d.GetPid())
	snap := snapshot{taken: now, Problems: current.Problems, Daemon: &daemonStatus{
		PID: d.GetPid(), Version: d.GetVersion(), Origin: d.GetOrigin(), Stopping: d.GetStopping(),
		StartedMs: d.GetStartedUnixMs(), UptimeMs: now.UnixMilli() - d.GetStartedUnixMs(),
		MemoryBytes: own.Memory, CPUTimeMs: own.CPU.Milliseconds(), HeapBytes: d.GetHeapBytes(), Goroutines: d.GetGoroutines(),
	}}
	saved := -own.Private
	for _, s := range current.Servers {
		tree := forest.Tree(ctx, s.Pid)
		snap.Servers = append(snap.Servers, newServerStatus(s, tree))
		spared := max(0, len(s.SessionIds)-1)
		snap.Savings.Processes += spared * tree.Processes
		saved += int64(spared) * tree.Private
	}
	for _, s := range current.Sessions {
		shim := usage.Of(ctx, s.Pid)
		snap.Sessions = append(snap.Sessions, newSessionStatus(s, shim))
		saved -= shim.Private
	}
	snap.Savings.MemoryBytes = max(0, saved)
	return snap, nil
}

func newServerStatus(s *pb.Server, tree usage.Usage) serverStatus {
	return serverStatus{
		Name: s.Name, State: s.State, Mode: s.Mode, PID: s.Pid, Tools: s.Tools, Resources: s.Resources, Prompts: s.Prompts,
		Calls: s.Calls, FailedCalls: s.FailedCalls, CallsInFlight: s.CallsInFlight, CallTimeUs: s.CallTimeUs,
		Restarts: s.Restarts, LastError: s.LastError, Warnings: s.Warnings, Differs: s.Differs,
		ConfigFile: s.ConfigFile, Target: s.Target, Dir: s.Dir, ProtocolVersion: s.ProtocolVersion,
		StartedMs: s.StartedUnixMs, SessionIDs: s.SessionIds, InstanceID: s.InstanceId,
		Processes: tree.Processes, MemoryBytes: tree.Memory, CPUTimeMs: tree.CPU.Milliseconds(),
	}
}

func newSessionStatus(s *pb.Session, shim usage.Usage) sessionStatus {
	return sessionStatus{
		ID: s.Id, PID: s.Pid, ClientName: s.ClientName, ClientVersion: s.ClientVersion,
		ProtocolVersion: s.ProtocolVersion, ShimVersion: s.ShimVersion, Dir: s.Dir, ConfigFile: s.ConfigFile,
		StartedMs: s.StartedUnixMs, Tools: s.Tools, Calls: s.Calls, CallsInFlight: s.CallsInFlight, CallTimeUs: s.CallTimeUs,
		MemoryBytes: shim.Memory, CPUTimeMs: shim.CPU.Milliseconds(),
	}
}

// only narrows s to the instances of one server and the sessions that use them.
func (s snapshot) only(name string) snapshot {
	s.Servers = slices.DeleteFunc(slices.Clone(s.Servers), func(server serverStatus) bool { return server.Name != name })
	s.Sessions = slices.DeleteFunc(slices.Clone(s.Sessions), func(session sessionStatus) bool {
		return !slices.ContainsFunc(s.Servers, func(server serverStatus) bool { return slices.Contains(server.SessionIDs, session.ID) })
	})
	return s
}

// since is how long before the snapshot something began.
func (s snapshot) since(unixMs int64) time.Duration { return s.taken.Sub(time.UnixMilli(unixMs)) }
