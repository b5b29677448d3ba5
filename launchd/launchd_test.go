package launchd

import (
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"howett.net/plist"

	"github.com/mcpmux/mcpmux/internal/manager"
)

func TestPlistCarriesAnyPath(t *testing.T) {
	const odd = `/Users/Zoë & <co>/it's "50%" $HOME @STDERR@`
	type agent struct {
		Label, StandardErrorPath string
		ProgramArguments         []string
		EnvironmentVariables     map[string]string
		RunAtLoad                bool
		KeepAlive                map[string]bool
		ExitTimeOut              int
	}
	var got agent
	text := Manager{}.Render(manager.Programs{Daemon: odd + "/mcpmuxd", Env: []string{"PATH=" + odd + "=:/bin"}, Stderr: odd + "/log"})
	if _, err := plist.Unmarshal([]byte(text), &got); err != nil {
		t.Fatal(err)
	}
	want := agent{label, odd + "/log", []string{odd + "/mcpmuxd", "--origin", "service"},
		map[string]string{"PATH": odd + "=:/bin"}, true, map[string]bool{"SuccessfulExit": false}, 30}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v\nwant %+v", got, want)
	}
}

func TestAgentIsLoadedAfreshAndThenOnlyKicked(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the stand-in for launchctl is a shell script")
	}
	const launchctl = `#!/bin/sh
case $1 in
print) test -e "$0.loaded"; exit ;;
bootstrap) touch "$0.loaded" ;;
bootout) rm "$0.loaded" || exit 3 ;;
esac
echo "$1" >>"$0.log"
`
	m := Manager{Home: t.TempDir(), Launchctl: filepath.Join(t.TempDir(), "launchctl")}
	if err := os.WriteFile(m.Launchctl, []byte(launchctl), 0o700); err != nil {
		t.Fatal(err)
	}
	for i, err := range []error{m.Stop(t.Context()), m.Start(t.Context()), m.Start(t.Context()), m.Restart(t.Context())} {
		if err != nil {
			t.Errorf("step %d: %v", i, err)
		}
	}
	log, _ := os.ReadFile(m.Launchctl + ".log")
	if got := strings.Join(strings.Fields(string(log)), " "); got != "bootstrap kickstart bootout enable bootstrap" {
		t.Errorf("got %s", got)
	}
}
