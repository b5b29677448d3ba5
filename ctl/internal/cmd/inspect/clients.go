package inspect

import (
	"cmp"
	"slices"
	"strings"

	"github.com/mcpmux/mcpmux/ctl/internal/control"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
)

// Client is one running client. It has a session for each of its entries.
type Client struct {
	// Session is its first one, with the client's own PID and the tools and calls of all.
	Session
	Sessions []Session
	// Own are the instances that no other client uses, and OwnBytes is their memory.
	Own      []Instance
	OwnBytes int64
}

// ByClient groups the sessions by the process that started their shims, or else by their token.
func (s Snapshot) ByClient() (clients []*Client) {
	byIdentity, bySession := map[Session]*Client{}, map[string]*Client{}
	for _, session := range s.Sessions {
		// mcpctl needs no shim.
		if session.ClientName != "mcpctl" && session.ClientName != control.PageClient && session.parentPID != 0 {
			session.PID = session.parentPID
		}
		identity := Session{PID: session.PID, ClientName: session.ClientName, Token: session.Token}
		c := byIdentity[identity]
		if c == nil {
			c = &Client{Session: session}
			byIdentity[identity], clients = c, append(clients, c)
		} else {
			c.Tools, c.Calls, c.CallsInFlight = c.Tools+session.Tools, c.Calls+session.Calls, c.CallsInFlight+session.CallsInFlight
		}
		c.Sessions, bySession[session.ID] = append(c.Sessions, session), c
	}
	for _, i := range s.Servers {
		if c := bySession[cmp.Or(i.SessionIDs...)]; c != nil && !slices.ContainsFunc(i.SessionIDs, func(id string) bool { return bySession[id] != c }) {
			c.Own, c.OwnBytes = append(c.Own, i), c.OwnBytes+i.MemoryBytes
		}
	}
	return clients
}

// Place is the client's token, or else its folder. One process may work in several.
func (c *Client) Place() string {
	if c.Token != "" {
		return "token " + c.Token
	}
	var folders []string
	for _, session := range c.Sessions {
		folders = append(folders, ui.Path(session.Dir))
	}
	slices.Sort(folders)
	return strings.Join(slices.Compact(folders), ", ")
}
