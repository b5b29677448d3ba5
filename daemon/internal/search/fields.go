package search

import (
	"strings"

	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// The parts of a tool that are searched.
const (
	nameField = iota
	serverField
	descriptionField
	parameterField
	detailField
	fieldCount
)

// weights say how much a word counts in each field.
var weights = [fieldCount]float64{nameField: 3, serverField: 1, descriptionField: 1, parameterField: 0.5, detailField: 0.25}

// deepestSchema bounds the work on a schema, since each level is scanned anew.
const deepestSchema = 4

func fieldsOf(doc Document) [fieldCount]string {
	definition := doc.Definition.Object()
	var schema schemaText
	schema.add(definition.Get("inputSchema"), deepestSchema)
	return [fieldCount]string{
		nameField:   ownName(doc),
		serverField: doc.Server,
		descriptionField: definition.Get("description").Text() + " " + definition.Get("title").Text() + " " +
			definition.Get("annotations").Get("title").Text(),
		parameterField: strings.Join(schema.names, " "),
		detailField:    strings.Join(schema.details, " "),
	}
}

// ownName leaves out the server's prefix, which has a field of its own.
func ownName(doc Document) string { return strings.TrimPrefix(doc.Name, doc.Server+"__") }

// schemaText gathers the names of parameters, and their descriptions and choices.
type schemaText struct{ names, details []string }

func (t *schemaText) add(schema jsonrpc.Raw, depth int) {
	if depth == 0 {
		return
	}
	for keyword, value := range schema.Object().All() {
		switch keyword {
		case "properties":
			for name, property := range value.Object().All() {
				t.names = append(t.names, name)
				t.add(property, depth-1)
			}
		case "items":
			t.add(value, depth-1)
		case "anyOf", "oneOf", "allOf":
			for _, choice := range value.Elements() {
				t.add(choice, depth-1)
			}
		case "description":
			t.details = append(t.details, value.Text())
		case "enum":
			for _, choice := range value.Elements() {
				t.details = append(t.details, choice.Text())
			}
		}
	}
}
