//go:build linux

package service_test

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

var npmPlatform = "linux-" + strings.Replace(runtime.GOARCH, "amd64", "x64", 1)

// packed returns the npm package of a version, and the one with its programs.
func packed(t *testing.T, version string) (main, programs string) {
	t.Helper()
	folder := map[string]string{older: "", newer: "dist/"}[version]
	return release(t, folder+"mcpmux-"+version+".tgz"), release(t, folder+"mcpmux-"+npmPlatform+"-"+version+".tgz")
}

// useNode makes a folder for one version of Node, as nvm does, and has npm install into it.
func (u user) useNode(prefix, node string) user {
	u.t.Helper()
	u.bin = u.Mkdir(prefix + "/bin")
	u.must("ln", "-sf", node, filepath.Join(u.bin, "node"))
	u.Env = append(u.Env, "PATH="+u.bin+":/usr/bin:/bin",
		"npm_config_prefix="+u.Path(prefix), "npm_config_offline=true", "npm_config_ignore_scripts=true")
	return u
}

func (u user) npm(args ...string) string {
	u.t.Helper()
	return u.must(harness.Launcher(u.t, "npm"), args...)
}

func (u user) installPacked(version string) {
	u.t.Helper()
	main, programs := packed(u.t, version)
	u.npm("install", "--global", main, programs)
}

func (u user) copyOf(program string) string {
	return filepath.Join(u.Dir, ".local/share/mcpmux/bin", program)
}

// clientEntry returns the command line of the server docs in a client's file.
func (u user) clientEntry(file string) []string {
	u.t.Helper()
	var client struct {
		Servers map[string]struct {
			Command string   `json:"command"`
			Args    []string `json:"args"`
		} `json:"mcpServers"`
	}
	if err := json.Unmarshal([]byte(u.Read(file)), &client); err != nil {
		u.t.Fatal(err)
	}
	return append([]string{client.Servers["docs"].Command}, client.Servers["docs"].Args...)
}

// startEntry starts a command line as a client does, and makes a call.
func (u user) startEntry(line []string, path string) *harness.Client {
	u.t.Helper()
	cmd := u.Command(line[0], line[1:]...)
	cmd.Env = []string{"HOME=" + u.Dir, "PATH=" + path}
	client := u.Stdio(cmd, harness.Options{})
	client.Handshake()
	client.MustCall("echo", `{"text":"hi"}`)
	return client
}

func (u user) wantProgram(pid int, want string) {
	u.t.Helper()
	if got, err := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid)); got != want {
		u.t.Errorf("process %d runs %s, want %s (%v)", pid, got, want, err)
	}
}

func TestNPMPackageOutlastsNodeAndIsUpgradedAndRemoved(t *testing.T) {
	h := harness.New(t)
	u := user{Home: h, t: t}.useNode("nvm/first", harness.Node(t))
	cursor := h.Write(filepath.Join(h.Dir, ".cursor/mcp.json"), harness.Obj{"mcpServers": harness.Obj{"docs": h.Fake("docs").Entry()}})
	original := h.Read(cursor)
	u.installPacked(older)
	u.must("mcpctl", "import", "--yes")
	entry := u.clientEntry(cursor)
	if down := u.run("mcpctl", "status"); entry[0] != u.copyOf("mcpmux") || down.Code != 3 {
		t.Fatalf("the entry is %q; status ends with %d", entry, down.Code)
	}

	// Neither the package nor any Node is within the client's reach.
	u.must("mv", h.Path("nvm/first"), h.Path("nvm/moved"))
	session := u.startEntry(entry, h.Mkdir("empty"))
	u.wantProgram(session.PID(), u.copyOf("mcpmux"))
	u.wantProgram(h.DaemonPID(), u.copyOf("mcpmuxd"))

	u = u.useNode("nvm/second", harness.Launcher(t, "node"))
	u.installPacked(newer)
	u.wantIn(u.must("mcpctl", "restart"), "version "+newer)
	session.MustCall("echo", `{"text":"hi"}`)
	u.wantProgram(h.DaemonPID(), u.copyOf("mcpmuxd"))
	u.wantIn(u.must(entry[0], "--version"), newer)
	u.wantIn(u.must(h.Path("nvm/moved/bin/mcpctl"), "--version"), "mcpctl "+newer, "this npm package is mcpmux "+older)
	u.must("mcpctl", "doctor")

	// A file that a team shares gets the bare name, and this Node makes way for the shim.
	project := h.Mkdir("app")
	shared := h.Write("app/.cursor/mcp.json", original)
	u.must("sh", "-ec", `cd "$0"; git init -q; git add .; mcpctl import --tracked --yes`, project)
	bare := u.clientEntry(shared)
	if bare[0] != "mcpmux" {
		t.Errorf("the tracked entry is %q", bare)
	}
	bare[0] = filepath.Join(u.bin, "mcpmux")
	teammate := u.startEntry(bare, u.bin)
	u.wantProgram(teammate.PID(), u.copyOf("mcpmux"))

	session.Close()
	teammate.Close()
	u.must("mcpctl", "import", "--undo")
	u.must("mcpctl", "import", "--undo")
	u.must("mcpctl", "stop")
	u.npm("uninstall", "--global", "mcpmux", "@mcpmux/"+npmPlatform)
	u.must("rm", "-r", filepath.Join(h.Dir, ".local/share/mcpmux"))
	left := u.must("find", h.Dir, h.Path("nvm/second"), "-name", "mcp[cm]*", "!", "-type", "d", "-executable")
	if left != "" || h.Read(cursor) != original {
		t.Errorf("left behind: %s%s", left, h.Read(cursor))
	}
}

