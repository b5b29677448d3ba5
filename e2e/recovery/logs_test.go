//go:build unix

package recovery

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

func TestAFloodOnStderrBlocksNothingAndTheLogStaysBounded(t *testing.T) {
	h := harness.NewParallel(t)
	harness.OneServer(h, nil)
	c := h.Connect(options{})
	const flood = 40 * mib
	c.MustCall("a__stderr", obj{"bytes": flood, "text": "the last line"})
	harness.WaitLog(t, h, "a", "the last line")
	harness.Eventually(t, "the logs to be rotated and pruned", func() bool {
		files, _ := filepath.Glob(filepath.Join(filepath.Dir(h.Layout.ServerLog("a")), "*"))
		var size int64
		for _, file := range files {
			if info, err := os.Stat(file); err == nil {
				size += info.Size()
			}
		}
		return len(files) > 1 && size < flood/2
	})
	harness.Contains(t, "the daemon's log", h.Read(h.Layout.DaemonLog()), "ready")
}

func TestNoStatusLogOrErrorShowsAPassword(t *testing.T) {
	h := harness.NewParallel(t)
	secrets := []string{"hunter2-in-env", "hunter2-in-url", "hunter2-in-header", "hunter2-in-file", "hunter2-in-session", "hunter2-in-flag"}
	url := "postgres://admin:" + secrets[1] + "@db.invalid/app"
	h.Env = append(h.Env, "API_TOKEN="+secrets[4])
	keys := obj{
		"env": obj{"DB_PASSWORD": secrets[0], "TOKEN": "${API_TOKEN}"}, "envFile": h.Write("vars.env", "SECRET_KEY="+secrets[3]+"\n"),
		"args": []string{url, "--password", secrets[5]}, "maxRestarts": 0,
	}
	running := h.Fake("running")
	h.Servers(obj{
		"running": running.Entry(keys, obj{"args": append(running.Args, url, "--password", secrets[5])}),
		"talker":  keys.With(obj{"command": h.Script("talker", `echo "banner $DB_PASSWORD"; echo "cannot connect: $* $DB_PASSWORD $TOKEN $SECRET_KEY" >&2; exit 1`)}),
		"missing": keys.With(obj{"command": "no-such-program"}),
		"invalid": obj{"url": "not a URL", "headers": obj{"Authorization": "Bearer " + secrets[2]}},
	})
	c := h.Connect(options{})
	harness.Equal(t, "what the server gets", c.Whoami("running").Env["DB_PASSWORD"], secrets[0])
	harness.Contains(t, "the last error", h.WaitState("talker", "failed").GetLastError(), "cannot connect")
	shown := map[string]string{
		"a crash's error":  c.Call("running__crash", obj{"text": "lost " + url + " with " + secrets[0]}).Raw,
		"a call's error":   c.Call("talker__any", nil).Raw,
		"gateway_status":   c.MustCall("gateway_status", nil),
		"the instructions": harness.Instructions(h.Connect(options{})),
		"the shim":         c.Stderr(),
	}
	for _, command := range []string{"status", "status --json", "restart talker", "restart missing", "logs", "logs talker", "events", "tools"} {
		shown["mcpctl "+command] = h.Ctl(strings.Fields(command)...).Output()
	}
	h.MustCtl("stop")
	for _, log := range []string{h.Layout.DaemonLog(), h.Layout.ServerLog("talker"), h.Layout.ServerLog("running")} {
		shown[log] = h.Read(log)
	}
	shown["the state"] = fmt.Sprint(harness.StateFiles(h))
	for place, text := range shown {
		harness.Lacks(t, place, text, secrets...)
	}
}

func TestTheDaemonRunsWithoutItsLogs(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	h.Servers(harness.Obj{"a": h.Fake("a").Entry()})
	// A file in the folder's place stops root too.
	h.Write(h.Layout.State("logs"), "")
	h.Connect(harness.Options{}).Whoami("a")
	doctor := h.Ctl("doctor")
	if said := strings.Join(strings.Fields(doctor.Stdout), " "); doctor.Code != 1 || !strings.Contains(said, "logs cannot be written: not a directory") {
		t.Errorf("doctor exited with %d: %s", doctor.Code, said)
	}
}
