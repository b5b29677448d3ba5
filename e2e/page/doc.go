// Package page tests mcpctl ui. The Go tests provide the binaries and a scratch home, and the scripts drive Chromium.
package page
