package browser

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcpmux/mcpmux/daemon/internal/plan"
)

// start assigns a command line, in which NAME=value words before the command are its environment.
func start(t *testing.T, p *Profiles, line, root string) (args string, release func()) {
	t.Helper()
	launch := &plan.Launch{Dir: root, Root: root, Env: []string{"HOME=" + filepath.Dir(root)}}
	words := strings.Fields(line)
	for ; strings.Contains(words[0], "="); words = words[1:] {
		launch.Env = append(launch.Env, words[0])
	}
	launch.Command, launch.Args = words[0], words[1:]
	assigned, profile, err := p.Assign(launch, false)
	if err != nil {
		t.Fatal(err)
	}
	release = func() {
		for _, file := range profile.Holds {
			_ = file.Close()
		}
	}
	t.Cleanup(release)
	if args, temporary := strings.CutSuffix(strings.Join(assigned.Args, " "), "--user-data-dir="+profile.Temporary); temporary {
		return args + "TEMPORARY", release
	}
	if assigned != launch {
		t.Errorf("%s became %v", line, assigned.Args)
	}
	return "as written", release
}

func write(t *testing.T, path, content string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestWhatASecondProcessGets(t *testing.T) {
	home := t.TempDir()
	root := filepath.Join(home, "p")
	write(t, filepath.Join(root, "named.json"), "\uFEFF"+`{"browser":{"userDataDir":"/mine"}}`)
	write(t, filepath.Join(root, "isolated.json"), `{"browser":{"isolated":true}}`)
	write(t, filepath.Join(root, "other.ini"), "browser.isolated = true")
	write(t, filepath.Join(home, "xdg/cd4a/config.json"), `{"browserUrl":"http://127.0.0.1:1"}`)
	for line, want := range map[string]string{
		"npx -y @playwright/mcp@latest --headless":                       "-y @playwright/mcp@latest --headless TEMPORARY",
		"npm exec @playwright/mcp":                                       "exec @playwright/mcp -- TEMPORARY",
		"cmd /c npx chrome-devtools-mcp":                                 "/c npx chrome-devtools-mcp TEMPORARY",
		"chrome-devtools-mcp --userDataDir /mine --headless":             "--headless TEMPORARY",
		"chrome-devtools-mcp --isolated=false":                           "--isolated=false TEMPORARY",
		"playwright-mcp --user-data-dir=mine":                            "TEMPORARY",
		"PLAYWRIGHT_MCP_USER_DATA_DIR=/mine playwright-mcp":              "TEMPORARY",
		"playwright-mcp --config named.json":                             "--config named.json TEMPORARY",
		"playwright-mcp --config isolated.json":                          "as written",
		"playwright-mcp --config other.ini":                              "as written",
		"playwright-mcp --isolated --headless":                           "as written",
		"playwright-mcp --extension":                                     "as written",
		"PLAYWRIGHT_MCP_CDP_ENDPOINT=ws://127.0.0.1:1 playwright-mcp":    "as written",
		"chrome-devtools-mcp -u http://127.0.0.1:1":                      "as written",
		"chrome-devtools-mcp --autoConnect --user-data-dir=/mine":        "as written",
		"XDG_CONFIG_HOME=" + home + "/xdg chrome-devtools-mcp":           "as written",
		"docker run -i mcr.microsoft.com/playwright/mcp":                 "as written",
		"npx -y @modelcontextprotocol/server-memory --user-data-dir=/me": "as written",
	} {
		p := NewProfiles(t.TempDir())
		first, _ := start(t, p, line, root)
		if second, _ := start(t, p, line, root); first != "as written" || second != want {
			t.Errorf("%s: the first runs %s, and the second %s; want %s", line, first, second, want)
		}
	}
}

func TestOnlyAProfileThatIsInUseIsReplaced(t *testing.T) {
	for _, c := range []struct {
		first, second, folder string
		replaced              bool
	}{
		{"playwright-mcp", "playwright-mcp", "/home/q", false},
		{"playwright-mcp", "npx @playwright/mcp --headless", "/home/p", true},
		{"playwright-mcp", "playwright-mcp --browser firefox", "/home/p", false},
		{"playwright-mcp", "chrome-devtools-mcp", "/home/p", false},
		{"chrome-devtools-mcp", "chrome-devtools-mcp", "/home/q", true},
		{"chrome-devtools-mcp", "chrome-devtools-mcp --channel=beta", "/home/p", false},
		{"playwright-mcp --user-data-dir mine", "playwright-mcp --user-data-dir mine", "/home/q", false},
		{"playwright-mcp --user-data-dir mine", "chrome-devtools-mcp --user-data-dir ../p/mine", "/home/q", true},
	} {
		p := NewProfiles(t.TempDir())
		start(t, p, c.first, "/home/p")
		if got, _ := start(t, p, c.second, c.folder); (got != "as written") != c.replaced {
			t.Errorf("%+v: the second runs %s", c, got)
		}
	}
}

func TestProfilesStayTakenAcrossDaemons(t *testing.T) {
	stateDir := t.TempDir()
	p := NewProfiles(stateDir)
	_, endFirst := start(t, p, "playwright-mcp", "/p")
	_, endSecond := start(t, p, "playwright-mcp", "/p")
	start(t, p, "playwright-mcp", "/p")
	endSecond()

	p = NewProfiles(stateDir)
	if left, _ := os.ReadDir(filepath.Join(stateDir, "profiles")); len(left) != 1 {
		t.Errorf("one temporary profile is in use, and the next daemon has kept %v", left)
	}
	if got, _ := start(t, p, "playwright-mcp", "/p"); got != "TEMPORARY" {
		t.Errorf("beside the first, another runs %s", got)
	}
	endFirst()
	if got, _ := start(t, p, "playwright-mcp", "/p"); got != "as written" {
		t.Errorf("after the first has ended, the next runs %s", got)
	}
}
