package launchd

import (
	"reflect"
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
	text := Render(manager.Programs{Daemon: odd + "/mcpmuxd", Env: []string{"PATH=" + odd + "=:/bin"}, Stderr: odd + "/log"})
	if _, err := plist.Unmarshal([]byte(text), &got); err != nil {
		t.Fatal(err)
	}
	want := agent{"io.github.mcpmux.mcpmuxd", odd + "/log", []string{odd + "/mcpmuxd", "--origin", "service"},
		map[string]string{"PATH": odd + "=:/bin"}, true, map[string]bool{"SuccessfulExit": false}, 30}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v\nwant %+v", got, want)
	}
}
