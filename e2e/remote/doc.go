// Package remote tests remote servers, logins, secrets and the tenant tool
// through the built binaries. Every server is on loopback.
package remote
