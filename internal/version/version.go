// Package version holds what the linker stamps into a build.
package version

import "runtime/debug"

// Version names the build.
var Version = "0.2.0-dev"

// Channel is "release" in an installed build.
var Channel = "development"

// Installed reports whether this build came from make install, go install or a package.
func Installed() bool {
	// go install stamps nothing, but only a module that was downloaded has a checksum.
	info, ok := debug.ReadBuildInfo()
	return Channel == "release" || ok && info.Main.Sum != ""
}
