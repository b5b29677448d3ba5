package complete

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/mcpmux/mcpmux/internal/inventory"
)

// Selection prepares the items of an --only to be stored, and returns those that name no server. It writes a
// wrapped server by its key, which alone gets it, and refuses one that only its own client can start.
func Selection(ctx context.Context, dir string, environ, only []string) (unknown []string, err error) {
	list, _ := Inventory(ctx, dir)
	chosen := map[string]*inventory.Server{}
	for i := range only {
		only[i] = strings.TrimSpace(only[i])
		name, leftOut := strings.CutPrefix(only[i], "!")
		server, err := list.Find(name, dir)
		switch {
		case errors.Is(err, inventory.ErrUnknown), err == nil && !server.Wrapped() && (server.Name != name || !server.In(dir).AppliesIn(dir)):
			unknown = append(unknown, name)
			continue
		case err != nil:
			return nil, err
		case leftOut && server.Wrapped():
			return nil, fmt.Errorf("%s is wrapped, so it is served only where it is named; leave !%[1]s out", name)
		case leftOut:
			continue
		case chosen[server.Name] != nil && chosen[server.Name] != server:
			return nil, fmt.Errorf("two of these servers are named %s, and their tools could not be told apart", server.Name)
		}
		if chosen[server.Name] = server; !server.Wrapped() {
			continue
		}
		if _, err := server.In(dir).Start(dir, environ); err != nil {
			return nil, fmt.Errorf("%s cannot be served to another client: %w", name, err)
		}
		only[i] = server.Key()
	}
	return unknown, nil
}
