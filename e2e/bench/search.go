//go:build linux

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// query is a line of queries.tsv.
type query struct {
	text  string
	right []string
}

func (b *bench) search() error {
	servers, err := b.installedEntries()
	if err != nil {
		return err
	}
	m, err := b.startMux(servers)
	if err != nil {
		return err
	}
	full, err := b.session(m.contender)
	if err != nil {
		return err
	}
	defer full.close()
	searching, err := b.searchSession(m)
	if err != nil {
		return err
	}
	defer searching.close()
	queries, err := b.readQueries(full.tools)
	if err != nil {
		return err
	}

	fullSize, searchSize := len(jsonrpc.Array(full.tools)), len(jsonrpc.Array(searching.tools))
	saved := 100 - 100*float64(searchSize)/float64(fullSize)
	heading("The tool list of %d real servers", len(servers))
	row("without --search", "%d tools, %d bytes", len(full.tools), fullSize)
	row("with --search", "%d tools, %d bytes, %.1f %% smaller%s", len(searching.tools), searchSize, saved, atLeast(95).verdict(saved))
	if err := reportHits(searching, queries); err != nil {
		return err
	}
	if err := endDescendants(); err != nil {
		return err
	}
	return b.searchTime(full.tools, queries)
}

func (b *bench) searchSession(m *mux) (*client, error) {
	return b.connect(b.command(m.contender, serverEntry{Command: b.program("mcpmux"), Args: []string{"--search"}}))
}

func (b *bench) readQueries(tools []jsonrpc.Raw) ([]query, error) {
	path := filepath.Join(b.catalogs, "queries.tsv")
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var queries []query
	for line := range strings.Lines(string(content)) {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		text, names, _ := strings.Cut(line, "\t")
		right := strings.Split(names, " ")
		for _, name := range right {
			if !slices.ContainsFunc(tools, func(tool jsonrpc.Raw) bool { return nameOf(tool) == name }) {
				return nil, fmt.Errorf("%s: %q expects the tool %q, which no server lists", path, text, name)
			}
		}
		queries = append(queries, query{text, right})
	}
	return queries, nil
}

// topFive calls search_tools, and returns the names found.
func (c *client) topFive(q query) ([]string, error) {
	result, err := c.request("tools/call", `{"name":"search_tools","arguments":{"limit":5,"query":`+jsonrpc.String(q.text)+`}}`)
	var names []string
	for _, block := range result.Get("content").Clone().Elements() {
		for _, tool := range jsonrpc.Raw(block.Get("text").Text()).Get("tools").Elements() {
			names = append(names, nameOf(tool))
		}
	}
	return names, err
}

func reportHits(session *client, queries []query) error {
	heading("The right tool, for %d model-labelled queries", len(queries))
	var first, found float64
	for _, q := range queries {
		names, err := session.topFive(q)
		if err != nil {
			return err
		}
		switch slices.IndexFunc(names, func(name string) bool { return slices.Contains(q.right, name) }) {
		case -1:
			row("not found", "%q: %s", q.text, q.right[0])
		case 0:
			first++
			found++
		default:
			found++
		}
	}
	all := float64(len(queries))
	row("comes first", "%.0f, %.1f %%", first, 100*first/all)
	row("is in the top five", "%.0f, %.1f %%%s", found, 100*found/all, atLeast(90).verdict(100*found/all))
	return nil
}

// searchTime repeats the real catalogs under other server names until there are enough tools.
func (b *bench) searchTime(tools []jsonrpc.Raw, queries []query) error {
	const wanted, passes = 5000, 10
	servers, err := b.benchServers((wanted+len(tools)-1)/len(tools), tools)
	if err != nil {
		return err
	}
	m, err := b.startMux(servers)
	if err != nil {
		return err
	}
	session, err := b.searchSession(m)
	if err != nil {
		return err
	}
	defer session.close()
	var times []float64
	for _, q := range slices.Repeat(queries, passes) {
		if _, err := session.topFive(q); err != nil {
			return err
		}
		times = append(times, milliseconds(session.took()))
	}
	heading("A search_tools call at %d tools, as the client sees it", m.tools)
	row("the first, which builds the index", "%.2f ms", times[0])
	row("median", "%.2f ms%s", median(times), atMost(5).verdict(median(times)))
	row("99th percentile", "%.2f ms", percentile(times, 99))
	return nil
}
