package control

import (
	"context"

	pb "github.com/mcpmux/mcpmux/proto/mcpmux/v1"
)

// UpgradeServers implements the RPC.
func (c *Control) UpgradeServers(ctx context.Context, request *pb.UpgradeServersRequest) (*pb.UpgradeServersResponse, error) {
	upgrades, err := c.Gateway.Upgrade(ctx, Caller(request.GetCaller()), request.GetNames(), request.GetUndo())
	response := &pb.UpgradeServersResponse{}
	for _, u := range upgrades {
		response.Upgrades = append(response.Upgrades, &pb.Upgrade{
			Server: text(u.Server), Package: text(u.Package), OldVersion: text(u.Old), NewVersion: text(u.New),
			Unchecked: text(u.Unchecked), Error: text(u.Fault), Restarted: int32(u.Restarted), PublishedUnixMs: unixMillis(u.Published),
			HeldBack: text(u.HeldBack),
		})
	}
	return response, statusOf(err)
}
