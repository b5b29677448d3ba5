// Package launchers tests upgrades and mcp-remote with the built binaries.
package launchers
