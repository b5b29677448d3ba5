//go:build !linux

package secret

import "runtime"

func keyringPresent() bool { return runtime.GOOS == "darwin" || runtime.GOOS == "windows" }
