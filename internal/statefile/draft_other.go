//go:build !linux

package statefile

var newDraft = namedDraft
