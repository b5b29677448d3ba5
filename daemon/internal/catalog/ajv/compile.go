// Package ajv tells whether Ajv 8 can compile a JSON Schema, and repairs one that it cannot.
// The TypeScript SDK 1.x compiles every outputSchema with it while it lists tools, and fails the list if one throws.
//
// No validator of JSON Schema can stand in here. The SDK has Ajv read every schema as draft 7 with no check against
// the meta-schema, so it takes much that is invalid, and it refuses some that is valid.
package ajv

import (
	"math"
	"slices"
	"strings"

	"github.com/mcpmux/mcpmux/daemon/internal/catalog/shape"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// Repair is the shape of a schema that Ajv compiles. It edits only what Ajv would throw at.
func Repair(schema jsonrpc.Raw) (jsonrpc.Raw, *shape.Fault) {
	// One repair can uncover another fault, so the result must pass untouched.
	for range maxPasses {
		repaired, fault := compile(schema)
		if fault != nil {
			if repaired = WithoutIDs(schema); repaired == "" || repaired == schema {
				return "", fault
			}
		}
		if repaired == schema {
			return schema, nil
		}
		schema = repaired
	}
	return "", shape.Faultf("needs too many repairs")
}

const maxPasses = 5

// Ajv recurses for each subschema and $ref, and the code that it writes nests for each sibling.
// On Node.js 20 the stack ends near 380 of the first, or 2,800 of the second.
const (
	stackSize  = 2000
	levelStack = 8
)

// compiler visits the subschemas that Ajv does, and no others.
type compiler struct {
	*index
	visited map[*node]bool
	// ends holds the aliases that are known to lead to something else.
	ends map[*node]bool
	// required are the names to add to a schema's list of them.
	required map[*node][]jsonrpc.Raw
}

func compile(schema jsonrpc.Raw) (jsonrpc.Raw, *shape.Fault) {
	c := compiler{index: newIndex(schema), visited: map[*node]bool{}, ends: map[*node]bool{}, required: map[*node][]jsonrpc.Raw{}}
	if c.fault != nil {
		return "", c.fault
	}
	if fault := c.visit(c.root, 0); fault != nil {
		return "", fault
	}
	for owner, names := range c.required {
		names = append(names, owner.get("required").Elements()...)
		slices.Sort(names)
		owner.set("required", jsonrpc.Array(slices.Compact(names)))
	}
	return c.root.text(), nil
}

var (
	number   = shape.Number(math.Inf(-1), math.Inf(1))
	typeName = shape.OneOf("string", "number", "integer", "boolean", "null", "object", "array")
)

// keywords are those that Ajv writes code for, with what it demands of their values. It ignores all others.
var keywords = map[string]shape.Shape{
	"$comment": shape.Any, "const": shape.Any, "$ref": shape.String, "format": shape.String,
	"type": typeNames, "enum": choices, "pattern": pattern, "required": shape.List(shape.Any), "id": draft4ID,
	"nullable": shape.Boolean, "uniqueItems": shape.Boolean,

	"maximum": number, "minimum": number, "exclusiveMaximum": number, "exclusiveMinimum": number, "multipleOf": number,
	"maxLength": number, "minLength": number, "maxItems": number, "minItems": number, "maxProperties": number, "minProperties": number,
	"formatMaximum": shape.String, "formatMinimum": shape.String, "formatExclusiveMaximum": shape.String, "formatExclusiveMinimum": shape.String,

	"not": subschema, "if": subschema, "then": subschema, "else": subschema, "contains": subschema,
	"propertyNames": subschema, "additionalProperties": subschema, "additionalItems": subschema, "items": items,
	"allOf": array, "anyOf": array, "oneOf": array,
	"properties": shape.Object, "patternProperties": shape.Object, "dependencies": shape.Object,
}

func subschema(value jsonrpc.Raw) (jsonrpc.Raw, *shape.Fault) {
	if value == jsonrpc.True || value == "false" {
		return value, nil
	}
	return shape.Object(value)
}

func items(value jsonrpc.Raw) (jsonrpc.Raw, *shape.Fault) {
	if value.IsArray() {
		return value, nil
	}
	return subschema(value)
}

func array(value jsonrpc.Raw) (jsonrpc.Raw, *shape.Fault) {
	if !value.IsArray() {
		return "", shape.Faultf("is not a list")
	}
	return value, nil
}

func choices(value jsonrpc.Raw) (jsonrpc.Raw, *shape.Fault) {
	if len(value.Elements()) == 0 {
		return "", shape.Faultf("lists no value")
	}
	return value, nil
}

func typeNames(value jsonrpc.Raw) (jsonrpc.Raw, *shape.Fault) {
	switch {
	case value == `""`:
		return value, nil
	case value.IsArray():
		return shape.List(typeName)(value)
	}
	return typeName(value)
}

// draft4ID removes the old spelling of $id, which Ajv refuses. A $ref that needs it then leads nowhere.
func draft4ID(value jsonrpc.Raw) (jsonrpc.Raw, *shape.Fault) {
	_, fault := shape.String(value)
	return "", fault
}

// trivial reports a schema that Ajv skips, since it allows every value.
func trivial(schema *node) bool {
	return schema == nil || schema.raw != "false" && schema.raw != jsonrpc.Null &&
		!slices.ContainsFunc(schema.children(), func(n *node) bool { return keywords[n.name] != nil })
}

func truthy(value jsonrpc.Raw) bool {
	return !slices.Contains([]jsonrpc.Raw{"", jsonrpc.Null, "false", "0", `""`}, value)
}

func (c *compiler) visit(schema *node, stack int) *shape.Fault {
	if trivial(schema) || c.visited[schema] {
		return nil
	}
	c.visited[schema] = true
	switch {
	case stack > stackSize:
		return shape.Faultf("has more levels or branches than clients can compile")
	case schema.raw == jsonrpc.Null:
		return schema.faultf("is not a schema")
	case schema.id == nil && truthy(schema.get("$id")):
		return schema.child("$id").faultf("is not a URI")
	case schema != c.root && truthy(schema.get("$async")):
		return schema.faultf("is an $async schema inside another")
	}
	if fault := c.repairKeywords(schema); fault != nil {
		return fault
	}
	for _, keyword := range schema.children() {
		subschemas, fault := c.subschemas(schema, keyword)
		for i := 0; fault == nil && i < len(subschemas); i++ {
			fault = c.visit(subschemas[i], stack+levelStack+i)
		}
		if fault != nil {
			return fault
		}
	}
	return nil
}

func (c *compiler) repairKeywords(schema *node) *shape.Fault {
	c.upgrade(schema)
	for _, keyword := range schema.children() {
		fit := keywords[keyword.name]
		if fit == nil || keyword.raw == "" {
			continue
		}
		fitted, fault := fit(keyword.raw)
		if fault != nil && keyword.raw != jsonrpc.Null {
			return fault.In(keyword.path()...)
		}
		schema.set(keyword.name, fitted)
	}
	// OpenAPI's keyword only ever adds null to a type.
	types := schema.get("type")
	allowsNull := slices.ContainsFunc(append(types.Elements(), types), func(name jsonrpc.Raw) bool { return name.Text() == "null" })
	if types.Text() == "" && len(types.Elements()) == 0 || allowsNull && schema.get("nullable") == "false" {
		schema.set("nullable", "")
	}
	return nil
}

// upgrade rewrites the flags of drafts 3 and 4 that later became other things.
func (c *compiler) upgrade(schema *node) {
	for _, names := range [][2]string{{"exclusiveMinimum", "minimum"}, {"exclusiveMaximum", "maximum"}} {
		switch flag, limit := names[0], names[1]; schema.get(flag) {
		case jsonrpc.True:
			schema.set(flag, schema.get(limit))
			schema.set(limit, "")
		case "false":
			schema.set(flag, "")
		}
	}
	flag := schema.get("required")
	if flag == jsonrpc.True && schema != c.root && schema.parent != c.root && schema.parent.name == "properties" {
		owner := schema.parent.parent
		c.required[owner], flag = append(c.required[owner], jsonrpc.String(schema.name)), "false"
	}
	if flag == "false" {
		schema.set("required", "")
	}
}

// unorderedFormats are those that Ajv knows, and whose values it cannot compare.
var unorderedFormats = strings.Fields(`duration uri uri-reference uri-template url email hostname ipv4 ipv6 regex uuid
	json-pointer json-pointer-uri-fragment relative-json-pointer byte int32 int64 float double`)

// subschemas returns what Ajv compiles for one keyword of a schema.
func (c *compiler) subschemas(schema, keyword *node) ([]*node, *shape.Fault) {
	if keyword.raw == "" {
		return nil, nil
	}
	onlyIf := func(condition bool, subschemas ...*node) ([]*node, *shape.Fault) {
		if !condition {
			return nil, nil
		}
		return subschemas, nil
	}
	switch keyword.name {
	case "$ref":
		target, fault := c.follow(keyword)
		return []*node{target}, fault
	case "not", "contains", "propertyNames", "additionalProperties":
		return []*node{keyword}, nil
	case "properties", "dependencies", "allOf", "oneOf":
		return keyword.children(), nil
	case "anyOf":
		branches := keyword.children()
		if at := slices.IndexFunc(branches, trivial); at >= 0 {
			// Ajv compiles none then, but a null on its way there is still fatal.
			branches = slices.DeleteFunc(slices.Clone(branches[:at]), func(n *node) bool { return n.raw != jsonrpc.Null })
		}
		return branches, nil
	case "if":
		then, otherwise := schema.child("then"), schema.child("else")
		return onlyIf(!trivial(then) || !trivial(otherwise), keyword, then, otherwise)
	case "additionalItems":
		return onlyIf(schema.get("items").IsArray(), keyword)
	case "items":
		if keyword.raw.IsArray() {
			return keyword.children(), nil
		}
		return []*node{keyword}, nil
	case "patternProperties":
		if trivial(schema.child("additionalProperties")) && !slices.ContainsFunc(keyword.children(), func(n *node) bool { return !trivial(n) }) {
			return nil, nil
		}
		return keyword.children(), repairPatternNames(keyword)
	case "formatMaximum", "formatMinimum", "formatExclusiveMaximum", "formatExclusiveMinimum":
		if format := schema.get("format"); !format.IsString() || slices.Contains(unorderedFormats, format.Text()) {
			return nil, keyword.faultf("needs a format of dates or times")
		}
	}
	return nil, nil
}

func repairPatternNames(properties *node) *shape.Fault {
	for _, property := range properties.children() {
		name := jsonrpc.String(property.name)
		repaired, fault := pattern(name)
		switch {
		case fault != nil:
			return fault.In(property.path()...)
		case repaired == name:
		case properties.child(repaired.Text()) != nil:
			return property.faultf("repeats another pattern")
		default:
			properties.rename(property, repaired.Text())
		}
	}
	return nil
}
