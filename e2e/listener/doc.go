// Package listener tests the daemon's listener for HTTP clients.
package listener
