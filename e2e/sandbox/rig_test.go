//go:build linux

package sandbox

import (
	"io"
	"net"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

type obj = harness.Obj

const canary = "canary-4f1c"

// A rig is a scratch home with a canary, a project, and the probe's script.
type rig struct {
	*harness.Home
	t                    *testing.T
	key, project, script string
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	h := harness.New(t)
	source, err := os.ReadFile("testdata/probe.mjs")
	if err != nil {
		t.Fatal(err)
	}
	h.Work = h.Project("home/project")
	return &rig{h, t, h.Write("home/.ssh/id_test", canary), h.Work, h.Write("home/servers/probe.mjs", string(source))}
}

func (r *rig) entry(keys obj, args ...string) obj {
	return obj{"command": harness.Node(r.t), "args": append([]string{r.script}, args...), "sandbox": true}.With(keys)
}

// wrapping returns the shim's arguments for the probe.
func (r *rig) wrapping(flags ...string) []string {
	return append(flags, "--name", "probe", "--", harness.Node(r.t), r.script)
}

// A probe is a session with that server.
type probe struct {
	*harness.Client
	t *testing.T
}

func (r *rig) open(options harness.Options) probe {
	if options.Args == nil {
		options.Args = []string{"--passthrough", "probe"}
	}
	return probe{r.Connect(options), r.t}
}

func (p probe) gets(tool, of string) string {
	p.t.Helper()
	return p.MustCall(tool, obj{"of": of})
}

func (p probe) isRefused(tool, of string) {
	p.t.Helper()
	reply := p.Call(tool, obj{"of": of})
	if text := reply.String(); !strings.Contains(text, "EACCES") && !strings.Contains(text, "EPERM") && !strings.Contains(text, "Permission denied") {
		p.t.Errorf("%s %s was not refused: %s", tool, of, text)
	}
}

func wantIn(t *testing.T, got string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) {
			t.Errorf("%q is not in %s", want, got)
		}
	}
}

// listen returns the listener's port, or its path.
func listen(t *testing.T, network, address string) string {
	var listener io.Closer
	var err error
	if network == "udp" {
		listener, err = net.ListenPacket(network, address)
	} else {
		listener, err = net.Listen(network, address)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	switch l := listener.(type) {
	case *net.UDPConn:
		return strconv.Itoa(l.LocalAddr().(*net.UDPAddr).Port)
	case *net.TCPListener:
		return strconv.Itoa(l.Addr().(*net.TCPAddr).Port)
	}
	return address
}
