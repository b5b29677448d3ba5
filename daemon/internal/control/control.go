// Package control holds the control and call services. It only translates: protos to calls
// of the gateway, and errors to status codes.
package control

import (
	"context"
	"errors"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/mcpmux/mcpmux/daemon/internal/events"
	"github.com/mcpmux/mcpmux/daemon/internal/gateway"
	"github.com/mcpmux/mcpmux/daemon/internal/pins"
	"github.com/mcpmux/mcpmux/daemon/internal/plan"
	"github.com/mcpmux/mcpmux/internal/inventory"
	"github.com/mcpmux/mcpmux/internal/privacy"
	pb "github.com/mcpmux/mcpmux/proto/mcpmux/v1"
)

// A Host is the process that the gateway runs in.
type Host interface {
	Describe() *pb.Daemon
	// Reload also looks secrets up again, and returns the faults of whole files.
	Reload() []string
	// KeepRunning calls off the exit when idle, unless that has begun.
	KeepRunning()
	Shutdown(restart bool)
	// Stopping is closed once the daemon has begun to end.
	Stopping() <-chan struct{}
}

// Control is the control service.
type Control struct {
	pb.UnimplementedControlServiceServer
	Gateway *gateway.Gateway
	Host    Host
}

// GetStatus implements the RPC.
func (c *Control) GetStatus(_ context.Context, request *pb.GetStatusRequest) (*pb.GetStatusResponse, error) {
	var caller *plan.Session
	if request.GetCaller() != nil {
		caller = new(Caller(request.GetCaller()))
	}
	servers, problems := c.Gateway.Servers(caller)
	response := &pb.GetStatusResponse{Daemon: c.Host.Describe(), Servers: serverMessages(servers, request.GetCommandLines()), Problems: texts(problems)}
	if caller != nil && caller.Dir != "" {
		if err := privacy.CheckFolder(caller.Dir); err != nil {
			response.FolderError = text(err.Error())
		}
	}
	for _, s := range c.Gateway.Sessions() {
		response.Sessions = append(response.Sessions, sessionMessage(s))
	}
	return response, nil
}

// StartServers implements the RPC.
func (c *Control) StartServers(ctx context.Context, request *pb.StartServersRequest) (*pb.StartServersResponse, error) {
	servers, err := c.Gateway.Run(ctx, gateway.Start, Caller(request.GetCaller()), request.GetNames())
	return &pb.StartServersResponse{Servers: serverMessages(servers, false)}, statusOf(err)
}

// StopServers implements the RPC.
func (c *Control) StopServers(ctx context.Context, request *pb.StopServersRequest) (*pb.StopServersResponse, error) {
	servers, err := c.Gateway.Run(ctx, gateway.Stop, Caller(request.GetCaller()), request.GetNames())
	return &pb.StopServersResponse{Servers: serverMessages(servers, false)}, statusOf(err)
}

// RestartServers implements the RPC.
func (c *Control) RestartServers(ctx context.Context, request *pb.RestartServersRequest) (*pb.RestartServersResponse, error) {
	servers, err := c.Gateway.Run(ctx, gateway.Restart, Caller(request.GetCaller()), request.GetNames())
	return &pb.RestartServersResponse{Servers: serverMessages(servers, false)}, statusOf(err)
}

// Reload implements the RPC.
func (c *Control) Reload(context.Context, *pb.ReloadRequest) (*pb.ReloadResponse, error) {
	return &pb.ReloadResponse{Problems: texts(c.Host.Reload())}, nil
}

// KeepRunning implements the RPC.
func (c *Control) KeepRunning(context.Context, *pb.KeepRunningRequest) (*pb.KeepRunningResponse, error) {
	c.Host.KeepRunning()
	return &pb.KeepRunningResponse{Daemon: c.Host.Describe()}, nil
}

// Shutdown implements the RPC.
func (c *Control) Shutdown(_ context.Context, request *pb.ShutdownRequest) (*pb.ShutdownResponse, error) {
	c.Host.Shutdown(request.GetRestart())
	return &pb.ShutdownResponse{Daemon: c.Host.Describe()}, nil
}

