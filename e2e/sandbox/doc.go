// Package sandbox tests confined servers, against canaries and listeners of the tests' own.
package sandbox
