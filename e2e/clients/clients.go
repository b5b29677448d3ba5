//go:build clients && linux

// Package clients runs the real Claude Code, Codex and Gemini CLI offline: only
// the copies that `make clients` installs here, with an empty environment and a
// scratch home, in a network namespace where a stand-in plays the model.
package clients

import (
	"context"
	"fmt"
	"net"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"
)

// Client is one of the installed programs.
type Client struct {
	// Program is its name in node_modules/.bin.
	Program string
	api     modelAPI
	// headless returns the arguments and variables of one unattended turn against the model at url.
	headless func(url string) (args, env []string)
	// allow returns the arguments that allow the tools of a server.
	allow func(server string) []string
}

// The clients. Each reads its servers from its usual files in the scratch home or project.
var (
	Claude = Client{"claude", anthropicAPI{}, func(url string) ([]string, []string) {
		return []string{"-p", "go"}, []string{
			"ANTHROPIC_BASE_URL=" + url, "ANTHROPIC_API_KEY=dummy", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "ENABLE_TOOL_SEARCH=false",
			// Unattended, it otherwise waits only a moment for a server that has yet to start.
			"CLAUDE_CODE_MCP_STARTUP_WAIT_MS=30000",
		}
	}, func(server string) []string { return []string{"--allowedTools", "mcp__" + server} }}
	Codex = Client{"codex", openAIAPI{}, func(url string) ([]string, []string) {
		return []string{
			// The only hooks are those that a test has written.
			"exec", "go", "--skip-git-repo-check", "--dangerously-bypass-hook-trust", "-m", "stand-in", "-c", "model_provider=local",
			"-c", fmt.Sprintf(`model_providers.local={name="local",base_url=%q,wire_api="responses"}`, url),
		}, nil
	}, func(server string) []string {
		return []string{"-c", "mcp_servers." + server + `.default_tools_approval_mode="approve"`}
	}}
	Gemini = Client{"gemini", googleAPI{}, func(url string) ([]string, []string) {
		return []string{"-p", "go", "-m", "gemini-2.5-flash"},
			[]string{"GOOGLE_GEMINI_BASE_URL=" + url, "GEMINI_API_KEY=dummy", "GEMINI_CLI_TRUST_WORKSPACE=true"}
	}, func(string) []string { return []string{"--approval-mode", "yolo"} }}
)

// Sandbox is where a client runs.
type Sandbox struct {
	Home, Dir string
	// Env is added to HOME, PATH and TMPDIR, which are all that a client gets otherwise.
	Env []string
}

// Call is what the stand-in model asks the client to do.
type Call struct {
	// Server is the entry in the client's config whose tools are allowed, if any, and Tool the end of the tool's name.
	Server, Tool string
	// Arguments is a JSON object.
	Arguments string
	// Before, if set, runs once the client has offered the tool.
	Before func()
}

const runTimeout = 2 * time.Minute

// Run runs the client with args, as for `mcp list`, and returns all that it printed.
func (c Client) Run(t testing.TB, box Sandbox, args ...string) string {
	t.Helper()
	if !offline() {
		t.Fatal("a real client may run only where loopback is the sole network; use make clients")
	}
	program, err := filepath.Abs(filepath.Join("node_modules", ".bin", c.Program))
	if err != nil {
		t.Fatal(err)
	}
	node, err := exec.LookPath("node")
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), runTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = box.Dir
	cmd.Env = append([]string{"HOME=" + box.Home, "PATH=" + filepath.Dir(node) + ":/usr/bin:/bin", "TMPDIR=" + t.TempDir()}, box.Env...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = 5 * time.Second
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s %q: %v\n%s", c.Program, args, err, output)
	}
	return string(output)
}

// turn has the model ask for one call, if the tool is offered. It returns the JSON in which the
// client passed the result on to the model, the tools that it offered, and what it printed.
func (c Client) turn(t testing.TB, box Sandbox, call Call) (result string, offered []tool, output string) {
	t.Helper()
	standIn := &model{api: c.api, call: call}
	server := httptest.NewServer(standIn)
	defer server.Close()
	args, env := c.headless(server.URL)
	if call.Server != "" {
		args = append(args, c.allow(call.Server)...)
	}
	box.Env = append(env, box.Env...)
	output = c.Run(t, box, args...)
	result, offered = standIn.outcome()
	return result, offered, output
}

// CallTool has the client make one tool call, and returns the JSON in which it
// passed the result on to the model.
func (c Client) CallTool(t testing.TB, box Sandbox, call Call) string {
	t.Helper()
	result, offered, output := c.turn(t, box, call)
	if result == "" {
		t.Fatalf("%s gave the model no result of %s; it offered %q and printed:\n%s", c.Program, call.Tool, names(offered), output)
	}
	return result
}

func names(tools []tool) (names []string) {
	for _, t := range tools {
		names = append(names, t.namespace+t.name)
	}
	return names
}

func offline() bool {
	interfaces, err := net.Interfaces()
	for _, i := range interfaces {
		if i.Flags&net.FlagUp != 0 && i.Flags&net.FlagLoopback == 0 {
			return false
		}
	}
	return err == nil
}
