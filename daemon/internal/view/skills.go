package view

import (
	"slices"
	"strings"

	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/daemon/internal/catalog"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// skillPin sets the pins of skills apart from those of tools.
const skillPin = "skill "

func isOfSkill(skill catalog.Item, uri string) bool {
	return call.Covers(strings.TrimSuffix(skill.Key, "/SKILL.md"), uri)
}

func (s Source) hasSkillFile(uri string) bool {
	return slices.ContainsFunc(s.Items(catalog.Skills), func(skill catalog.Item) bool { return isOfSkill(skill, uri) })
}

// SkillSources finds the servers of a skill's file that is named as they name it, as their instructions do, and the URI that each has here.
func (v *View) SkillSources(uri string) (servers, exposed []string) {
	for at, src := range v.Sources {
		if src.hasSkillFile(uri) {
			servers, exposed = append(servers, src.Entry.Name), append(exposed, v.URIs[at].expose(uri))
		}
	}
	return servers, exposed
}

// PinnedReply answers for a pinned server where it could show a skill that is not approved. A skill's entry has the digests of its files.
func (s Source) PinnedReply(method, uri string) (reply call.Reply, answers bool) {
	for _, skill := range s.Items(catalog.Skills) {
		if s.unapproved[skillPin+skill.Key] && isOfSkill(skill, uri) {
			return call.Fail(jsonrpc.CodeInvalidParams, "%s: skill %q is withheld: %s", s.Entry.Name, skill.Key, s.unapprovedReason()), true
		}
	}
	if method != call.GetSkill || !s.Entry.Pin || s.Catalog == nil {
		return reply, false
	}
	if skill, listed := s.Catalog.Lists[catalog.Skills].Find(uri); listed {
		return call.Reply{Result: jsonrpc.Object{}.With("skill", skill.JSON)}, true
	}
	return call.Fail(jsonrpc.CodeInvalidParams, "%s: skill %q is withheld: the server is pinned, and does not list it", s.Entry.Name, uri), true
}

// exposeFiles is for a skill's entry, and for the result of resources/directory/read.
func (m URIMap) exposeFiles(o jsonrpc.Object) jsonrpc.Object {
	return o.Edit(m.exposeValue, "uri").Edit(eachElement(m.exposeValue, "uri"), "resources")
}

// Files is for the result of skills/get or resources/directory/read.
func (w Rewriter) Files(result jsonrpc.Object) jsonrpc.Object {
	return w.URIs.exposeFiles(result).Edit(func(skill jsonrpc.Raw) jsonrpc.Raw { return w.URIs.exposeFiles(skill.Object()).Raw() }, "skill")
}
