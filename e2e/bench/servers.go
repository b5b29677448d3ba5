//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/mcpmux/mcpmux/e2e/bench/pinned"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

const firstTool = "tool_0"

func benchServerName(i int) string { return fmt.Sprint("bench", i) }

// madeUpTools are each about as large as a modest real definition.
func madeUpTools(n int) []jsonrpc.Raw {
	tools := make([]jsonrpc.Raw, n)
	for i := range tools {
		tools[i] = jsonrpc.Raw(fmt.Sprintf(`{"name":"tool_%d","description":"Returns text of a given length, which lets a caller `+
			`see what a result of that size costs. It keeps no state and reads no file, so any number of callers may use it at once.",`+
			`"inputSchema":{"type":"object","properties":{"bytes":{"type":"integer","description":"How many bytes of text to return"},`+
			`"label":{"type":"string","description":"A note for the caller's own records, which the server ignores"}},"required":["bytes"]}}`, i))
	}
	return tools
}

// benchServers gives the entries of n benchmark servers that each list tools.
func (b *bench) benchServers(n int, tools []jsonrpc.Raw) (serverSet, error) {
	dir, err := os.MkdirTemp(b.scratch, "tools")
	if err != nil {
		return nil, err
	}
	file, servers := filepath.Join(dir, "tools.json"), serverSet{}
	for i := range n {
		servers[benchServerName(i)] = serverEntry{Command: b.program("bench", "server"), Args: []string{file}, Mode: "shared"}
	}
	return servers, os.WriteFile(file, jsonrpc.Array(tools).Bytes(), 0o600)
}

// installedEntries start the real servers from the catalogs' node_modules.
func (b *bench) installedEntries() (serverSet, error) {
	entries := serverSet{}
	for _, s := range pinned.All {
		program := filepath.Join(b.catalogs, "node_modules", ".bin", s.Program)
		if _, err := os.Stat(program); err != nil {
			return nil, fmt.Errorf("%s is not installed; run npm ci in %s", s.Package, b.catalogs)
		}
		entries[s.Name] = serverEntry{Command: program, Args: s.Args, Env: s.Env(), Mode: "shared"}
	}
	return entries, nil
}

// serverSet holds config entries by name.
type serverSet map[string]serverEntry

type serverEntry struct {
	Command string            `json:"command"`
	Args    []string          `json:"args"`
	Env     map[string]string `json:"env,omitempty"`
	Cwd     string            `json:"cwd,omitempty"`
	Mode    string            `json:"mode,omitempty"`
	Lazy    bool              `json:"lazy,omitempty"`
	Sandbox bool              `json:"sandbox,omitempty"`

	MaxMemoryMb int `json:"maxMemoryMb,omitempty"`
}

// only is for a set of one.
func (s serverSet) only() serverEntry { return slices.Collect(maps.Values(s))[0] }

func (s serverSet) write(path, key string) error {
	content, err := json.Marshal(map[string]serverSet{key: s})
	if err != nil {
		return fmt.Errorf("encoding %s: %w", path, err)
	}
	return os.WriteFile(path, content, 0o600)
}
