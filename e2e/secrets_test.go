//go:build unix

package e2e

import (
	"fmt"
	"strings"
	"testing"
)

func TestAStoredSecretReachesNeitherCatalogsNorLogs(t *testing.T) {
	h := newHome(t)
	set := h.Command("mcpctl", "secret", "set", "key")
	set.Stdin = strings.NewReader(`hunter2&"é/hunter3`)
	equal(t, "the exit code of secret set", h.Run(set).Code, 0)
	h.Servers(obj{
		"a":     h.Fake("a", "-instructions", "Connected with ${secret:key}").Entry(),
		"plain": h.Fake("plain", "-tools", "stored", "-instructions", "In eu-west-1").Entry(obj{"env": obj{"REGION": "eu-west-1"}}),
	})
	c := h.Connect(options{})
	c.MustCall("a__stderr", obj{"text": `{"key":"hunter2\u0026\"\u00e9\/hunter3"} logged`})
	waitLog(t, h, "a", `{"key":"***"} logged`)
	c.WaitTool("plain__stored")
	waitCatalog(t, h, "eu-west-1")
	c.Close()
	h.MustCtl("stop")
	files := stateFiles(h)
	delete(files, h.Layout.State("secrets.json"))
	lacks(t, "the state folder", fmt.Sprint(files), "hunter2", "hunter3")
	lacks(t, "the log", h.Read(h.Layout.ServerLog("a")), "hunter2", "hunter3")
	contains(t, "the instructions after a restart", instructions(h.Connect(options{})), "In eu-west-1")
}
