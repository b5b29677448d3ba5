package catalog

import (
	"fmt"
	"strings"
	"testing"

	"github.com/mcpmux/mcpmux/daemon/internal/pins"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// What clients accept is tested against those clients, in e2e/lists.

func toolWithOutput(name, members string) jsonrpc.Raw {
	return jsonrpc.Raw(`{"name":"` + name + `","inputSchema":{"type":"object"},"outputSchema":{"type":"object",` + members + `}}`)
}

// The pins are as version 0.2.0 stored them, which repaired output schemas and passed more of them.
func TestPinsOfOutputSchemasStayValid(t *testing.T) {
	for listed, pinned := range map[string]string{
		`"required":["a"]`:                             `"required":["a"]`,
		`"properties":{"x":true},"required":"x"`:       `"properties":{"x":{}},"required":["x"]`,
		`"$id":"Result"`:                               `"$id":"Result"`,
		`"properties":{"a":{"pattern":"\\A(?P<n>a)"}}`: `"properties":{"a":{"pattern":"^(?<n>a)"}}`,
		`"properties":{"a":{"required":true}}`:         `"properties":{"a":{}},"required":["a"]`,
	} {
		dir, key := t.TempDir(), pins.Key{File: "config.json", Server: "s"}
		changes := func(tool jsonrpc.Raw) int {
			changes, _, err := pins.Open(dir).Check(key, pins.Listing{Tools: []pins.Definition{{Name: "t", JSON: tool}}})
			if err != nil {
				t.Fatal(err)
			}
			return len(changes)
		}
		changes(toolWithOutput("t", pinned))
		item, _ := check(Tools, toolWithOutput("t", listed).Object())
		if changes(item.JSON) != 0 {
			t.Errorf("%s needs approval as %s", listed, item.JSON)
		}
		for member, value := range map[string]jsonrpc.Raw{"description": `"new"`, "outputSchema": `{"type":"object","title":"new"}`} {
			if changes(item.JSON.Object().With(member, value).Raw()) != 1 {
				t.Errorf("%s needs no approval with another %s", listed, member)
			}
		}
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
