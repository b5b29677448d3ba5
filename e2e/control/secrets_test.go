//go:build unix

package control

import (
	"fmt"
	"strings"
	"testing"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

func TestAStoredSecretReachesNeitherCatalogsNorLogs(t *testing.T) {
	h := harness.NewParallel(t)
	set := h.Command("mcpctl", "secret", "set", "key")
	set.Stdin = strings.NewReader(`hunter2&"é/hunter3`)
	harness.Equal(t, "the exit code of secret set", h.Run(set).Code, 0)
	h.Servers(obj{
		"a":     h.Fake("a", "-instructions", "Connected with ${secret:key}").Entry(),
		"plain": h.Fake("plain", "-tools", "stored", "-instructions", "In eu-west-1").Entry(obj{"env": obj{"REGION": "eu-west-1"}}),
	})
	c := h.Connect(options{})
	c.MustCall("a__stderr", obj{"text": `{"key":"hunter2\u0026\"\u00e9\/hunter3"} logged`})
	harness.WaitLog(t, h, "a", `{"key":"***"} logged`)
	c.WaitTool("plain__stored")
	harness.WaitCatalog(t, h, "eu-west-1")
	c.Close()
	h.MustCtl("stop")
	files := harness.StateFiles(h)
	delete(files, h.Layout.State("secrets.json"))
	harness.Lacks(t, "the state folder", fmt.Sprint(files), "hunter2", "hunter3")
	harness.Lacks(t, "the log", h.Read(h.Layout.ServerLog("a")), "hunter2", "hunter3")
	harness.Contains(t, "the instructions after a restart", harness.Instructions(h.Connect(options{})), "In eu-west-1")
}
