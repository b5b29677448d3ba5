package manager

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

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
	m := Launchd{Home: t.TempDir(), Launchctl: filepath.Join(t.TempDir(), "launchctl")}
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
