package host

import (
	"context"
	"runtime"
	"sync"

	"google.golang.org/grpc"
)

// cores keeps the daemon on one core. A message passes through several goroutines in turn,
// and waking another core for each of them costs more than all of their work.
type cores struct {
	mu    sync.Mutex
	inUse int
}

func oneCore() *cores {
	c := &cores{}
	c.add(1)
	return c
}

func (c *cores) add(n int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.inUse += n
	runtime.GOMAXPROCS(min(c.inUse, runtime.NumCPU()))
}

// addForRequest gives a control request a core of its own, so that a long query delays no call.
func (c *cores) addForRequest(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	c.add(1)
	defer c.add(-1)
	return handle(ctx, request)
}
