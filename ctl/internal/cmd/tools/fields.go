package tools

import (
	"cmp"
	"slices"
	"strings"

	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// Field is one property of an object's schema, as a form shows it.
type Field struct {
	Name, Description string
	// Types is empty if any is allowed.
	Types    []string
	Required bool
	Default  jsonrpc.Raw
	// Choices are all the values that it may have or, with Many, that its list may hold.
	Choices []Choice
	Many    bool
}

// Choice is one of a field's values, with its title if the schema gives one.
type Choice struct {
	Value jsonrpc.Raw
	Title string
}

// Fields lists a schema's properties in their order.
func Fields(schema jsonrpc.Raw) (fields []Field) {
	required := map[string]bool{}
	for _, name := range schema.Get("required").Elements() {
		required[name.Text()] = true
	}
	for name, property := range schema.Get("properties").Object().All() {
		f := Field{
			Name: name, Description: cmp.Or(property.Get("description").Text(), property.Get("title").Text()), Required: required[name],
			Types: slices.Compact(typesOf(property, schema, 0)), Default: property.Get("default"), Choices: choicesOf(property, schema),
		}
		if slices.Equal(f.Types, []string{"array"}) {
			f.Choices = choicesOf(property.Get("items"), schema)
			f.Many = f.Choices != nil
		} else if slices.Equal(f.Types, []string{"boolean"}) {
			f.Choices = []Choice{{Value: "true"}, {Value: "false"}}
		}
		fields = append(fields, f)
	}
	return fields
}

func choicesOf(part, root jsonrpc.Raw) (choices []Choice) {
	if path, local := strings.CutPrefix(part.Get("$ref").Text(), "#/"); local {
		part = root.Get(strings.Split(path, "/")...)
	}
	for _, value := range part.Get("enum").Elements() {
		choices = append(choices, Choice{Value: value.OneLine()})
	}
	for _, alternative := range append(part.Get("oneOf").Elements(), part.Get("anyOf").Elements()...) {
		if alternative.Get("const") == "" {
			return nil
		}
		choices = append(choices, Choice{alternative.Get("const").OneLine(), alternative.Get("title").Text()})
	}
	return choices
}

// Parse reads text as mcpctl call reads the VALUE of KEY=VALUE.
func (f Field) Parse(text string) (jsonrpc.Raw, error) {
	value, ok := typedValue(text, f.Types)
	if !ok {
		return "", wrongType(f.Name, f.Types)
	}
	return value, nil
}
