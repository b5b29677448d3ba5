package control

import (
	"sync/atomic"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"

	"github.com/mcpmux/mcpmux/daemon/internal/gateway"
	"github.com/mcpmux/mcpmux/daemon/internal/router"
	"github.com/mcpmux/mcpmux/daemon/internal/session"
	"github.com/mcpmux/mcpmux/internal/ipc"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
	pb "github.com/mcpmux/mcpmux/proto/mcpmux/v1"
)

// Sessions is the session service.
type Sessions struct {
	pb.UnimplementedSessionServiceServer
	Gateway *gateway.Gateway
	// Farewell is what a session that the gateway ends is told.
	Farewell func() pb.Farewell
}

// Attach carries one session.
func (service *Sessions) Attach(stream pb.SessionService_AttachServer) error {
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	hello := first.GetHello()
	if hello == nil {
		return status.Error(codes.InvalidArgument, "the first request must hold the hello")
	}
	facts := callerFacts(hello.GetCaller())
	facts.Only = hello.GetOnly()
	s, err := service.Gateway.Attach(session.Options{
		Options:     router.Options{Facts: facts, Passthrough: hello.GetPassthrough(), Search: hello.GetSearch()},
		ResumeState: hello.GetResumeState(), PID: int(hello.GetPid()), ShimVersion: hello.GetVersion(),
	})
	if err != nil {
		return status.Error(codes.Unavailable, err.Error())
	}
	defer service.Gateway.Detach(s)
	if err := stream.Send(&pb.AttachResponse{SessionId: s.Options.Facts.ID}); err != nil {
		return err
	}

	// The stream's end, which follows this function's, ends the goroutine.
	var hungUp atomic.Bool
	go func() {
		for request, err := first, error(nil); err == nil; request, err = stream.Recv() {
			if message := request.GetMessage(); len(message) > 0 {
				s.Receive(jsonrpc.Own(message).OneLine())
			}
		}
		hungUp.Store(true)
		s.Close(nil)
	}()
	for frame, ok := s.Next(); ok; frame, ok = s.Next() {
		if err := stream.SendMsg(wireFrame(frame)); err != nil {
			return err
		}
	}
	if hungUp.Load() {
		return nil
	}
	return stream.Send(&pb.AttachResponse{Farewell: service.Farewell()})
}

func wireFrame(frame session.Frame) *ipc.Frame {
	wire := &ipc.Frame{Rest: pb.AttachResponse{SettledIds: frame.Settled, ResumeState: frame.ResumeState}}
	for _, part := range frame.Messages.Parts() {
		// Unlike a plain slice, this lets go of a large part once it is written. gRPC keeps the last list of buffers.
		wire.Messages = append(wire.Messages, mem.NewBuffer(&part, mem.NopBufferPool{}))
	}
	return wire
}
