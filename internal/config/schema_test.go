package config

import (
	"maps"
	"os"
	"slices"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/google/jsonschema-go/jsonschema"
	"github.com/tailscale/hujson"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func loadSchema(t *testing.T) *jsonschema.Schema {
	t.Helper()
	var schema jsonschema.Schema
	if err := json.Unmarshal(must(os.ReadFile("../../docs/config.schema.json")), &schema); err != nil {
		t.Fatal(err)
	}
	return &schema
}

func TestSchemaHasTheReadersKeys(t *testing.T) {
	schema := loadSchema(t)
	server := schema.Definitions["server"]
	for described, keys := range map[*jsonschema.Schema][]string{
		schema:                         slices.AppendSeq(slices.Clone(serverBlocks), maps.Keys(fileKeys.own)),
		schema.Properties[TenantKey]:   slices.Collect(maps.Keys(tenantKeys.own)),
		schema.Properties[ListenerKey]: slices.Collect(maps.Keys(listenerKeys.own)),
		server:                         slices.Collect(maps.Keys(entryKeys.own)),
		server.Properties["oauth"]:     slices.Collect(maps.Keys(oauthKeys.own)),
	} {
		slices.Sort(keys)
		if got := slices.Sorted(maps.Keys(described.Properties)); !slices.Equal(got, keys) {
			t.Errorf("the schema has %v, and the reader %v", got, keys)
		}
	}
}

func TestSchemaAndReaderAgree(t *testing.T) {
	schema := must(loadSchema(t).Resolve(nil))
	for text, valid := range map[string]bool{
		string(must(os.ReadFile("../../config.example.json"))): true,

		`{"servers":[{"name":"a","command":"x","args":[1],"inheritEnv":["A"]}]}`: true,
		`{"servers":[{"command":"x"}]}`:                                          false,
		`{"servers":{"a":{"mode":"shared"}}}`:                                    true,
		`{"servers":{"a":{"mode":"shared","args":[]}}}`:                          false,
		`{"mcpServers":{"a":{}}}`:                                                false,
		`{"servers":{"a":{"command":"x","url":"https://h"}}}`:                    false,
		`{"servers":{"a":{"command":"x","mode":"all"}}}`:                         false,
		`{"maxNameLength":15}`:                                                   false,
		`{"tenantContext":{}}`:                                                   false,
	} {
		diagnostics := parse(text).Diagnostics
		var value any
		if err := json.Unmarshal(must(hujson.Standardize([]byte(text))), &value); err != nil {
			t.Fatal(err)
		}
		if err := schema.Validate(value); (err == nil) != valid || (len(diagnostics) == 0) != valid {
			t.Errorf("%s: the schema says %v, and the reader %v", text, err, diagnostics)
		}
	}
}
