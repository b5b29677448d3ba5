//go:build unix

package rpc

import (
	"os"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/mcpmux/mcpmux/internal/ipc"
	"github.com/mcpmux/mcpmux/internal/paths"
)

func TestClientTakesLargeMessagesAndNeverRedials(t *testing.T) {
	layout := paths.Under(t.TempDir())
	server := grpc.NewServer(ServerOptions()...)
	grpc_health_v1.RegisterHealthServer(server, health.NewServer())
	l, err := ipc.Listen(layout)
	if err != nil {
		t.Fatal(err)
	}
	defer os.Remove(ipc.OuterLock(layout))
	go func() { _ = server.Serve(l) }()
	defer server.Stop()
	conn, err := ipc.Dial(t.Context(), layout)
	if err != nil {
		t.Fatal(err)
	}
	client, err := Client(conn)
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	check := func(service string) codes.Code {
		_, err := grpc_health_v1.NewHealthClient(client).Check(t.Context(), &grpc_health_v1.HealthCheckRequest{Service: service})
		return status.Code(err)
	}
	if got := check(strings.Repeat("x", 9<<20)); got != codes.NotFound {
		t.Errorf("a large request: %v", got)
	}
	_ = conn.Close()
	for range 3 {
		if got := check(""); got != codes.Unavailable {
			t.Errorf("after the break: %v", got)
		}
	}
}
