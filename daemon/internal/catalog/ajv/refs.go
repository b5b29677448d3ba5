package ajv

import (
	"slices"
	"strings"

	"github.com/mcpmux/mcpmux/daemon/internal/catalog/shape"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// follow returns the schema that Ajv compiles for a $ref, which is nil for the meta-schema.
func (c *compiler) follow(ref *node) (*node, *shape.Fault) {
	if to := ref.base().resolve(ref.raw.Text()); to != nil && to.plain && isMetaSchema(to.address) {
		return nil, nil
	}
	target := c.target(ref)
	if target == nil {
		return nil, ref.faultf("leads nowhere: %.120q", ref.raw.Text())
	}
	if !c.aliasesEnd(target, 0) {
		return nil, ref.faultf("leads only to other references: %.120q", ref.raw.Text())
	}
	return target, nil
}

// target is find, less the references that Ajv gets wrong. WithoutIDs turns those into ones that it gets right.
func (c *compiler) target(ref *node) *node {
	text, target := ref.raw.Text(), c.find(ref)
	if target == nil || target.raw == jsonrpc.Null || !searched(target) {
		return nil
	}
	to := ref.base().resolve(text)
	byName := to.fragment != "" && !isPointer(to.fragment)
	switch {
	case strings.HasPrefix(text, "#") && !byName && ref.base().document == c.root.id.document && (to.fragment != "" || c.root.id.fragment == ""):
		return target
	case !to.plain || !target.base().plain || c.root.id.fragment != "" || byName && target == c.root:
		return nil
	case isPointer(to.fragment) && isAlias(c.named[address{document: to.document}][0]):
		// Ajv would look for the pointer behind the alias.
		return nil
	case isAlias(target) && c.find(target.child("$ref")) == c.root:
		return nil
	}
	return target
}

// searched reports whether Ajv has taken note of every $id on the way to a node.
func searched(n *node) bool {
	for ; n != nil; n = n.parent {
		if n.id == nil && truthy(n.get("$id")) && n.name != "properties" {
			return false
		}
	}
	return true
}

// isAlias reports a schema that has a $ref and no other keyword.
func isAlias(schema *node) bool {
	return schema.get("$ref").IsString() &&
		!slices.ContainsFunc(schema.children(), func(n *node) bool { return n.name != "$ref" && n.raw != "" && keywords[n.name] != nil })
}

// aliasesEnd reports whether a chain of aliases ends before Ajv's stack does. Other cycles are harmless.
func (c *compiler) aliasesEnd(schema *node, stack int) bool {
	if schema == nil || c.ends[schema] || !isAlias(schema) {
		return true
	}
	c.ends[schema] = stack < stackSize && c.aliasesEnd(c.find(schema.child("$ref")), stack+levelStack)
	return c.ends[schema]
}
