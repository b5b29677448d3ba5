package catalog

import (
	"cmp"
	"math"
	"regexp"
	"strings"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/catalog/shape"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// nouns name an item of each list.
var nouns = [kindCount]string{Tools: "tool", Prompts: "prompt", Resources: "resource", Templates: "template", Skills: "skill", Events: "event"}

// optional are members that are left out of any kind of item when they are null.
var optional = []string{"title", "description", "annotations", "outputSchema", "execution", "icons", "arguments", "mimeType", "size", "_meta"}

// maxSchemaLevels keeps a schema well within the stack of a client that walks it.
const maxSchemaLevels = 400

// shapes hold all that the TypeScript SDK's clients demand of an item, in 1.x and in both eras of 2.x.
// They reject a whole list for one item that falls short.
var shapes = [kindCount]shape.Shape{
	Tools: described(
		shape.Required("inputSchema", shape.All(shape.Shallow(maxSchemaLevels), inputSchema, anySchema, objectSchema)),
		shape.Optional("annotations", shape.Record(
			shape.Optional("title", shape.String),
			shape.Optional("readOnlyHint", shape.Boolean),
			shape.Optional("destructiveHint", shape.Boolean),
			shape.Optional("idempotentHint", shape.Boolean),
			shape.Optional("openWorldHint", shape.Boolean),
		)),
		shape.Optional("execution", shape.Record(shape.Optional("taskSupport", shape.OneOf("required", "optional", "forbidden")))),
	),
	Prompts: described(shape.Optional("arguments", shape.List(shape.Record(
		shape.Required("name", shape.String),
		description,
		shape.Optional("required", shape.Boolean),
	)))),
	Resources: described(description, mimeType, resourceAnnotations, shape.Optional("size", shape.Number(-math.MaxFloat64, math.MaxFloat64))),
	Templates: described(description, mimeType, resourceAnnotations),
	Skills:    shape.Record(shape.Required("frontmatter", shape.Object)),
	Events:    described(),
}

var (
	// That of a tool or prompt is left to the merged list, which labels it if it is text and else leaves it out.
	description         = shape.Optional("description", shape.String)
	mimeType            = shape.Optional("mimeType", shape.String)
	resourceAnnotations = shape.Optional("annotations", shape.Record(
		shape.Optional("audience", shape.List(shape.OneOf("user", "assistant"))),
		shape.Optional("priority", shape.Number(0, 1)),
		shape.Optional("lastModified", timestamp),
	))
	anySchema    = shape.Record(shape.Optional("$schema", shape.String))
	objectSchema = shape.Record(
		shape.Optional("properties", shape.Map(property)),
		shape.Optional("required", shape.List(shape.String)),
	)
	// A tool works without its output schema, so a fault of that costs only the schema.
	output = shape.Record(shape.Optional("outputSchema", shape.All(shape.Shallow(maxSchemaLevels), anySchema, outputSchema, plainSchema)))
)

// described adds the members that every kind of item has.
func described(members ...shape.Member) shape.Shape {
	return shape.Record(append(members,
		shape.Optional("title", shape.String),
		shape.Optional("_meta", shape.Object),
		shape.Optional("icons", shape.List(shape.Record(
			shape.Required("src", shape.String),
			mimeType,
			shape.Optional("sizes", shape.List(shape.String)),
			shape.Optional("theme", shape.OneOf("light", "dark")),
		))),
	)...)
}

// check repairs a definition as far as clients need it. A fault says what it left out: with no JSON, the whole item.
// Pins are taken of the result, so a definition that needs no repair must keep its bytes, and a repair must stay what it is.
func check(kind Kind, definition jsonrpc.Object) (item Item, fault string) {
	key := definition.Get(kind.Terms().Key)
	for _, name := range optional {
		if definition.Get(name) == jsonrpc.Null {
			definition = definition.Without(name)
		}
	}
	if kind != Skills && !definition.Get("name").IsString() {
		definition = definition.With("name", key)
	}
	repaired, problem := shapes[kind](definition.Raw())
	if problem != nil {
		return Item{Key: key.Text()}, "is withheld: its " + problem.String()
	}
	if kind == Tools {
		tool := repaired
		if repaired, problem = output(tool); problem != nil {
			repaired, fault = tool.Object().Without("outputSchema").Raw(), "is listed without its output schema: "+problem.String()
		}
	}
	needsTask := repaired.Get("execution", "taskSupport").Text() == "required"
	return Item{Key: key.Text(), JSON: repaired, NeedsTask: needsTask}, fault
}

// inputSchema must say that it describes an object, which arguments always are.
func inputSchema(schema jsonrpc.Raw) (jsonrpc.Raw, *shape.Fault) {
	members := schema.Object()
	kind := members.Get("type")
	if kind.Text() == "object" {
		return schema, nil
	}
	for _, allowed := range append(kind.Elements(), kind) {
		if schema.IsObject() && (allowed == "" || strings.EqualFold(allowed.Text(), "object")) {
			return members.With("type", `"object"`).Raw(), nil
		}
	}
	return "", shape.Faultf("does not describe an object")
}

// outputSchema makes demands only of one that describes an object. Any other goes to modern clients only.
func outputSchema(schema jsonrpc.Raw) (jsonrpc.Raw, *shape.Fault) {
	if schema.Get("type").Text() != "object" {
		return schema, nil
	}
	return objectSchema(schema)
}

// property spells out the schemas true and false. An array passes because it is an object to JavaScript.
func property(schema jsonrpc.Raw) (jsonrpc.Raw, *shape.Fault) {
	switch {
	case schema.IsObject() || schema.IsArray():
		return schema, nil
	case schema == jsonrpc.True:
		return jsonrpc.EmptyObject, nil
	case schema == "false":
		return `{"not":{}}`, nil
	}
	return "", shape.Faultf("is not a schema")
}

// isoTime has the date, the minute, the second, and the zone as Z or as hours and minutes.
var isoTime = regexp.MustCompile(`^(?i)(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d)(:\d\d(?:\.\d+)?)? ?(?:Z|UTC|([+-](?:[01]\d|2[0-3]))(?::?([0-5]\d))?)$`)

// timestamp is a time as RFC 3339 spells it.
func timestamp(value jsonrpc.Raw) (jsonrpc.Raw, *shape.Fault) {
	var text string
	if parts := isoTime.FindStringSubmatch(value.Text()); parts != nil {
		zone := "Z"
		if parts[4] != "" {
			zone = parts[4] + ":" + cmp.Or(parts[5], "00")
		}
		text = parts[1] + "T" + parts[2] + cmp.Or(parts[3], ":00") + zone
	}
	if _, err := time.Parse(time.RFC3339, text); err != nil {
		return "", shape.Faultf("is not a time with a zone, such as 2025-01-31T12:00:00Z")
	}
	if text == value.Text() {
		return value, nil
	}
	return jsonrpc.String(text), nil
}
