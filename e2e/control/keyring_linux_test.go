package control

import (
	"net"
	"testing"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

func TestOnlyItsServerWaitsForAKeyringThatDoesNotAnswer(t *testing.T) {
	h := harness.NewParallel(t)
	// The keyring is reached over the session bus, and this one says nothing.
	bus, err := net.Listen("unix", h.Path("bus"))
	if err != nil {
		t.Fatal(err)
	}
	defer bus.Close()
	h.Env = append(h.Env, "DBUS_SESSION_BUS_ADDRESS=unix:path="+h.Path("bus"))
	h.Write(h.Layout.State("secrets.json"), `{"version":1,"data":{"key":{"items":["key.AAAAAA.0"]}}}`)
	locked := h.Fake("locked")
	h.Servers(obj{"locked": locked.Entry(obj{"env": obj{"KEY": "${secret:key}"}}), "other": h.Fake("other").Entry()})

	for range 2 {
		h.Connect(options{}).Whoami("other")
	}
	harness.Contains(t, "status", h.MustCtl("status"), "locked", "other")
	// Had any of that waited for the lookup, it would have ended with an error by now.
	harness.Equal(t, "the error of the server that waits", h.Status().Server("locked").GetLastError(), "")

	c := h.Connect(options{})
	waiting := c.StartCall("locked__whoami", nil)
	c.Whoami("other")
	harness.Equal(t, "replies to a call of the server that waits", len(c.Replies(waiting)), 0)

	_ = bus.Close()
	harness.Fails(t, c.Reply(waiting), "keyring")
	harness.Contains(t, "its error once the keyring has failed", h.WaitState("locked", "withheld").GetLastError(), "keyring")
	harness.Equal(t, "its starts", len(locked.Starts()), 0)
}