// WatchEvents implements the RPC.
func (c *Control) WatchEvents(request *pb.WatchEventsRequest, stream pb.ControlService_WatchEventsServer) error {
	return untilStopping(stream.Context(), c.Host, func(ctx context.Context) error {
		return c.Gateway.History().Watch(ctx, request.GetFollow(), func(e events.Event) error {
			if server := request.GetServer(); server != "" && e.Server != server {
				return nil
			}
			return stream.Send(eventMessage(e))
		})
	})
}

// untilStopping ends a stream with the daemon, which would otherwise wait for it.
func untilStopping(ctx context.Context, host Host, watch func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-host.Stopping():
			cancel()
		case <-ctx.Done():
		}
	}()
	err := watch(ctx)
	if errors.Is(err, context.Canceled) {
		return status.Error(codes.Unavailable, gateway.ErrClosing.Error())
	}
	return err
}

// ListTools implements the RPC.
func (c *Control) ListTools(ctx context.Context, request *pb.ListToolsRequest) (*pb.ListToolsResponse, error) {
	reach := gateway.NoWrapped
	if request.GetImported() {
		reach = gateway.AllWrapped
	} else if request.GetWrapped() {
		reach = gateway.OpenWrapped
	}
	caller := Caller(request.GetCaller())
	caller.Elicitation = request.GetElicitation()
	servers, tools, err := c.Gateway.Tools(ctx, caller, request.GetServer(), reach)
	if request.GetQuery() != "" {
		tools = gateway.Search(tools, request.GetQuery(), 10)
	}
	response := &pb.ListToolsResponse{Servers: serverMessages(servers, false)}
	for _, tool := range tools {
		response.Tools = append(response.Tools, &pb.Tool{
			Server: text(tool.Server), ServerId: text(tool.ServerID), Name: text(tool.Name), ExposedName: tool.Exposed,
			Definition: tool.Definition.Bytes(), Withheld: text(tool.Withheld),
		})
	}
	return response, statusOf(err)
}

// FindServer implements the RPC.
func (c *Control) FindServer(_ context.Context, request *pb.FindServerRequest) (*pb.FindServerResponse, error) {
	find, name := c.Gateway.FindServer, request.GetServer()
	switch by := request.GetBy().(type) {
	case *pb.FindServerRequest_Tool:
		find, name = c.Gateway.FindTool, by.Tool
	case *pb.FindServerRequest_Wrapped:
		find, name = c.Gateway.FindWrapped, by.Wrapped
	}
	found, err := find(Caller(request.GetCaller()), name)
	return &pb.FindServerResponse{
		Name: text(found.Name), Key: text(found.Key), Wrapped: found.As != nil, Mode: string(found.Mode), Tool: found.Tool,
		LosesState: found.LosesState(),
	}, statusOf(err)
}

// GetPinChanges implements the RPC.
func (c *Control) GetPinChanges(ctx context.Context, request *pb.GetPinChangesRequest) (*pb.GetPinChangesResponse, error) {
	changes, digest, err := c.Gateway.PinChanges(ctx, Caller(request.GetCaller()), request.GetServer())
	response := &pb.GetPinChangesResponse{Digest: digest}
	for _, change := range changes {
		response.Changes = append(response.Changes,
			&pb.PinChange{Tool: text(change.Tool), Pinned: change.Pinned.Bytes(), Current: change.Current.Bytes()})
	}
	return response, statusOf(err)
}

// ApprovePinChanges implements the RPC.
func (c *Control) ApprovePinChanges(ctx context.Context, request *pb.ApprovePinChangesRequest) (*pb.ApprovePinChangesResponse, error) {
	err := c.Gateway.Approve(ctx, Caller(request.GetCaller()), request.GetServer(), request.GetDigest())
	return &pb.ApprovePinChangesResponse{}, statusOf(err)
}

func statusOf(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, inventory.ErrUnknown):
		return status.Error(codes.NotFound, err.Error())
	case errors.Is(err, inventory.ErrAmbiguous):
		return status.Error(codes.InvalidArgument, err.Error())
	case errors.Is(err, gateway.ErrCannotApprove), errors.Is(err, gateway.ErrOutOfReach):
		return status.Error(codes.FailedPrecondition, err.Error())
	case errors.Is(err, pins.ErrStale):
		return status.Error(codes.Aborted, err.Error())
	}
	return status.FromContextError(err).Err()
}
