// Package shim is the front end for the stdio shim: one gRPC stream for each session, with
// its frames and resume state. What a session leaves unanswered goes back to the shim.
package shim

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"

	"github.com/mcpmux/mcpmux/daemon/internal/control"
	"github.com/mcpmux/mcpmux/daemon/internal/gateway"
	"github.com/mcpmux/mcpmux/daemon/internal/outbox"
	"github.com/mcpmux/mcpmux/daemon/internal/plan"
	"github.com/mcpmux/mcpmux/daemon/internal/process"
	"github.com/mcpmux/mcpmux/daemon/internal/session"
	"github.com/mcpmux/mcpmux/internal/inherited"
	"github.com/mcpmux/mcpmux/internal/ipc/rpc"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
	"github.com/mcpmux/mcpmux/internal/privacy"
	pb "github.com/mcpmux/mcpmux/proto/mcpmux/v1"
)

// Service is the session service.
type Service struct {
	pb.UnimplementedSessionServiceServer
	Gateway *gateway.Gateway
	// EndReason is what a session that the gateway ends is told.
	EndReason func() pb.Farewell
}

// Attach serves one session.
func (service *Service) Attach(stream pb.SessionService_AttachServer) error {
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	hello := first.GetHello()
	if hello == nil {
		return status.Error(codes.InvalidArgument, "the first request must hold the hello")
	}
	if hello.GetWrapped() != nil {
		// The shim then runs the command itself, with the access that its client has.
		if err := checkAccess(hello); err != nil {
			return status.Error(codes.FailedPrecondition, err.Error())
		}
	}
	l := &link{stream: stream, out: outbox.New(service.Gateway.Budget()), mayWrite: make(chan struct{}, 1), gone: make(chan struct{})}
	defer l.out.Discard()
	options := optionsOf(hello)
	// A shim in a container that shares the socket gets the servers of this side.
	if parent := hello.GetParent(); parent != nil && slices.Equal(parent.GetNamespaces(), inherited.Namespaces()) {
		var children []*process.Kept
		for _, child := range parent.GetChildren() {
			children = append(children, &process.Kept{Number: child.GetNumber(), Server: child.GetServer(), Notes: child.GetNotes()})
		}
		options.Parent = service.Gateway.Supervisor().NewParent(l.out.Summon, l.gone, children)
	}
	defer close(l.gone)
	if l.session, err = service.Gateway.Attach(l.out, options); err != nil {
		return status.Error(codes.Unavailable, err.Error())
	}
	defer service.Gateway.Detach(l.session)
	if err := stream.Send(&pb.AttachResponse{SessionId: l.session.Options.Caller.ID, Wrapped: hello.GetWrapped() != nil}); err != nil {
		return err
	}
	// The stream's end, which follows this function's, ends the goroutine.
	go l.read(first)
	if err := l.write(hello.GetConfirms()); err != nil || l.hungUp.Load() {
		return err
	}
	return stream.Send(&pb.AttachResponse{Farewell: service.EndReason()})
}

// checkAccess says why a wrapped server would reach other files or hosts from here than from its shim.
func checkAccess(hello *pb.Hello) error {
	own := inherited.Access()
	for _, name := range hello.GetWrapped().GetAccess() {
		if !slices.Contains(own, name) {
			return fmt.Errorf("mcpmuxd is not in this session's %s", name)
		}
	}
	return privacy.CheckFolder(string(hello.GetCaller().GetDir()))
}

func optionsOf(hello *pb.Hello) session.Options {
	caller := control.Caller(hello.GetCaller())
	caller.Only = hello.GetOnly()
	if wrapped := hello.GetWrapped(); wrapped != nil {
		mode, confined := strings.CutSuffix(wrapped.GetMode(), "+sandbox")
		caller.Wrapped = &plan.Wrapped{Name: wrapped.GetName(), Mode: mode, Sandbox: confined, Command: string(wrapped.GetCommand())}
		for _, arg := range wrapped.GetArgs() {
			caller.Wrapped.Args = append(caller.Wrapped.Args, string(arg))
		}
	}
	return session.Options{
		Caller: caller, Passthrough: hello.GetPassthrough(), Search: hello.GetSearch(),
		ResumeState: hello.GetResumeState(), PID: int(hello.GetPid()), ShimVersion: hello.GetVersion(),
	}
}

type link struct {
	stream   pb.SessionService_AttachServer
	session  *session.Session
	out      *outbox.Outbox
	mayWrite chan struct{}
	hungUp   atomic.Bool
	// gone is closed once the session has been.
	gone chan struct{}
}

func (l *link) read(first *pb.AttachRequest) {
	for request, err := first, error(nil); err == nil; request, err = l.stream.Recv() {
		switch message := request.GetMessage(); {
		case request.GetConfirmed():
			l.letWrite()
		case request.GetInputEnded():
			l.session.EndInput()
		case len(message) > 0:
			// While this waits no confirmation can be read, so the writer must not wait for one.
			l.out.AwaitRoom(l.letWrite)
			l.session.Receive(jsonrpc.Own(message).OneLine())
		}
	}
	l.hungUp.Store(true)
	l.session.Close()
	l.letWrite()
}

func (l *link) letWrite() {
	select {
	case l.mayWrite <- struct{}{}:
	default:
	}
}

func (l *link) write(confirms bool) error {
	var beforeLarge func()
	if confirms {
		beforeLarge = l.awaitConfirmation
	}
	for frame, ok := l.out.Next(beforeLarge); ok; frame, ok = l.out.Next(beforeLarge) {
		if err := l.stream.SendMsg(wireFrame(frame)); err != nil {
			return err
		}
	}
	return nil
}

// awaitConfirmation keeps a large result in the outbox, where it counts and can be shed, until the client has read all before it.
func (l *link) awaitConfirmation() {
	if !l.hungUp.Load() && l.stream.Send(&pb.AttachResponse{Confirm: true}) == nil {
		select {
		case <-l.mayWrite:
		case <-l.stream.Context().Done():
		}
	}
}

func wireFrame(frame outbox.Frame) *rpc.Frame {
	wire := &rpc.Frame{Rest: pb.AttachResponse{SettledIds: frame.Settled, ResumeState: frame.ResumeState, HasState: frame.HasStake, Stderr: []byte(frame.Stderr)}}
	for _, summons := range frame.Summons {
		wire.Rest.Summons = append(wire.Rest.Summons, &pb.Summons{Token: summons.Token, Child: summons.Child})
	}
	if frame.ExitStatus != 0 {
		wire.Rest.ExitStatus = new(int32(frame.ExitStatus))
	}
	for _, part := range frame.Messages.Parts() {
		// Unlike a plain slice, this lets go of a large part once it is written. gRPC keeps the last list of buffers.
		wire.Messages = append(wire.Messages, mem.NewBuffer(&part, mem.NopBufferPool{}))
	}
	return wire
}
