package shim

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/mcpmux/mcpmux/internal/ipc"
	pb "github.com/mcpmux/mcpmux/proto/mcpmux/v1"
)

var errTurnedAway = errors.New("mcpmuxd took no session")

// stream is one session on a connection of its own.
type stream struct {
	pb.SessionService_AttachClient
	client *grpc.ClientConn
	conn   *countingConn
}

type countingConn struct {
	net.Conn
	written atomic.Int64
}

// Write counts in advance, so that the count is never short while a write is under way.
func (c *countingConn) Write(b []byte) (int, error) {
	c.written.Add(int64(len(b)))
	n, err := c.Conn.Write(b)
	c.written.Add(int64(n - len(b)))
	return n, err
}

// openStream returns once the daemon has taken the session, so that nothing is sent to one that will not run it.
func openStream(ctx context.Context, conn net.Conn, hello *pb.Hello) (*stream, error) {
	s := &stream{conn: &countingConn{Conn: conn}}
	var err error
	if s.client, err = ipc.Client(s.conn); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	silence := time.AfterFunc(attachTime, s.close)
	defer silence.Stop()
	if s.SessionService_AttachClient, err = pb.NewSessionServiceClient(s.client).Attach(ctx); err == nil {
		// Recv gives the cause if Send fails.
		_ = s.Send(&pb.AttachRequest{Hello: hello})
		_, err = s.Recv()
	}
	if err == nil {
		return s, nil
	}
	s.close()
	if status.Code(err) == codes.Unavailable {
		return nil, fmt.Errorf("%w: %s", errTurnedAway, status.Convert(err).Message())
	}
	return nil, fmt.Errorf("opening a session: %w", err)
}

func (s *stream) close() {
	_ = s.client.Close()
	_ = s.conn.Close()
}
