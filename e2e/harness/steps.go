package harness

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

// ToolsChanged is the method of the notification.
const ToolsChanged = "notifications/tools/list_changed"

// NewParallel is New for a test that runs beside others.
func NewParallel(t *testing.T) *Home {
	t.Helper()
	t.Parallel()
	return New(t)
}

// InBothEras runs a test with a legacy and with a modern client.
func InBothEras(t *testing.T, test func(t *testing.T, h *Home, client Options)) {
	t.Helper()
	t.Parallel()
	for _, era := range Eras {
		t.Run(era, func(t *testing.T) { test(t, NewParallel(t), Options{Version: era}) })
	}
}

// OneServer configures the fake server as "a".
func OneServer(h *Home, keys Obj, flags ...string) *Fake {
	fake := h.Fake("a", flags...)
	h.Servers(Obj{"a": fake.Entry(keys)})
	return fake
}

// GatewayStatus returns a server's object in the text of gateway_status.
func GatewayStatus(c *Client, server string) gjson.Result {
	return gjson.Get(c.MustCall("gateway_status", nil), `#(name=="`+server+`")`)
}

// Instructions returns those of the handshake.
func Instructions(c *Client) string { return c.Opening.Get("result.instructions").Str }

// Hold starts a call that waits at a gate, and returns its id once the server has it.
func Hold(c *Client, fake *Fake, server, gate string) string {
	before := len(fake.Received("tools/call"))
	id := c.StartCall(server+"__hold", Obj{"gate": gate})
	fake.Wait("tools/call", before+1)
	return id
}

// Runs counts how often a tool was called at any instance.
func Runs(fake *Fake, tool string) int {
	return len(slices.DeleteFunc(fake.Received("tools/call"), func(r Record) bool { return r.Get("params.name").Str != tool }))
}

// WaitSessions waits until the daemon has that many.
func WaitSessions(h *Home, count int) Status {
	return h.WaitStatus("the number of sessions to settle", func(s Status) bool { return len(s.GetSessions()) == count })
}

// StateFiles returns the text of each file that the daemon keeps, by path, without its logs.
// StateFiles returns the contents of the state folder by path, less the logs.
func StateFiles(h *Home) map[string]string {
	files := map[string]string{}
	// Temporary files come and go during the walk.
	_ = filepath.WalkDir(h.Layout.StateDir, func(path string, entry fs.DirEntry, err error) error {
		if path == h.Layout.State("logs") {
			return filepath.SkipDir
		}
		if err == nil && entry.Type().IsRegular() {
			files[path] = h.Read(path)
		}
		return nil
	})
	return files
}

// WaitCatalog waits until a stored catalog has the tool.
func WaitCatalog(t *testing.T, h *Home, tool string) {
	t.Helper()
	Eventually(t, "a stored catalog with "+tool, func() bool { return strings.Contains(fmt.Sprint(StateFiles(h)), tool) })
}

// WaitLog waits until the server's log has the text.
func WaitLog(t *testing.T, h *Home, server, text string) {
	t.Helper()
	Eventually(t, fmt.Sprintf("%q in the log of %s", text, server), func() bool {
		return strings.Contains(h.Read(h.Layout.ServerLog(server)), text)
	})
}
