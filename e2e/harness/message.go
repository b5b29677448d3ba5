package harness

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"

	"github.com/tidwall/gjson"
)

// Obj is a JSON object literal. Use json.RawMessage for a member that must keep its spelling.
type Obj map[string]any

// With returns a copy that also has these members.
func (o Obj) With(members ...Obj) Obj {
	merged := Obj{}
	maps.Copy(merged, o)
	for _, more := range members {
		maps.Copy(merged, more)
	}
	return merged
}

// JSON returns a string as it is, nil as {}, and anything else marshalled.
func JSON(value any) string {
	switch value := value.(type) {
	case nil:
		return "{}"
	case string:
		return value
	}
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(err)
	}
	return strings.TrimSuffix(out.String(), "\n")
}

// Message is one line of JSON-RPC, as it was written.
type Message struct{ Raw string }

// Get finds a value by a gjson path, such as "result.tools.#.name".
func (m Message) Get(path string) gjson.Result { return gjson.Get(m.Raw, path) }

// Strings returns the elements of the array at a gjson path.
func (m Message) Strings(path string) []string {
	var values []string
	for _, value := range m.Get(path).Array() {
		values = append(values, value.String())
	}
	return values
}

// Meta finds a key of the _meta of the params or the result.
func (m Message) Meta(key string) gjson.Result {
	if m.Method() != "" {
		return m.Get("params._meta." + gjson.Escape(key))
	}
	return m.Get("result._meta." + gjson.Escape(key))
}

// ID is the id as JSON, or "".
func (m Message) ID() string { return m.Get("id").Raw }

// Method is "" for a response.
func (m Message) Method() string { return m.Get("method").Str }

// Text is a tool result's first text, or an error's message.
func (m Message) Text() string {
	if text := m.Get("result.content.0.text"); text.Exists() {
		return text.Str
	}
	return m.Get("error.message").Str
}

// Code is an error's code, or 0.
func (m Message) Code() int64 { return m.Get("error.code").Int() }

// Failed reports a JSON-RPC error, or a tool result with isError.
func (m Message) Failed() bool { return m.Get("error").Exists() || m.Get("result.isError").Bool() }

// String shortens a long message.
func (m Message) String() string {
	const longest = 1500
	if len(m.Raw) > longest {
		return fmt.Sprintf("%s... (%d bytes)", m.Raw[:longest], len(m.Raw))
	}
	return m.Raw
}
