// Package library tests package daemon and the gRPC API as another program uses them.
package library

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/mcpmux/mcpmux/daemon"
	"github.com/mcpmux/mcpmux/e2e/harness"
)

// buildOutside builds the examples as the source of another module, which may import nothing internal.
func buildOutside(t *testing.T, h *harness.Home) (bin string) {
	t.Helper()
	requirements := strings.SplitN(h.Read(harness.Repo("go.mod")), "\n", 2)[1]
	h.Write("outside/go.mod", fmt.Sprintf("module example.com/outside\n%s\nrequire %[2]s v0.0.0\nreplace %[2]s => %[3]q\n",
		requirements, "github.com/mcpmux/mcpmux", harness.Repo()))
	h.Write("outside/go.sum", h.Read(harness.Repo("go.sum")))
	if err := os.CopyFS(h.Path("outside"), os.DirFS(harness.Repo("daemon", "examples"))); err != nil {
		t.Fatal(err)
	}
	bin = h.Mkdir("bin")
	build := exec.Command("go", "build", fmt.Sprint("-race=", harness.Race()), "-o", bin, "./...")
	build.Dir = h.Path("outside")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return bin
}

func TestExamplesRunFromAnotherModule(t *testing.T) {
	h := harness.New(t)
	bin, inner := buildOutside(t, h), h.Fake("inner")

	c := h.Stdio(h.Command(filepath.Join(bin, "embed"), append([]string{inner.Path}, inner.Args...)...), harness.Options{Version: harness.Modern})
	c.Handshake()
	if got := c.MustCall("inner__echo", `{"text":"hi"}`); got != "hi" {
		t.Errorf("echo gave %q", got)
	}
	c.Close()
	h.WaitGone(inner.Starts()...)
	if files, _ := os.ReadDir(h.Dir); len(files) > 0 {
		t.Errorf("the library left %v in the home folder", files)
	}

	h.Servers(harness.Obj{"docs": h.Fake("docs").Entry()})
	h.Daemon()
	tools := h.WaitState("docs", "ready").GetTools()
	got := h.Run(h.Command(filepath.Join(bin, "status"), h.Layout.State("mcpmuxd.sock")))
	if want := fmt.Sprintf("\"docs\" is ready, with %d tools\n", tools); got.Stdout != want {
		t.Errorf("status gave %+v, want %q", got, want)
	}
}

func TestSessionsShareAProcessAndCloseLeavesNothing(t *testing.T) {
	h := harness.New(t)
	docs := h.Fake("docs")
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	gateway, err := daemon.New(daemon.Config{Servers: map[string]daemon.Server{"docs": {Command: docs.Path, Args: docs.Args}}})
	if err != nil {
		t.Fatal(err)
	}
	const request = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"docs__echo","arguments":{"text":"hi"}}}` + "\n"

	var out strings.Builder
	if err := gateway.Serve(t.Context(), strings.NewReader(request), &out); err != nil || !strings.Contains(out.String(), `"hi"`) {
		t.Errorf("a session whose input ended gave %v and %q", err, out.String())
	}

	ctx, cancel := context.WithCancel(t.Context())
	in, client := io.Pipe()
	replies, server := io.Pipe()
	served := make(chan error)
	go func() { served <- gateway.Serve(ctx, in, server) }()
	_, _ = io.WriteString(client, request)
	if line, _ := bufio.NewReader(replies).ReadString('\n'); !strings.Contains(line, `"hi"`) {
		t.Errorf("the second session got %q", line)
	}
	cancel()
	if err := <-served; !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled session gave %v", err)
	}
	client.Close()

	gateway.Close()
	if len(docs.Starts()) != 1 || len(docs.Running()) != 0 {
		t.Errorf("started %v, and %v still run", docs.Starts(), docs.Running())
	}
}

func TestBadConfigIsRefusedWithItsCause(t *testing.T) {
	_, err := daemon.New(daemon.Config{Servers: map[string]daemon.Server{"db": {Command: "db", Mode: "sometimes"}}})
	if err == nil || !strings.Contains(err.Error(), "db") || !strings.Contains(err.Error(), "mode") {
		t.Errorf("got %v", err)
	}
}
