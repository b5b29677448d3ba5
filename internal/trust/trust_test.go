package trust

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/paths"
)

const oneServer = `{"servers":{"a":{"command":"x"}}}`

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func fileIn(dir, text string) *config.File {
	return config.Parse(filepath.Join(dir, config.ProjectFileName), []byte(text))
}

func states(t *testing.T, layout paths.Layout, file *config.File) string {
	t.Helper()
	approvals, err := Load(layout)
	check(t, err)
	var words []string
	for _, item := range approvals.Review(file) {
		words = append(words, item.Name+":"+string(item.State))
	}
	return strings.Join(words, " ")
}

func TestApprovalCoversEachEntryAsItWas(t *testing.T) {
	layout, dir := paths.Under(t.TempDir()), t.TempDir()
	check(t, Approve(layout, fileIn(dir, `{"tenantContext":{"path":"/t"},"servers":{
		"a":{"command":"x","env":{"A":"1","B":"hunter2"}},"b":{"command":"y"},"off":{"command":"z","disabled":true}}}`)))
	for text, want := range map[string]string{
		`{"requestTimeoutMs":1,"mcpServers":[ /* moved */ {"env":{"B":"hunter2","A":1},"name":"a","command":"x"}]}`: "a:approved",

		`{"servers":{"a":{"command":"x"},"b":{"command":"y"},"c":{"command":"y"}}}`: "a:changed b:approved c:new",
		`{"servers":{"b":{"command":"y","inheritEnv":false}}}`:                      "b:changed",
		`{"servers":{"b":{"command":"y"}},"ignoreEnv":["SANDBOX"]}`:                 "b:changed",
		`{"servers":{"off":{"command":"z"},"bad":{}}}`:                              "off:new",
		`{"tenantContext":{"path":"/t"}}`:                                           "tenantContext:approved",
		`{"tenantContext":{"path":"/t","baseUrl":"https://example.com"}}`:           "tenantContext:changed",
	} {
		if got := states(t, layout, fileIn(dir, text)); got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
	if got := states(t, layout, fileIn(t.TempDir(), `{"servers":{"b":{"command":"y"}}}`)); got != "b:new" {
		t.Errorf("in another folder: %s", got)
	}
	if stored, _ := os.ReadFile(File(layout)); strings.Contains(string(stored), "hunter2") {
		t.Error("the store holds a secret")
	}
}

func TestApproveByName(t *testing.T) {
	layout := paths.Under(t.TempDir())
	file := fileIn(t.TempDir(), `{"tenantContext":{"path":"/t"},"servers":{"a":{"command":"x"},"b":{"command":"x"}}}`)
	check(t, Approve(layout, file, "b"))
	if got := states(t, layout, file); got != "a:new b:approved tenantContext:new" {
		t.Error(got)
	}
	if err := Approve(layout, fileIn(t.TempDir(), "{")); err == nil {
		t.Error("a broken file was approved")
	}
}

func TestApprovalCarriesToOwnWorktreesOnly(t *testing.T) {
	if _, err := exec.LookPath("git"); err != nil && os.Getenv("CI") != "true" {
		t.Skip("git is not installed")
	}
	layout, top := paths.Under(t.TempDir()), t.TempDir()
	at := func(name string) string { return filepath.Join(top, name) }
	for _, args := range []string{
		"init -q main", "-C main -c user.name=t -c user.email=t@example.com commit -q --allow-empty -m first", "-C main worktree add -q ../linked",
	} {
		git := exec.Command("git", strings.Fields(args)...)
		git.Dir, git.Env = top, []string{"HOME=" + top, "PATH=" + os.Getenv("PATH")}
		check(t, git.Run())
	}
	for name, content := range map[string]string{
		"borrowed/.git":                "gitdir: " + at("main/.git/worktrees/linked"),
		"direct/.git":                  "gitdir: " + at("main/.git"),
		"forged/.git":                  "gitdir: worktrees/w",
		"forged/worktrees/w/gitdir":    at("forged/.git"),
		"forged/worktrees/w/commondir": at("main/.git"),
		"symlinked/f":                  "",
		"symlinked-file/f":             "",
		"linked/sub/f":                 "",
	} {
		check(t, errors.Join(os.MkdirAll(filepath.Dir(at(name)), 0o700), os.WriteFile(at(name), []byte(content), 0o600)))
	}
	check(t, errors.Join(os.Symlink(at("main/.git"), at("symlinked/.git")), os.Symlink(at("linked/.git"), at("symlinked-file/.git"))))

	check(t, Approve(layout, fileIn(at("main"), oneServer)))
	if got := states(t, layout, fileIn(at("linked"), oneServer)); got != "a:approved" {
		t.Errorf("in the linked worktree: %s", got)
	}
	for _, dir := range []string{"borrowed", "direct", "forged", "symlinked", "symlinked-file", "linked/sub"} {
		if got := states(t, layout, fileIn(at(dir), oneServer)); got != "a:new" {
			t.Errorf("in %s: %s", dir, got)
		}
	}

	check(t, Approve(layout, fileIn(at("linked"), `{"servers":{"a":{"command":"branch"}}}`)))
	if got := states(t, layout, fileIn(at("main"), oneServer)); got != "a:approved" {
		t.Errorf("approving a branch's version left the main one %s", got)
	}
	removed, err := Revoke(layout, at("linked"))
	if got := states(t, layout, fileIn(at("linked"), oneServer)); err != nil || len(removed) != 2 || got != "a:new" {
		t.Errorf("after revoking %v, %v: %s", removed, err, got)
	}
}

func TestConcurrentApprovalsOverADamagedStoreAllLand(t *testing.T) {
	layout, top := paths.Under(t.TempDir()), t.TempDir()
	check(t, os.WriteFile(File(layout), []byte("{"), 0o600))
	var group sync.WaitGroup
	for i := range 8 {
		group.Go(func() {
			if err := Approve(layout, fileIn(filepath.Join(top, fmt.Sprint(i)), oneServer)); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	if approvals, err := Load(layout); len(approvals) != 8 {
		t.Errorf("got %d records, %v", len(approvals), err)
	}
}
