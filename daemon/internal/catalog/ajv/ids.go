package ajv

import (
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/mcpmux/mcpmux/daemon/internal/catalog/shape"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// address is a resolved $id, anchor or $ref.
type address struct{ document, fragment string }

// location is an address with what it takes to resolve others against it.
type location struct {
	address
	url *url.URL
	// plain says that Ajv's URI library cannot spell it otherwise, and so fail to find it.
	plain bool
}

// unnamed is where a schema without $id lives.
var unnamed = &location{address: address{document: "unnamed://schema/in/"}, url: &url.URL{Scheme: "unnamed", Host: "schema", Path: "/in/"}, plain: true}

var (
	plainURI = regexp.MustCompile(`^(https?://[a-z0-9.-]+/|urn:[a-z0-9-]+:)?([\w-][\w.-]*[/:]?)*$`)
	validURN = regexp.MustCompile(`^(?i)urn:[a-z0-9][a-z0-9-]{0,31}:[\w()+,.:=@;$!*'-]+$`)
	// inherited are the members of every JavaScript object, and so of Ajv's table of schemas.
	inherited  = regexp.MustCompile(`^(constructor|hasOwnProperty|isPrototypeOf|propertyIsEnumerable|to(Locale)?String|valueOf|__\w+__)(#|$)`)
	anchorName = regexp.MustCompile(`^(?i)[a-z_][-a-z0-9._]*$`)
)

// resolve returns nil if text is no URI.
func (base *location) resolve(text string) *location {
	document, fragment, _ := strings.Cut(text, "#")
	resolved := *base
	if resolved.fragment = fragment; fragment == "/" {
		resolved.fragment = ""
	}
	if _, err := url.PathUnescape(fragment); err != nil {
		return nil
	}
	if document == "" {
		return &resolved
	}
	parsed, err := url.Parse(document)
	if err != nil || parsed.Scheme == "urn" && !validURN.MatchString(document) || !parsed.IsAbs() && base.url.Scheme == "urn" {
		return nil
	}
	parsed.Host = strings.ToLower(parsed.Host)
	resolved.url = base.url.ResolveReference(parsed)
	resolved.document, resolved.plain = resolved.url.String(), base.plain && plainURI.MatchString(document)
	return &resolved
}

// base is what the references in n are relative to.
func (n *node) base() *location {
	for n.id == nil {
		n = n.parent
	}
	return n.id
}

// index holds the names that a schema gives to its parts.
type index struct {
	root *node
	// schemas are all objects that Ajv searches for names.
	schemas []*node
	named   map[address][]*node
	// fault is the first name that Ajv refuses.
	fault *shape.Fault
}

func newIndex(schema jsonrpc.Raw) *index {
	x := &index{root: &node{raw: schema, id: unnamed}, named: map[address][]*node{}}
	x.add(x.root)
	if document := (address{document: x.root.id.document}); x.named[document] == nil {
		x.named[document] = []*node{x.root}
	}
	return x
}

func (x *index) refuse(keyword *node, problem string) {
	if x.fault == nil {
		x.fault = keyword.faultf("%s", problem)
	}
}

func (x *index) add(schema *node) {
	if !schema.raw.IsObject() {
		return
	}
	x.schemas = append(x.schemas, schema)
	x.addID(schema)
	for _, keyword := range schema.children() {
		switch name := keyword.name; {
		case (name == "$anchor" || name == "$dynamicAnchor") && keyword.raw.IsString():
			if schema != x.root && !anchorName.MatchString(keyword.raw.Text()) {
				x.refuse(keyword, "is not a valid name")
			}
			x.name(address{schema.base().document, keyword.raw.Text()}, keyword)
		case keyword.raw.IsArray() && slices.Contains([]string{"items", "prefixItems", "allOf", "anyOf", "oneOf"}, name),
			keyword.raw.IsObject() && slices.Contains([]string{"$defs", "definitions", "properties", "patternProperties", "dependencies", "dependentSchemas"}, name):
			for _, subschema := range keyword.children() {
				x.add(subschema)
			}
		case name != "default" && name != "const":
			x.add(keyword)
		}
	}
}

func (x *index) addID(schema *node) {
	keyword := schema.child("$id")
	if keyword == nil || !keyword.raw.IsString() && (schema != x.root || !truthy(keyword.raw)) {
		return
	}
	id := schema.base().resolve(keyword.raw.Text())
	if id == nil || !keyword.raw.IsString() {
		x.refuse(keyword, "is not a URI")
		return
	}
	schema.id = id
	x.name(id.address, keyword)
	// The first would be looked up in another tool's schema. The others are taken.
	if schema == x.root && isPointer(id.fragment) || inherited.MatchString(keyword.raw.Text()) ||
		schema != x.root && (id.address == unnamed.address || isMetaSchema(id.address)) {
		x.refuse(keyword, "names another schema")
	}
}

func (x *index) name(name address, keyword *node) {
	if x.named[name] = append(x.named[name], keyword.parent); len(x.named[name]) > 1 {
		x.refuse(keyword, "is given to more than one schema")
	}
}

func isPointer(fragment string) bool { return strings.HasPrefix(fragment, "/") }

var metaSchema = regexp.MustCompile(`^http://json-schema\.org/(schema#|draft-07/schema#(/definitions/(schemaArray|nonNegativeInteger(Default0)?|simpleTypes|stringArray))?)$`)

// isMetaSchema reports the one document outside a schema that Ajv knows.
func isMetaSchema(a address) bool { return metaSchema.MatchString(a.document + "#" + a.fragment) }

// find returns what a $ref means by the standard, or nil if that is nothing or ambiguous.
func (x *index) find(ref *node) *node {
	to := ref.base().resolve(ref.raw.Text())
	if to == nil {
		return nil
	}
	name, pointer := to.address, ""
	if isPointer(to.fragment) {
		name.fragment, pointer = "", to.fragment
	}
	// Generators repeat a schema with its $id wherever it is used, and each copy refers to itself.
	for n := ref; n != nil; n = n.parent {
		if n.id != nil && n.id.address == name {
			return n.at(pointer)
		}
	}
	candidates := x.named[name]
	if len(candidates) == 0 || slices.ContainsFunc(candidates, func(n *node) bool { return n.raw != candidates[0].raw }) {
		return nil
	}
	return candidates[0].at(pointer)
}

// WithoutIDs returns an equal schema that has no $id and no anchor, and a JSON pointer in each $ref.
// There is none if the schema has dynamic references, which depend on those names.
func WithoutIDs(schema jsonrpc.Raw) jsonrpc.Raw {
	x := newIndex(schema)
	for _, n := range x.schemas {
		if n.get("$dynamicRef").IsString() || n.get("$recursiveRef").IsString() {
			return ""
		}
		if ref := n.child("$ref"); ref != nil && ref.raw.IsString() {
			if target := x.find(ref); target != nil {
				n.set("$ref", jsonrpc.String(target.pointer()))
			}
		}
		for _, keyword := range []string{"$id", "$anchor", "$dynamicAnchor"} {
			if n.get(keyword).IsString() {
				n.set(keyword, "")
			}
		}
	}
	return x.root.text()
}

// Clashing returns the positions of the schemas that one Ajv cannot hold together. It throws if an $id is that of
// a whole schema and of a part of another. Of two whole schemas with one $id, it takes the first for both.
func Clashing(schemas []jsonrpc.Raw) []int {
	type use struct {
		whole        jsonrpc.Raw
		part, differ bool
		by           []int
	}
	uses := map[string]*use{}
	for i, schema := range schemas {
		x := newIndex(schema)
		for _, n := range x.schemas {
			if n.id == nil || n.id.document == unnamed.document || n != x.root && n.id.document == x.root.id.document {
				continue
			}
			u := uses[n.id.document]
			if u == nil {
				u = new(use)
				uses[n.id.document] = u
			}
			if u.by = append(u.by, i); n != x.root {
				u.part = true
			} else {
				u.whole, u.differ = schema, u.differ || u.whole != "" && u.whole != schema
			}
		}
	}
	var positions []int
	for _, u := range uses {
		if u.differ || u.part && u.whole != "" {
			positions = append(positions, u.by...)
		}
	}
	slices.Sort(positions)
	return slices.Compact(positions)
}