func TestNPXLeavesNothingThatNeedsItsCache(t *testing.T) {
	h := harness.New(t)
	u := user{Home: h, t: t}.useNode("node", harness.Node(t))
	h.Work = h.Mkdir("app")
	shared := h.Write("app/.cursor/mcp.json", harness.Obj{"mcpServers": harness.Obj{"docs": h.Fake("docs").Entry()}})
	u.must("sh", "-ec", "git init -q; git add .")
	main, programs := packed(t, newer)
	u.npm("exec", "--yes", "--package", main, "--package", programs, "--", "mcpctl", "import", "--tracked", "--yes")
	u.must("rm", "-r", filepath.Join(h.Dir, ".npm"))
	u.wantProgram(u.startEntry(u.clientEntry(shared), h.Mkdir("empty")).PID(), u.copyOf("mcpmux"))
}

func TestNPMPackageSaysWhatIsWrong(t *testing.T) {
	h := harness.New(t)
	u := user{Home: h, t: t}.useNode("node", harness.Node(t))
	wantFailure := func(parts ...string) {
		t.Helper()
		result := u.run("mcpctl", "status")
		if u.wantIn(strings.Join(strings.Fields(result.Stderr), " "), parts...); result.Code != 1 {
			t.Errorf("exit status %d", result.Code)
		}
	}
	olderMain, _ := packed(t, older)
	main, programs := packed(t, newer)
	u.npm("install", "--global", olderMain)
	wantFailure("@mcpmux/"+npmPlatform, "is missing")
	u.npm("install", "--global", programs)
	wantFailure("is at "+newer, "mcpmux is at "+older)

	u.npm("install", "--global", main)
	h.Write(filepath.Join(h.Dir, ".local/share"), "not a folder")
	wantFailure("copying mcpmux's programs to ~/.local/share/mcpmux/bin", "not a directory")
	docs := h.Fake("docs")
	u.startEntry(append([]string{filepath.Join(u.bin, "mcpmux"), "--", docs.Path}, docs.Args...), u.bin).Close()

	h.Env = append(h.Env, "MCPMUX_HOME="+h.Path("separate"))
	u.must("mcpctl", "--version")
	u.wantIn(u.must(h.Path("separate/programs/mcpmuxd"), "--version"), newer)
}

// The service's user may not reach Node, so this runs what the package's script would.
func TestServiceOutlastsTheNPMPackageAndIsUpgraded(t *testing.T) {
	underSystemd(t, "bin", func(u user) {
		runFromPackage := func(version string, args ...string) {
			_, programs := packed(u.t, version)
			u.must("tar", "-xzf", programs, "-C", u.Root)
			u.must(u.Path("package/bin/mcpctl"), append([]string{"launch", "mcpctl"}, args...)...)
			u.must("rm", "-r", u.Path("package"))
		}
		runFromPackage(older, "service", "install")
		pid := u.waitService(0, 0)
		u.must("systemctl", "--user", "restart", "mcpmuxd")
		u.must("systemctl", "--user", "reload", "mcpmuxd")
		pid = u.waitService(pid, 0)
		runFromPackage(newer, "restart")
		u.wantProgram(u.waitService(pid, 0), u.copyOf("mcpmuxd"))
		if got := u.Status().GetDaemon().GetVersion(); got != newer {
			u.t.Errorf("the service runs version %s", got)
		}
	})
}
