//go:build darwin || linux

package sandbox

import (
	_ "embed"
	"fmt"
)

var (
	//go:embed seatbelt.sb
	baseProfile string
	//go:embed seatbelt_network.sb
	networkProfile string
)

// seatbelt returns the options of macOS's sandbox-exec. Paths are parameters, and so are never read as part of the profile.
func seatbelt(grants Grants) (options []string) {
	profile := baseProfile
	if grants.Network {
		profile += networkProfile
	}
	allow := func(operations, path string) {
		name := fmt.Sprint("P", len(options)/2)
		options = append(options, "-D", name+"="+path)
		profile += fmt.Sprintf("(allow %s (subpath (param %q)))\n", operations, name)
	}
	for _, path := range grants.Read {
		allow("file-read* file-map-executable process-exec", path)
	}
	for _, path := range grants.Write {
		if allow("file-read* file-write* file-map-executable process-exec", path); isSocket(path) {
			allow("network-outbound", path)
		}
	}
	return append(options, "-p", profile, "--")
}
