package control

import (
	"cmp"
	"context"
	"errors"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/mcpmux/mcpmux/daemon/internal/gateway"
	"github.com/mcpmux/mcpmux/daemon/internal/record"
	pb "github.com/mcpmux/mcpmux/proto/mcpmux/v1"
)

// Calls is the call service.
type Calls struct {
	pb.UnimplementedCallServiceServer
	Record  *record.Record
	Gateway *gateway.Gateway
	Host    Host
}

func (c *Calls) filter(f *pb.CallFilter) record.Filter {
	filter := record.Filter{
		Server: f.GetServer(), Session: f.GetSessionId(), Client: f.GetClient(), Project: f.GetProject(),
		Outcome: f.GetOutcome(), Text: f.GetText(), Since: time.UnixMilli(f.GetSinceUnixMs()),
	}
	// An open session that has made no call must not be given an earlier daemon's.
	for _, s := range c.Gateway.Sessions() {
		if s.Options.Caller.ID == filter.Session && s.Started.After(filter.Since) {
			filter.Since = s.Started
		}
	}
	return filter
}

// ListCalls implements the RPC.
func (c *Calls) ListCalls(ctx context.Context, request *pb.ListCallsRequest) (*pb.ListCallsResponse, error) {
	const usualLimit, highestLimit = 100, 1000
	filter := c.filter(request.GetFilter())
	filter.After, filter.Before = request.GetAfterId(), request.GetBeforeId()
	page, err := c.Record.List(ctx, filter, int(min(cmp.Or(max(0, request.GetLimit()), usualLimit), highestLimit)))
	response := &pb.ListCallsResponse{More: page.More, LastId: page.LastID}
	if fault := c.Record.Fault(); fault != nil {
		response.WriteError = text(fault.Error())
	}
	for _, call := range page.Calls {
		response.Calls = append(response.Calls, callMessage(call))
	}
	return response, statusOf(err)
}

// WatchCalls implements the RPC.
func (c *Calls) WatchCalls(request *pb.WatchCallsRequest, stream pb.CallService_WatchCallsServer) error {
	filter := c.filter(request.GetFilter())
	filter.After = request.GetAfterId()
	return untilStopping(stream.Context(), c.Host, func(ctx context.Context) error {
		return c.Record.Watch(ctx, filter, func(call record.Call) error { return stream.Send(&pb.WatchCallsResponse{Call: callMessage(call)}) })
	})
}

// GetCall implements the RPC.
func (c *Calls) GetCall(ctx context.Context, request *pb.GetCallRequest) (*pb.GetCallResponse, error) {
	whole, err := c.Record.Get(ctx, request.GetId())
	if errors.Is(err, record.ErrNoCall) {
		return nil, status.Error(codes.NotFound, err.Error())
	}
	return &pb.GetCallResponse{
		Call: callMessage(whole.Call), Arguments: whole.Arguments.Bytes(), Result: whole.Result.Bytes(), ArgumentsMasked: whole.ArgumentsMasked,
	}, statusOf(err)
}

// GetCallStats implements the RPC.
func (c *Calls) GetCallStats(ctx context.Context, request *pb.GetCallStatsRequest) (*pb.GetCallStatsResponse, error) {
	stats, err := c.Record.Stats(ctx, c.filter(request.GetFilter()))
	response := &pb.GetCallStatsResponse{SinceUnixMs: unixMillis(stats.Since), Clients: texts(stats.Clients), Projects: texts(stats.Projects)}
	for _, s := range stats.Tools {
		response.Tools = append(response.Tools, &pb.ToolStats{
			Server: text(s.Server), Tool: text(s.Tool), Calls: int64(s.Calls), Errors: int64(s.Errors),
			MedianUs: s.Median.Microseconds(), P95Us: s.P95.Microseconds(), SinceUnixMs: unixMillis(s.Since),
		})
	}
	return response, statusOf(err)
}

func callMessage(c record.Call) *pb.Call {
	return &pb.Call{
		Id: c.ID, UnixMs: unixMillis(c.Arrived), SessionId: text(c.Session), Client: text(c.Client), Project: text(c.Project),
		ConfigFile: text(c.ConfigFile), Server: text(c.Server), Method: text(c.Method), Tool: text(c.Tool),
		QueuedUs: c.Queued.Microseconds(), RunningUs: c.Running.Microseconds(), RequestBytes: int64(c.RequestBytes), ResponseBytes: int64(c.ResponseBytes),
		Outcome: c.Outcome, Error: text(c.Error), Recorded: c.Recorded, Wrapped: c.Wrapped,
	}
}
