package lists

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

// item is a definition that a server lists, and what must become of it.
type item struct {
	kind, name, value string
	// outcome is a repaired value, "withheld: REASON" or "dropped: REASON". It is empty if the value must stay.
	outcome string
	// mutant says that the outcome is unknown.
	mutant bool
	// whole, if set, is the definition.
	whole string
}

// member is that of the list which holds the item.
func (i item) member() string {
	switch i.kind {
	case "prompt", "resource":
		return i.kind + "s"
	case "template":
		return "resourceTemplates"
	}
	return "tools"
}

// definition spells the item around a value.
func (i item) definition(value string) string {
	switch i.kind {
	case "pattern":
		value = `{"pattern":` + quote(value) + `}`
		fallthrough
	case "property":
		value = `"properties":{"p":` + value + `}`
		fallthrough
	case "output":
		value = `"outputSchema":{"type":"object",` + value + `}`
		fallthrough
	case "tool":
		if !strings.Contains(value, `"inputSchema"`) {
			value = `"inputSchema":{"type":"object"},` + value
		}
	case "resource":
		value = `"uri":"file:///` + i.name + `",` + value
	case "template":
		value = `"uriTemplate":"file:///` + i.name + `/{x}",` + value
	}
	return `{"name":"` + i.name + `",` + value + `}`
}

func quote(text string) string {
	return strings.Trim(harness.JSON([]string{text}), "[]")
}

func table(t *testing.T) []item {
	text, err := os.ReadFile("testdata/items.txt")
	if err != nil {
		t.Fatal(err)
	}
	var items []item
	for number, line := range strings.Split(string(text), "\n") {
		if kind, rest, _ := strings.Cut(line, " "); rest != "" && kind != "#" {
			value, outcome, _ := strings.Cut(rest, " => ")
			items = append(items, item{kind: kind, name: fmt.Sprint("line", number+1), value: value, outcome: outcome})
		}
	}
	return items
}

// large are the items on both sides of the limits on size.
func large() []item {
	nested := func(open, end string, levels int) string {
		return strings.Repeat(open, levels) + `{"type":"null"}` + strings.Repeat(end, levels)
	}
	branches := func(count int) string { return `{"oneOf":[` + strings.Repeat(`{"const":1},`, count) + `false]}` }
	chain := func(links int) string {
		var definitions strings.Builder
		for i := range links {
			fmt.Fprintf(&definitions, `"d%d":{"items":{"$ref":"#/$defs/d%d"}},`, i, i+1)
		}
		return fmt.Sprintf(`"$ref":"#/$defs/d0","$defs":{%s"d%d":{}}`, &definitions, links)
	}
	const tooMuch = "dropped: "
	return []item{
		{kind: "tool", name: "deep", value: `"inputSchema":{"type":"object","properties":` + nested(`{"a":`, "}", 390) + `}`},
		{kind: "tool", name: "deeper", value: `"inputSchema":{"type":"object","properties":` + nested(`{"a":`, "}", 400) + `}`, outcome: "withheld: 400 levels"},
		{kind: "property", name: "nested", value: nested(`{"items":`, "}", 210)},
		{kind: "property", name: "overnested", value: nested(`{"items":`, "}", 390), outcome: tooMuch},
		{kind: "property", name: "wide", value: branches(1900)},
		{kind: "property", name: "wider", value: branches(4000), outcome: tooMuch},
		{kind: "output", name: "long", value: chain(100)},
		{kind: "output", name: "longer", value: chain(500), outcome: tooMuch},
	}
}

var (
	oddValues = strings.Fields(`null true false 0 1 -1 2.5 "" "a" "1" "true" "null" "object" "dark" "user" "(" [] [1] ["a"] [null] [{}] {} {"a":1}
		{"type":"text"} {"$ref":"#"} {"$ref":"#/$defs/a"} {"$ref":"#/properties/a"} {"$id":"User"} {"$id":"b.json","type":"null"}
		"#" "#/" "#d" "#/$defs/a" "#/$defs/b" "#/properties" "#/properties/p" "#/properties/a" "b.json" "Tree" "https://example.com/a/root.json"
		"urn:uuid:1" "urn:a:b" "HTTP://Example.com:80" "http://[" "mailto:a@b" "../é" "%41" "#%" "#/$defs/a%2Fb"`)
	oddNames = strings.Fields(`$ref $id $anchor $async $comment id type nullable enum required properties items not anyOf oneOf if then pattern format
		minimum exclusiveMinimum dependencies patternProperties additionalProperties title icons annotations _meta size`)
	patternParts = strings.Fields(`a z 0 1 - ^ $ . | * + ? ( ) (?: (?= (?<! (?<n> [ [^ ] { } {1} {2,1} , \ \d \b \1 \k<n> \- \_ \x4 \u0041 \c \p{L} \p{Foo} é`)
)

// mutate changes one place in a table's item.
func mutate(random *rand.Rand, from item, name string) item {
	pick := func(among []string) string { return among[random.IntN(len(among))] }
	mutant := item{kind: from.kind, name: name, mutant: true}
	if from.kind == "pattern" {
		for range 1 + random.IntN(5) {
			mutant.value += pick(patternParts)
		}
		return mutant
	}
	text := from.value
	if from.kind != "property" {
		text = "{" + text + "}"
	}
	var places []gjson.Result
	var collect func(_, value gjson.Result) bool
	collect = func(_, value gjson.Result) bool {
		if places = append(places, value); value.IsObject() || value.IsArray() {
			value.ForEach(collect)
		}
		return true
	}
	gjson.Parse(text).ForEach(collect)
	place, replacement := places[random.IntN(len(places))], pick(oddValues)
	if place.IsObject() && random.IntN(3) > 0 {
		members := slices.DeleteFunc([]string{place.Raw[1 : len(place.Raw)-1], quote(pick(oddNames)) + ":" + replacement}, func(s string) bool { return s == "" })
		replacement = "{" + strings.Join(members, ",") + "}"
	}
	mutant.value = text[:place.Index] + replacement + text[place.Index+len(place.Raw):]
	if from.kind != "property" {
		mutant.value = mutant.value[1 : len(mutant.value)-1]
	}
	return mutant
}
