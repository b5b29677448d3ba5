package pins

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// Listing is what a server shows to the model.
type Listing struct {
	Instructions string
	Tools        []Definition
	// Project is the project root of the instance, if it has one. A server may
	// describe itself differently in each project, so an approval in one does not
	// replace the pins of another.
	Project string
}

// Definition is one tool as its server lists it.
type Definition struct {
	Name string
	JSON jsonrpc.Raw
}

// Change is one difference from what is pinned.
type Change struct {
	// Tool is empty for the instructions, which are JSON strings here.
	Tool string
	// Pinned is absent for what is new.
	Pinned, Current jsonrpc.Raw
}

// instructions is the name under which they are kept among the tools.
const instructions = ""

// A record holds the pins of one server, by project. It is never changed in place.
type record map[string]byName

// byName has a list for each name because a server may list one name twice.
type byName map[string][]jsonrpc.Raw

func (o Listing) byName() byName {
	offered := make(byName, len(o.Tools)+1)
	if o.Instructions != "" {
		offered[instructions] = []jsonrpc.Raw{jsonrpc.String(o.Instructions)}
	}
	for _, tool := range o.Tools {
		if tool.Name != instructions {
			offered[tool.Name] = append(offered[tool.Name], tool.JSON)
		}
	}
	return offered
}

// with pins all of listing. The pin of a tool that is gone stays, for its return.
func (r record) with(listing Listing) record {
	project := byName{}
	maps.Copy(project, r[listing.Project])
	maps.Copy(project, listing.byName())
	next := record{}
	maps.Copy(next, r)
	next[listing.Project] = project
	return next
}

// changes are sorted by name, so the order of a server's list does not count.
func (r record) changes(listing Listing) []Change {
	// The listing's own project comes first: its pin is the one to show.
	projects := append([]string{listing.Project}, slices.Sorted(maps.Keys(r))...)
	offered := listing.byName()
	var changes []Change
	for _, name := range slices.Sorted(maps.Keys(offered)) {
		var pinned []jsonrpc.Raw
		for _, project := range projects {
			pinned = append(pinned, r[project][name]...)
		}
		for _, current := range offered[name] {
			if slices.ContainsFunc(pinned, func(p jsonrpc.Raw) bool { return covers(p, current) }) {
				continue
			}
			change := Change{Tool: name, Current: current}
			if len(pinned) > 0 {
				change.Pinned = pinned[0]
			}
			changes = append(changes, change)
		}
	}
	return changes
}

// covers lets a tool lose its output schema, which mcpmux itself drops by rules that differ between versions.
// The model is then shown nothing that was not approved.
func covers(pinned, current jsonrpc.Raw) bool {
	return pinned == current || meaning(pinned) == meaning(current) || meaning(pinned.Object().Without("outputSchema").Raw()) == meaning(current)
}

// meaning is equal for texts that differ only in key order, whitespace and
// escapes. Numbers keep their spelling: as floats, big ones would run together.
func meaning(definition jsonrpc.Raw) string {
	value := jsontext.Value(definition)
	if value.Canonicalize(jsontext.CanonicalizeRawInts(false), jsontext.CanonicalizeRawFloats(false)) != nil {
		// With a repeated key or invalid Unicode, order and spelling decide what a client reads.
		_ = value.Compact()
	}
	return string(value)
}

func digestOf(changes []Change) string {
	var parts []string
	for _, c := range changes {
		parts = append(parts, c.Tool, meaning(c.Pinned), meaning(c.Current))
	}
	return hash(parts...)
}

func hash(parts ...string) string {
	sum := sha256.New()
	for _, part := range parts {
		_, _ = fmt.Fprintf(sum, "%d:%s", len(part), part)
	}
	return hex.EncodeToString(sum.Sum(nil))
}
