// Package e2e tests the built binaries as users run them: sharing, routing,
// supervision and recovery. The folders below it test other features.
package e2e
