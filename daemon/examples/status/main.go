// Command status asks a running mcpmuxd about its servers through the gRPC
// control API. Its argument is the daemon's socket.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	mcpmuxv1 "github.com/mcpmux/mcpmux/proto/mcpmux/v1"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: status SOCKET")
	}
	if err := printStatus(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func printStatus(socket string) error {
	// The socket is open to its owner alone, so there is nothing for TLS to add.
	conn, err := grpc.NewClient("unix:"+socket, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return err
	}
	defer conn.Close()
	status, err := mcpmuxv1.NewControlServiceClient(conn).GetStatus(context.Background(), &mcpmuxv1.GetStatusRequest{})
	if err != nil {
		return err
	}
	for _, server := range status.GetServers() {
		fmt.Printf("%q is %s, with %d tools\n", server.GetName(), server.GetState(), server.GetTools())
	}
	return nil
}
