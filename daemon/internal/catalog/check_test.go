package catalog

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// What clients accept is tested against those clients, in e2e/lists.

func toolWithOutput(name, members string) jsonrpc.Raw {
	return jsonrpc.Raw(`{"name":"` + name + `","inputSchema":{"type":"object"},"outputSchema":{"type":"object",` + members + `}}`)
}

func TestOnlySchemasWhoseIDsClashLoseThem(t *testing.T) {
	tools := []jsonrpc.Raw{
		toolWithOutput("part", `"properties":{"a":{"$id":"User"},"b":{"$ref":"User"}}`),
		toolWithOutput("whole", `"\u0024id":"User"`),
		toolWithOutput("one", `"$id":"Result","required":["a"]`),
		toolWithOutput("other", `"$id":"Result","required":["b"]`),
		toolWithOutput("twin", `"$id":"Same"`),
		toolWithOutput("twin", `"$id":"Same"`),
		toolWithOutput("parts", `"not":{"$id":"Part","type":"null"}`),
		toolWithOutput("parts", `"not":{"$id":"Part","type":"string"}`),
	}
	want := slices.Concat([]jsonrpc.Raw{
		toolWithOutput("part", `"properties":{"a":{},"b":{"$ref":"#/properties/a"}}`),
		`{"name":"whole","inputSchema":{"type":"object"},"outputSchema":{"type":"object"}}`,
		toolWithOutput("one", `"required":["a"]`),
		toolWithOutput("other", `"required":["b"]`),
	}, tools[4:])
	if SeparateSchemas(tools); !slices.Equal(tools, want) {
		t.Errorf("got  %v\nwant %v", tools, want)
	}
}

// BenchmarkCheck takes 5,000 tools with schemas of 1 KiB, as generators write them.
func BenchmarkCheck(b *testing.B) {
	var properties []string
	for i := range 8 {
		properties = append(properties, fmt.Sprintf(
			`"p%d":{"description":"What it is for.","anyOf":[{"$ref":"#/$defs/Item"},{"type":"string","pattern":"^[a-z]+$"}]}`, i))
	}
	tool := toolWithOutput("t", `"properties":{`+strings.Join(properties, ",")+`},"$defs":{"Item":{"type":"object","required":["a"]}}`)
	for b.Loop() {
		for range 5000 {
			if item, fault := check(Tools, tool.Object()); fault != "" || item.JSON != tool {
				b.Fatal(item, fault)
			}
		}
	}
}
