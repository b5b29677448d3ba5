package control

import (
	"strings"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/events"
	"github.com/mcpmux/mcpmux/daemon/internal/gateway"
	"github.com/mcpmux/mcpmux/daemon/internal/plan"
	"github.com/mcpmux/mcpmux/daemon/internal/session"
	pb "github.com/mcpmux/mcpmux/proto/mcpmux/v1"
)

func callerFacts(caller *pb.Caller) plan.Session {
	facts := plan.Session{Dir: string(caller.GetDir()), ConfigFile: string(caller.GetConfigFile()), Env: make([]string, len(caller.GetEnv()))}
	for n, variable := range caller.GetEnv() {
		facts.Env[n] = string(variable)
	}
	return facts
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

func serverMessages(servers []gateway.Server) (messages []*pb.Server) {
	for _, server := range servers {
		row, report := server.Row, server.Report
		message := &pb.Server{
			Name: text(row.Name), State: string(report.State), Mode: string(row.Mode), Pid: int32(report.PID),
			Tools: int32(report.Tools), Resources: int32(report.Resources), Prompts: int32(report.Prompts),
			Calls: report.Calls, FailedCalls: report.FailedCalls, CallsInFlight: int32(report.InFlight),
			CallTimeUs: report.CallTime.Microseconds(), Restarts: int32(report.Restarts),
			LastError: text(report.LastError), Warnings: texts(report.Warnings), Differs: text(row.Differs),
			ConfigFile: text(row.File), Target: text(report.Target), ProtocolVersion: text(report.Revision),
			StartedUnixMs: unixMillis(report.StartedAt), SessionIds: row.Sessions, InstanceId: row.ID,
		}
		if row.Instance != nil {
			message.Dir = text(row.Instance.Launch.Dir)
		}
		messages = append(messages, message)
	}
	return messages
}

func sessionMessage(s *session.Session) *pb.Session {
	status := s.Status()
	return &pb.Session{
		Id: s.Options.Facts.ID, Pid: int32(s.Options.PID), ShimVersion: s.Options.ShimVersion,
		ClientName: text(status.ClientName), ClientVersion: text(status.ClientVersion), ProtocolVersion: status.Revision,
		Dir: text(s.Options.Facts.Dir), ConfigFile: text(status.ProjectFile), StartedUnixMs: unixMillis(s.Started),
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
