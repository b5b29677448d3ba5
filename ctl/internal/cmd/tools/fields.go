package tools

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// Field is one property of an object's schema, as a form shows it.
type Field struct {
	// Key tells it from the fields of other objects in the form. It survives HTML and a form's encoding, whatever the name holds.
	Name, Key, Description string
	// Schema is its own part of the schema.
	Schema jsonrpc.Object
	// Types is empty if any is allowed.
	Types    []string
	Required bool
	Default  jsonrpc.Raw
	// Choices are all the values that it may have or, with Many, that its list may hold.
	Choices []Choice
	Many    bool
	// Fields are those of an object, unless it has too many.
	Fields []Field
}

// Choice is one of a field's values, with its title if the schema gives one.
type Choice struct {
	Value jsonrpc.Raw
	Title string
}

// Fields lists a schema's properties in their order.
func Fields(schema jsonrpc.Raw) []Field {
	const room = 500
	return fieldsOf(Field{Key: "field", Schema: schema.Object(), Required: true}, schema, room)
}

// fieldsOf shares its room among the nested objects, since a schema may refer to itself.
func fieldsOf(object Field, root jsonrpc.Raw, room int) (fields []Field) {
	required, properties := map[string]bool{}, object.Schema.Get("properties").Object()
	for _, name := range object.Schema.Get("required").Elements() {
		required[name.Text()] = object.Required
	}
	room /= properties.Len() + 1
	for name, property := range properties.All() {
		f := Field{
			Name: name, Key: object.Key + "/" + url.QueryEscape(name), Schema: resolved(property, root), Required: required[name],
			Description: cmp.Or(property.Get("description").Text(), property.Get("title").Text()),
			Types:       slices.Compact(typesOf(property, root, 0)), Default: property.Get("default"),
		}
		switch f.Choices = choicesOf(f.Schema); {
		case slices.Equal(f.Types, []string{"array"}):
			f.Choices = choicesOf(resolved(f.Schema.Get("items"), root))
			f.Many = f.Choices != nil
		case slices.Equal(f.Types, []string{"boolean"}):
			f.Choices = []Choice{{Value: "true"}, {Value: "false"}}
		case f.Schema.Get("properties").Object().Len() < room:
			f.Fields = fieldsOf(f, root, room)
		}
		fields = append(fields, f)
	}
	return fields
}

// resolved looks through a local reference, and through a choice between one schema and null.
func resolved(part, root jsonrpc.Raw) jsonrpc.Object {
	isNull := func(alternative jsonrpc.Raw) bool { return alternative.Get("type") == `"null"` }
	if others := slices.DeleteFunc(part.Get("anyOf").Elements(), isNull); len(others) == 1 && others[0].Get("const") == "" {
		part = others[0]
	}
	if path, local := strings.CutPrefix(part.Get("$ref").Text(), "#/"); local {
		part = root.Get(strings.Split(path, "/")...)
	}
	return part.Object()
}

func choicesOf(part jsonrpc.Object) (choices []Choice) {
	values := part.Get("enum").Elements()
	titles := append(part.Get("enumNames").Elements(), make([]jsonrpc.Raw, len(values))...)
	for n, value := range values {
		choices = append(choices, Choice{value.OneLine(), titles[n].Text()})
	}
	for _, alternative := range append(part.Get("oneOf").Elements(), part.Get("anyOf").Elements()...) {
		if alternative.Get("const") == "" {
			return nil
		}
		choices = append(choices, Choice{alternative.Get("const").OneLine(), alternative.Get("title").Text()})
	}
	return choices
}

// Traits gives the field's types, and says if it is required.
func (f Field) Traits() string {
	types := cmp.Or(strings.Join(f.Types, " or "), "any")
	if f.Required {
		return types + ", required"
	}
	return types
}

// Parse reads text as mcpctl call reads the VALUE of KEY=VALUE.
func (f Field) Parse(text string) (jsonrpc.Raw, error) {
	value, ok := typedValue(text, f.Types)
	if !ok {
		return "", wrongType(f.Name, f.Types)
	}
	return value, nil
}
