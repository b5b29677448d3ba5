package calls

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/mcpmux/mcpmux/ctl/internal/cmd/tools"
	"github.com/mcpmux/mcpmux/ctl/internal/control"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	"github.com/mcpmux/mcpmux/internal/ipc"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
	pb "github.com/mcpmux/mcpmux/proto/mcpmux/v1"
)

func (o *options) showOne(ctx context.Context, c *ui.Console, id int64) error {
	daemon, err := control.Ensure(ctx, ipc.OnDemand)
	if err != nil {
		return err
	}
	defer daemon.Close()
	whole, err := daemon.GetCall(ctx, &pb.GetCallRequest{Id: id})
	switch {
	case err != nil:
		return errors.New(err.Error()) // Its code would pass for that of an unknown server.
	case o.replay:
		return o.runAgain(ctx, c, whole)
	case o.asJSON:
		described := describe(whole.Call)
		described.Arguments, described.Result = jsonrpc.Own(whole.Arguments), jsonrpc.Own(whole.Result)
		return c.Out.JSONLine(described)
	}
	return printCall(c.Out, whole)
}

func (o *options) runAgain(ctx context.Context, c *ui.Console, whole *pb.GetCallResponse) error {
	request, err := Replay(whole)
	if err != nil {
		return err
	}
	if !o.yes {
		c.Err.Printf("%s of %s, in %s, with:\n", ui.Bold(request.Tool), ui.Bold(request.Server), ui.Path(whole.Call.Project))
		if err := c.Err.JSON(request.Arguments); err != nil {
			return err
		}
	}
	if err := c.Confirm(ctx, "Run it again?", o.yes); err != nil {
		return err
	}
	stop := c.Spin("Calling " + request.Tool)
	result, err := tools.Call(ctx, request)
	if stop(); err != nil {
		return err
	}
	return tools.PrintResult(c, request.Tool, result, o.asJSON)
}

// Replay returns the request for tools.Call that repeats a call: in its project, with this process's environment.
func Replay(whole *pb.GetCallResponse) (tools.Request, error) {
	c := whole.Call
	var obstacle string
	switch info, err := os.Stat(c.Project); {
	case c.Tool == "" || c.Server == "":
		obstacle = "only a call of a server's tool can"
	case !c.Recorded:
		obstacle = "its arguments were not kept; for later calls, run " + recordCommand(c)
	case len(whole.Arguments) == 0:
		obstacle = "its arguments were too large to keep, or have been removed to make room"
	case whole.ArgumentsMasked:
		obstacle = "its arguments held a secret, which was not kept"
	case err != nil || !info.IsDir():
		obstacle = "its project, " + ui.Path(c.Project) + ", is gone"
	}
	if obstacle != "" {
		return tools.Request{}, fmt.Errorf("call %d cannot be run again: %s", c.Id, obstacle)
	}
	caller, err := control.NewCaller(c.ConfigFile)
	if err != nil {
		return tools.Request{}, err
	}
	caller.Dir = []byte(c.Project)
	return tools.Request{Caller: caller, Server: c.Server, Tool: c.Tool, Recorded: true, Wrapped: c.Wrapped, Arguments: jsonrpc.Own(whole.Arguments)}, nil
}
