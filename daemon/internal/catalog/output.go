package catalog

import (
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/mcpmux/mcpmux/daemon/internal/catalog/shape"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// plainSchema is a schema that any validator can compile. The TypeScript SDK 1.x compiles every
// outputSchema while it lists tools, and fails the list if its validator throws at one.
func plainSchema(schema jsonrpc.Raw) (jsonrpc.Raw, *shape.Fault) {
	walk := plainWalk{refs: map[string]string{}}
	if fault := walk.schema(schema, "#"); fault != nil {
		return "", fault
	}
	for _, target := range walk.refs {
		// The library finds more than clients do, and references that lead only to each other would never end.
		if onward, found := walk.refs[target]; target != "" && (!found || onward != "") {
			return "", shape.Faultf("has a $ref that leads nowhere, or to another $ref: %.120q", target)
		}
	}
	var parsed jsonschema.Schema
	err := json.Unmarshal(schema.Bytes(), &parsed)
	if err == nil {
		_, err = parsed.Resolve(nil)
	}
	if err != nil {
		return "", shape.Faultf("does not resolve: %.200q", err.Error())
	}
	return schema, nil
}

// A validator recurses for each level and each $ref, and a little for each sibling. The sum bounds its stack on any path.
const (
	maxWeight    = 2000
	levelWeight  = 8
	maxRegexpLen = 10_000
)

var (
	typeNames = strings.Fields("string number integer boolean null object array")
	plainRef  = regexp.MustCompile(`^#(/[\w$.-]+)*$`)
)

// plainRegexp is the syntax that Go and JavaScript read alike. That groups close and ranges ascend is left to the library.
var plainRegexp = func() *regexp.Regexp {
	const (
		escape    = `\\[tnrfv^$\\.*+?()[\]{}|/]|\\x[[:xdigit:]]{2}`
		shorthand = `\\[dDsSwW]`
		member    = `(?:[^\\[\]-]|\\-|` + escape + `)`
		class     = `\[\^?-?(?:` + shorthand + `|` + member + `(?:-` + member + `-?)?)+-?\]`
		atom      = `(?:[^\\[\]({}*+?^$|]|` + escape + `|` + shorthand + `|` + class + `)`
		count     = `(?:0|[1-9]\d*)`
		repeat    = `(?:[*+?]|\{` + count + `(?:,` + count + `?)?\})\??`
	)
	return regexp.MustCompile(`^(?:` + atom + `(?:` + repeat + `)?|\((?:\?:)?|[|^$]|\\[bB])*$`)
}()

// plainWalk refuses what the library takes, and validators disagree on.
type plainWalk struct {
	weight int
	// refs holds the $ref of each schema, or "", by the pointer to that schema.
	refs map[string]string
}

func (w *plainWalk) schema(schema jsonrpc.Raw, pointer string) *shape.Fault {
	if w.weight++; w.weight > maxWeight {
		return shape.Faultf("is too large for clients to compile")
	}
	if !schema.IsObject() && schema != jsonrpc.True && schema != "false" {
		return shape.Faultf("is not a schema")
	}
	if _, seen := w.refs[pointer]; seen {
		return shape.Faultf("is given twice")
	}
	members := schema.Object()
	w.refs[pointer] = members.Get("$ref").Text()
	if members.Get("nullable") != "" && members.Get("type").Text() == "" {
		return shape.Faultf("is nullable, and needs one type for that")
	}
	seen := map[string]bool{}
	for keyword, value := range members.All() {
		if seen[keyword] || !isPlain(keyword, value) {
			return shape.Faultf("is not plain JSON Schema").In(keyword)
		}
		seen[keyword] = true
		if fault := w.descend(keyword, value, pointer+"/"+url.PathEscape(keyword)); fault != nil {
			return fault.In(keyword)
		}
	}
	return nil
}

func (w *plainWalk) descend(keyword string, value jsonrpc.Raw, pointer string) *shape.Fault {
	switch keyword {
	case "const", "default", "enum", "examples":
	case "$ref":
		w.weight += levelWeight
	case "properties", "patternProperties", "$defs", "definitions", "dependencies", "dependentSchemas":
		w.weight += levelWeight
		for name, schema := range value.Object().All() {
			if fault := w.schema(schema, pointer+"/"+url.PathEscape(name)); fault != nil {
				return fault.In(name)
			}
		}
	case "allOf", "anyOf", "oneOf", "prefixItems", "items":
		w.weight += levelWeight
		if value.IsObject() {
			return w.schema(value, pointer)
		}
		for i, schema := range value.Elements() {
			if fault := w.schema(schema, pointer+"/"+strconv.Itoa(i)); fault != nil {
				return fault.In(strconv.Itoa(i))
			}
		}
	default:
		// Validators look for $id under unknown keywords too.
		if value.IsObject() {
			w.weight += levelWeight
			return w.schema(value, pointer)
		}
	}
	return nil
}

func isPlain(keyword string, value jsonrpc.Raw) bool {
	switch keyword {
	case "const", "default":
		return true
	case "$id", "id", "$anchor", "$dynamicAnchor", "$dynamicRef", "$recursiveRef":
		// A client keeps the ids of all tools in one table, where those of two servers may clash.
		return false
	case "$async", "formatMinimum", "formatMaximum", "formatExclusiveMinimum", "formatExclusiveMaximum":
		// The SDK's validator gives these a meaning of its own.
		return false
	case "$ref":
		return plainRef.MatchString(value.Text())
	case "nullable":
		return value == jsonrpc.True
	case "enum":
		return len(value.Elements()) > 0
	case "type":
		return isTypeName(value) || value.IsArray() && !slices.ContainsFunc(value.Elements(), func(name jsonrpc.Raw) bool { return !isTypeName(name) })
	case "pattern":
		return value.IsString() && isPlainRegexp(value.Text())
	case "patternProperties":
		for pattern := range value.Object().All() {
			if !isPlainRegexp(pattern) {
				return false
			}
		}
	}
	return value != jsonrpc.Null
}

func isTypeName(name jsonrpc.Raw) bool { return slices.Contains(typeNames, name.Text()) }

func isPlainRegexp(pattern string) bool {
	return len(pattern) <= maxRegexpLen && plainRegexp.MatchString(pattern)
}
