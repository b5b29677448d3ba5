package control

import (
	"cmp"
	"hash/maphash"
	"strconv"
	"strings"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/events"
	"github.com/mcpmux/mcpmux/daemon/internal/gateway"
	"github.com/mcpmux/mcpmux/daemon/internal/plan"
	"github.com/mcpmux/mcpmux/daemon/internal/session"
	"github.com/mcpmux/mcpmux/internal/inherited"
	"github.com/mcpmux/mcpmux/internal/known"
	"github.com/mcpmux/mcpmux/internal/redact"
	pb "github.com/mcpmux/mcpmux/proto/mcpmux/v1"
)

// Caller reads where a shim or mcpctl runs.
func Caller(caller *pb.Caller) plan.Session {
	read := plan.Session{Dir: string(caller.GetDir()), ConfigFile: string(caller.GetConfigFile()), Env: make([]string, len(caller.GetEnv()))}
	for n, variable := range caller.GetEnv() {
		read.Env[n] = string(variable)
	}
	if caller != nil && caller.GetUmask() != inherited.Umask() {
		read.Umask = caller.Umask
	}
	return read
}

// text makes a string fit for a proto, which one stray byte would otherwise fail as a whole.
func text(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }

func texts(all []string) (valid []string) {
	for _, s := range all {
		valid = append(valid, text(s))
	}
	return valid
}

func unixMillis(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMilli()
}

func serverMessages(servers []gateway.Server, commandLines bool) (messages []*pb.Server) {
	for _, server := range servers {
		row, entry, report := server.Row, server.Row.Entry, server.Report
		message := &pb.Server{
			Id: text(server.ID), Name: text(entry.Name), State: string(report.State), Mode: string(entry.Mode), ModeReason: text(entry.ModeReason), Pid: int32(report.PID),
			Tools: int32(report.Tools), Resources: int32(report.Resources), Prompts: int32(report.Prompts),
			Calls: report.Calls, FailedCalls: report.FailedCalls, CallsInFlight: int32(report.InFlight),
			CallTimeUs: report.CallTime.Microseconds(), Restarts: int32(report.Restarts), Version: text(report.Version),
			LastError: text(report.LastError), Warnings: texts(report.AllWarnings), Differs: text(row.Differs),
			ConfigFile: text(entry.File), StartedUnixMs: unixMillis(report.StartedAt), SessionIds: row.Sessions, InstanceId: row.ID(),
			StateSessionIds: report.Stakes, OutlivesDaemon: report.Lasting, AwakeReason: text(report.Awake), Sandbox: texts(server.Reach),
		}
		if report.Catalog != nil {
			message.ProtocolVersion = text(report.Catalog.Revision)
			message.Version = cmp.Or(message.Version, text(report.Catalog.Info.Get("version").Text()))
		}
		if entry.As != nil {
			// Without a launch, the folder is all that tells it from another project's.
			message.Wrapped, message.CommandId, message.Project = true, commandID(entry.As.Wrapped), text(entry.As.Dir)
		}
		for _, sample := range server.Memory {
			message.MemorySamples = append(message.MemorySamples, &pb.MemorySample{UnixMs: sample.Time.UnixMilli(), Bytes: sample.Bytes})
		}
		launch := entry.Launch
		if row.ID() != "" {
			launch = row.Server.Launch
		}
		if launch != nil {
			message.Dir, message.Project = text(launch.Dir), text(launch.Root)
			message.Target, message.MaxMemoryBytes = text(target(launch, commandLines)), entry.Launch.Policy.MaxMemoryBytes
		}
		messages = append(messages, message)
	}
	return messages
}

// The seed keeps a secret in a command line from being guessed by its id.
var commandSeed = maphash.MakeSeed()

func commandID(w *plan.Wrapped) string {
	return strconv.FormatUint(maphash.String(commandSeed, w.Command+"\x00"+strings.Join(w.Args, "\x00")), 36)
}

// target shows no argument unless asked to, since masking may miss a secret in one.
func target(launch *plan.Launch, commandLine bool) string {
	switch secrets := redact.New(launch.Secrets); {
	case launch.URL != "":
		return secrets.URL(launch.URL)
	case commandLine:
		return secrets.Command(launch.Command, launch.Args)
	default:
		return secrets.String(known.Parse(launch.Command, launch.Args).Summary())
	}
}

func sessionMessage(s *session.Session) *pb.Session {
	status := s.Status()
	return &pb.Session{
		Id: s.Options.Caller.ID, Pid: int32(s.Options.PID), ShimVersion: s.Options.ShimVersion, Token: s.Options.Token,
		ClientName: text(status.ClientName), ClientVersion: text(status.ClientVersion), ProtocolVersion: status.Revision,
		Dir: text(s.Options.Caller.Dir), ConfigFile: text(status.ProjectFile), StartedUnixMs: unixMillis(s.Started),
		Calls: status.Calls, CallsInFlight: int32(status.InFlight), CallTimeUs: status.CallTime.Microseconds(),
		Tools: int32(status.Tools), LongestToolName: text(status.LongestToolName),
	}
}

func eventMessage(e events.Event) *pb.WatchEventsResponse {
	return &pb.WatchEventsResponse{
		UnixMs: e.Time.UnixMilli(), Kind: string(e.Kind), Server: text(e.Server), SessionId: e.Session,
		Detail: text(e.Detail), DurationUs: e.Duration.Microseconds(), Outcome: e.Outcome,
	}
}
