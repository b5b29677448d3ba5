// Package version holds what the linker stamps into a build.
package version

// Version names the build.
var Version = "0.2.0-dev"

// Channel is "release" in an installed build.
var Channel = "development"

// Installed reports whether this build came from make install or a package.
func Installed() bool { return Channel == "release" }
