//go:build !linux

package rawio

import "io"

// Wrap returns plain.
func Wrap(plain Descriptor) io.ReadWriter { return plain }
