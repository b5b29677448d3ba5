// Package porthold would keep the HTTP listener open from one daemon to the next. On Windows it is closed for that moment.
package porthold

import (
	"net"

	"github.com/mcpmux/mcpmux/internal/paths"
)

// Hold holds nothing.
func Hold(paths.Layout) (release func()) { return func() {} }

// Give finds no holder.
func Give(paths.Layout, net.Listener) bool { return false }

// Take finds no port.
func Take(paths.Layout) net.Listener { return nil }
