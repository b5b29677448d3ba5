package search

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

func tool(server, name, description, properties string) Document {
	return Document{server, server + "__" + name, jsonrpc.Raw(fmt.Sprintf(
		`{"description":%s,"inputSchema":{"properties":{%s}}}`, jsonrpc.String(description), properties))}
}

func TestBestMatch(t *testing.T) {
	docs := []Document{
		tool("files", "read_file_lines", "Read a file. Read file after file, read them all.", ""),
		tool("files", "read_file", "Gives the contents, however long they may be, as text", `"path":{}`),
		tool("web", "getHTTPStatus", "", `"maxRedirects":{}`),
		tool("web", "shorten", "Makes URLs shorter", `"rules":{"items":{"properties":{"expiry":{"enum":["weekly"]}}}}`),
		tool("hub", "open", "Creates an issue on GitHub", ""),
		tool("lab", "open", "Creates an issue", ""),
		tool("lab", "Open", "查询天气预报", ""),
		tool("lab", "up", "", ""),
		{"odd", "odd__schema", `{"description":7,"inputSchema":[]}`},
	}
	index := New(docs)
	for query, want := range map[string]string{
		"read_file":         "files__read_file",
		" FILES__READ_FILE": "files__read_file",
		"Open":              "lab__Open",
		"up":                "lab__up",
		"http status":       "web__getHTTPStatus",
		"redirect":          "web__getHTTPStatus",
		"url":               "web__shorten",
		"expiry":            "web__shorten",
		"weekly":            "web__shorten",
		"github":            "hub__open",
		"creating issues":   "lab__open",
		"hub issue":         "hub__open",
		"天气":                "lab__Open",
		"schema":            "odd__schema",
	} {
		if found := index.Search(query, 1); len(found) != 1 || docs[found[0]].Name != want {
			t.Errorf("%q found %v, want %s", query, found, want)
		}
	}
	for _, query := range []string{"", "the", "zebra", "\xff?"} {
		if found := index.Search(query, 5); len(found) != 0 {
			t.Errorf("%q found %v", query, found)
		}
	}
	if found := New(nil).Search("file", 5); len(found) != 0 {
		t.Errorf("an empty index found %v", found)
	}
}

func TestBestAgreesWithAStableSort(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		scores := rapid.SliceOf(rapid.SampledFrom([]float32{0, 1, 2, 3})).Draw(t, "scores")
		limit := rapid.IntRange(-1, 8).Draw(t, "limit")
		var want []int
		for i, score := range scores {
			if score > 0 {
				want = append(want, i)
			}
		}
		slices.SortStableFunc(want, func(a, b int) int { return int(scores[b] - scores[a]) })
		want = want[:max(0, min(limit, len(want)))]
		if got := best(scores, limit); !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

// Every document matches every word, which is the most work that a query can be.
func BenchmarkSearch5000(b *testing.B) {
	docs := make([]Document, 5000)
	for i := range docs {
		docs[i] = tool(fmt.Sprint("server", i/50), fmt.Sprint("list_issues_", i), "List the open issues of a repository", `"owner":{}`)
	}
	index := New(docs)
	for b.Loop() {
		index.Search("list the open issues in my repository", 5)
	}
}
