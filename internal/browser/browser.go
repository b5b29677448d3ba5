// Package browser opens the user's browser.
package browser

import (
	"context"
	"os"
	"os/exec"
	"runtime"
)

// Open does not wait, since a browser may run for as long as it likes. If it fails, the address has been printed.
func Open(address string) {
	var opener []string
	switch {
	case os.Getenv("BROWSER") != "":
		opener = []string{os.Getenv("BROWSER")}
	case runtime.GOOS == "darwin":
		opener = []string{"open"}
	case runtime.GOOS == "windows":
		opener = []string{"rundll32", "url.dll,FileProtocolHandler"}
	case os.Getenv("DISPLAY") != "" || os.Getenv("WAYLAND_DISPLAY") != "":
		opener = []string{"xdg-open"}
	default:
		return
	}
	_ = exec.CommandContext(context.Background(), opener[0], append(opener[1:], address)...).Start()
}
