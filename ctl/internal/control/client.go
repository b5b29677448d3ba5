// Package control is mcpctl's client of the daemon's gRPC API.
package control

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/mcpmux/mcpmux/ctl/internal/cli"
	"github.com/mcpmux/mcpmux/internal/autostart"
	"github.com/mcpmux/mcpmux/internal/inherited"
	"github.com/mcpmux/mcpmux/internal/ipc"
	"github.com/mcpmux/mcpmux/internal/ipc/rpc"
	"github.com/mcpmux/mcpmux/internal/paths"
	"github.com/mcpmux/mcpmux/internal/version"
	pb "github.com/mcpmux/mcpmux/proto/mcpmux/v1"
)

// AnswerTimeout bounds the calls that wait for no server.
const AnswerTimeout = 15 * time.Second

// PageClient is the client's name in the sessions of mcpctl ui.
const PageClient = "mcpctl ui"

// ErrDown ends a command that needs a running daemon.
var ErrDown error = &cli.ExitError{Code: cli.ExitDown, Cause: errors.New("mcpmuxd is not running; an MCP client starts it, or run mcpctl start")}

// ErrStopped ends a command whose daemon has gone.
var ErrStopped error = &cli.ExitError{Code: cli.ExitDown, Cause: errors.New("mcpmuxd has stopped")}

// Client is a connection to the daemon. The errors of its calls are fit to print.
type Client struct {
	pb.ControlServiceClient
	pb.CallServiceClient
	Conn *grpc.ClientConn
}

// Dial connects to the daemon, and gives ErrDown if none runs.
func Dial(ctx context.Context) (*Client, error) {
	layout, err := paths.Find()
	if err != nil {
		return nil, err
	}
	conn, err := ipc.Dial(ctx, layout)
	if errors.Is(err, ipc.ErrDown) {
		return nil, ErrDown
	} else if err != nil {
		return nil, err
	}
	return newClient(conn)
}

// Ensure connects to the daemon, and starts one if none runs.
func Ensure(ctx context.Context, origin ipc.Origin) (*Client, error) {
	layout, err := paths.Find()
	if err != nil {
		return nil, err
	}
	conn, err := autostart.Dial(ctx, layout, origin)
	if err != nil {
		return nil, err
	}
	return newClient(conn)
}

// AwaitNext connects once a daemon answers that is not stopping, and starts none.
func AwaitNext(ctx context.Context) (*Client, error) {
	for {
		if err := cli.Pause(ctx, 250*time.Millisecond); err != nil {
			return nil, err
		}
		daemon, err := Dial(ctx)
		if err == nil {
			var current *pb.GetStatusResponse
			if current, err = daemon.Status(ctx, nil); err == nil && !current.GetDaemon().GetStopping() {
				return daemon, nil
			}
			daemon.Close()
		}
		if err != nil && !errors.Is(err, ErrDown) {
			return nil, err
		}
	}
}

func newClient(conn net.Conn) (*Client, error) {
	client, err := rpc.Client(conn, grpc.WithUnaryInterceptor(
		func(ctx context.Context, method string, request, reply any, cc *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
			err := invoke(ctx, method, request, reply, cc, options...)
			// The daemon has ended between the dial and the call.
			if method == pb.ControlService_GetStatus_FullMethodName && status.Code(err) == codes.Unavailable {
				return ErrDown
			}
			return Explain(err)
		}))
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	return &Client{ControlServiceClient: pb.NewControlServiceClient(client), CallServiceClient: pb.NewCallServiceClient(client), Conn: client}, nil
}

// Close ends the connection.
func (d *Client) Close() { _ = d.Conn.Close() }

// Status asks for the status as caller sees it, who may be nil.
func (d *Client) Status(ctx context.Context, caller *pb.Caller) (*pb.GetStatusResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, AnswerTimeout)
	defer cancel()
	return d.GetStatus(ctx, &pb.GetStatusRequest{Caller: caller})
}

// rpcError is a gRPC error in a user's words. status.Code still works on it.
type rpcError struct {
	status *status.Status
	text   string
}

func (e *rpcError) Error() string              { return e.text }
func (e *rpcError) GRPCStatus() *status.Status { return e.status }

// Explain puts a gRPC error in a user's words.
func Explain(err error) error {
	s, fromGRPC := status.FromError(err)
	if err == nil || !fromGRPC {
		return err
	}
	text := s.Message()
	switch s.Code() {
	case codes.Unavailable:
		text = fmt.Sprintf("lost the connection to mcpmuxd (%s); see mcpctl logs", text)
	case codes.DeadlineExceeded:
		text = "mcpmuxd does not answer; see mcpctl logs, and end its process if it hangs"
	case codes.Unimplemented:
		text = fmt.Sprintf("the running mcpmuxd is older than mcpctl %s and cannot do this; run mcpctl restart", version.Version)
	}
	return &rpcError{status: s, text: text}
}

// Lost explains the end of a stream that was to go on.
func Lost(err error) error {
	if errors.Is(err, io.EOF) || status.Code(err) == codes.Unavailable {
		return ErrStopped
	}
	return Explain(err)
}

// NotFoundf is the error for a server's name that matches nothing. It gets a suggestion, as the daemon's does.
func NotFoundf(format string, args ...any) error {
	text := fmt.Sprintf(format, args...)
	return &rpcError{status: status.New(codes.NotFound, text), text: text}
}

// ReloadIfRunning has the daemon, if one runs, pick up a change at once.
func ReloadIfRunning(ctx context.Context) error {
	daemon, err := Dial(ctx)
	if errors.Is(err, ErrDown) {
		return nil
	} else if err != nil {
		return err
	}
	defer daemon.Close()
	_, err = daemon.Reload(ctx, &pb.ReloadRequest{})
	return err
}

// NewCaller describes this process, so that it sees the servers that a client started here would.
func NewCaller(configFile string) (*pb.Caller, error) {
	dir, err := os.Getwd()
	if err != nil {
		return nil, fmt.Errorf("finding the current folder: %w", err)
	}
	caller := &pb.Caller{Dir: []byte(dir), Umask: new(inherited.Umask())}
	for _, variable := range os.Environ() {
		caller.Env = append(caller.Env, []byte(variable))
	}
	if configFile != "" {
		if _, err := os.Stat(configFile); err != nil {
			return nil, fmt.Errorf("--config %s: %w", configFile, errors.Unwrap(err))
		}
		if configFile, err = filepath.Abs(configFile); err != nil {
			return nil, err
		}
		caller.ConfigFile = []byte(configFile)
	}
	return caller, nil
}

// ConnectAs is Ensure with NewCaller, for a command that needs the servers
// only for a moment: a daemon that it starts ends when idle.
func ConnectAs(ctx context.Context, configFile string) (*Client, *pb.Caller, error) {
	caller, err := NewCaller(configFile)
	if err != nil {
		return nil, nil, err
	}
	daemon, err := Ensure(ctx, ipc.OnDemand)
	return daemon, caller, err
}

// StatusIfRunning asks on a connection of its own, and starts no daemon. It may give ErrDown.
func StatusIfRunning(ctx context.Context, request *pb.GetStatusRequest) (*pb.GetStatusResponse, error) {
	daemon, err := Dial(ctx)
	if err != nil {
		return nil, err
	}
	defer daemon.Close()
	ctx, cancel := context.WithTimeout(ctx, AnswerTimeout)
	defer cancel()
	return daemon.GetStatus(ctx, request)
}
