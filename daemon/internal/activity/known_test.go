//go:build linux

package activity

import (
	"bufio"
	"cmp"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/mcpmux/mcpmux/internal/known"
)

var packages = flag.String("packages", "", "measure the table's npm servers, and keep their packages in this `folder`")

// starting lets few servers install or start at once. Those that only wait cost nothing.
var starting = make(chan struct{}, 3)

// TestKnownServers gives the evidence for the table's "lazy". Each server is listed and never called.
func TestKnownServers(t *testing.T) {
	if *packages == "" {
		t.Skip("it takes minutes and the npm registry; see -packages")
	}
	launches, err := os.ReadFile("testdata/launches.json")
	if err != nil {
		t.Fatal(err)
	}
	for _, row := range known.Servers() {
		if len(row.NPM) == 0 {
			continue
		}
		t.Run(row.Name, func(t *testing.T) {
			t.Parallel()
			activity := measure(t, row, gjson.GetBytes(launches, row.Name))
			t.Log(cmp.Or(activity, "it does nothing"))
			if row.Lazy && activity != "" {
				t.Error("its row says that it is lazy")
			}
		})
	}
}

type counter struct{ atomic.Int64 }

func (c *counter) Write(p []byte) (int, error) {
	c.Add(int64(len(p)))
	return len(p), nil
}

// measure returns what a server was seen to do, or "". Its runtime may wake to tidy up for three minutes.
func measure(t *testing.T, row *known.Server, launch gjson.Result) string {
	starting <- struct{}{}
	var output counter
	pid, since, err := startListed(t, row, launch, &output)
	<-starting
	if err != nil {
		return "it cannot be listed offline: " + err.Error()
	}
	var settled Reading
	for step := range 25 {
		time.Sleep(10 * time.Second)
		switch reading := Observe(pid, since, output.Load()); {
		case reading.Busy != "":
			return reading.Busy
		case step <= 18:
			settled = reading
		case reading != settled:
			return "it wakes in its fourth minute"
		}
	}
	return ""
}

func startListed(t *testing.T, row *known.Server, launch gjson.Result, output *counter) (pid int, since time.Time, err error) {
	program, err := install(row)
	if err != nil {
		return 0, since, err
	}
	offline, _ := filepath.Abs("../../../e2e/clients/offline")
	cmd := exec.Command(offline, "node", program)
	cmd.Dir, cmd.Stderr, cmd.WaitDelay = t.TempDir(), output, time.Second
	cmd.Env = []string{"HOME=" + t.TempDir(), "TMPDIR=" + t.TempDir(), "PATH=" + os.Getenv("PATH"), "MCPMUX_TREE=" + cmd.Dir}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	for _, arg := range launch.Get("args").Array() {
		cmd.Args = append(cmd.Args, arg.Str)
	}
	for _, pair := range launch.Get("env").Array() {
		cmd.Env = append(cmd.Env, pair.Str)
	}
	for name, content := range launch.Get("files").Map() {
		file := filepath.Join(cmd.Dir, name)
		if err := cmp.Or(os.WriteFile(file, []byte(content.Str), 0o600), os.Chtimes(file, time.Time{}, time.Unix(1, 0))); err != nil {
			return 0, since, err
		}
	}
	stdin, _ := cmd.StdinPipe()
	stdout, _ := cmd.StdoutPipe()
	since = time.Now()
	if err := cmd.Start(); err != nil {
		return 0, since, err
	}
	kill := func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	t.Cleanup(func() { kill(); _ = cmd.Wait() })
	defer time.AfterFunc(90*time.Second, kill).Stop()

	_, _ = io.WriteString(stdin, `{"jsonrpc":"2.0","id":1,"method":"initialize","params":`+
		`{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"test","version":"1"}}}`+"\n")
	for lines := bufio.NewReader(io.TeeReader(stdout, output)); ; {
		line, err := lines.ReadString('\n')
		switch id := gjson.Get(line, "id").Raw; {
		case err != nil:
			return 0, since, err
		case id == "1":
			_, _ = io.WriteString(stdin, `{"jsonrpc":"2.0","method":"notifications/initialized"}`+"\n"+`{"jsonrpc":"2.0","id":2,"method":"tools/list","params":{}}`+"\n")
		case id == "2" && gjson.Get(line, "error").Exists():
			return 0, since, fmt.Errorf("got %s", line)
		case id == "2":
			go io.Copy(io.Discard, lines) //nolint:errcheck // it ends with the process
			return cmd.Process.Pid, since, nil
		}
	}
}

// install returns the path of a row's program. No script of its package is run.
func install(row *known.Server) (string, error) {
	prefix := filepath.Join(*packages, row.Name)
	dir := filepath.Join(prefix, "node_modules", row.NPM[0])
	if _, err := os.Stat(dir); err != nil {
		if said, err := exec.Command("npm", "install", "--ignore-scripts", "--no-audit", "--loglevel=error", "--prefix", prefix, row.NPM[0]).CombinedOutput(); err != nil {
			return "", fmt.Errorf("npm: %s", strings.SplitN(string(said), "\n", 2)[0])
		}
	}
	manifest, err := os.ReadFile(filepath.Join(dir, "package.json"))
	var program string
	gjson.GetBytes(manifest, "bin").ForEach(func(name, file gjson.Result) bool {
		if program == "" || slices.Contains(row.Programs, name.Str) {
			program = file.Str
		}
		return !slices.Contains(row.Programs, name.Str)
	})
	return filepath.Join(dir, program), err
}
