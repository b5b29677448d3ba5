// Package rpc holds the gRPC settings of the daemon and of its clients. It is apart from
// package ipc, which finds the socket, so that the shim does not link gRPC.
package rpc

import (
	"context"
	"fmt"
	"math"
	"net"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"

	"github.com/mcpmux/mcpmux/internal/ipc"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

const (
	maxFrameBytes = 2*jsonrpc.MaxMessageBytes + 1<<20
	// A fixed window spares the pings with which gRPC would size one.
	windowBytes = 4 << 20
	// A large result takes fewer system calls.
	writeBytes = 128 << 10
)

// Client speaks gRPC over conn and no other connection: once that breaks, every
// call fails, so a caller never reaches a later daemon unawares. Closing the
// client closes conn, provided that it has made a call.
func Client(conn net.Conn, options ...grpc.DialOption) (*grpc.ClientConn, error) {
	unused := make(chan net.Conn, 1)
	unused <- conn
	close(unused)
	client, err := grpc.NewClient("passthrough:///mcpmuxd", append([]grpc.DialOption{
		grpc.WithContextDialer(func(context.Context, string) (net.Conn, error) {
			if conn, ok := <-unused; ok {
				return conn, nil
			}
			return nil, ipc.ErrDown
		}),
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithIdleTimeout(0),
		grpc.WithDisableRetry(),
		grpc.WithDisableServiceConfig(),
		grpc.WithStaticStreamWindowSize(windowBytes),
		grpc.WithStaticConnWindowSize(windowBytes),
		grpc.WithDefaultCallOptions(grpc.ForceCodecV2(newCodec()), grpc.MaxCallRecvMsgSize(maxFrameBytes), grpc.MaxCallSendMsgSize(maxFrameBytes)),
	}, options...)...)
	if err != nil {
		_ = conn.Close()
		return nil, fmt.Errorf("setting up gRPC: %w", err)
	}
	return client, nil
}

// ServerOptions are the daemon's counterpart of the settings in Client.
func ServerOptions() []grpc.ServerOption {
	return []grpc.ServerOption{
		grpc.ForceServerCodecV2(newCodec()),
		// By default a client that is suspended for two hours would lose its session. A local socket tells of a peer's end.
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: math.MaxInt64}),
		grpc.WriteBufferSize(writeBytes),
		grpc.MaxRecvMsgSize(maxFrameBytes),
		grpc.MaxSendMsgSize(maxFrameBytes),
		grpc.StaticStreamWindowSize(windowBytes),
		grpc.StaticConnWindowSize(windowBytes),
	}
}
