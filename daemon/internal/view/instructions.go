package view

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/mcpmux/mcpmux/daemon/internal/builtin"
	"github.com/mcpmux/mcpmux/internal/toolname"
)

// instructionUnits is how much Claude Code keeps, counted as JavaScript does, in UTF-16 units.
const instructionUnits = 4096

func (v *View) preamble() string {
	switch {
	case v.Passthrough:
		return ""
	case len(v.Sources) == 0:
		return "mcpmux has no MCP servers yet. The user can add one with `mcpctl add NAME -- COMMAND`, " +
			"or move those of their clients here with `mcpctl import`."
	case v.Search:
		names := make([]string, len(v.Sources))
		for n, src := range v.Sources {
			names[n] = src.Entry.Name
		}
		return "Find tools with " + builtin.Search + " and run them with " + builtin.Relay + ". Servers: " + strings.Join(names, ", ") + "."
	}
	return "mcpmux serves several MCP servers. A server's tool or prompt NAME is called SERVER" + toolname.Separator +
		"NAME here, and its resource URI is SERVER://URI."
}

// mergeInstructions fits all parts into the limit. Short ones stay whole, and long ones share the rest evenly.
func mergeInstructions(preamble string, notices []string, sources []Source) string {
	const gap = "\n\n"
	var parts []string
	if preamble != "" {
		parts = append(parts, preamble)
	}
	parts = append(parts, notices...)
	for _, src := range sources {
		if text := strings.TrimSpace(src.Instructions()); text != "" {
			parts = append(parts, "## "+src.Entry.Name+"\n"+text)
		}
	}
	order := make([]int, len(parts))
	for n := range order {
		order[n] = n
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(units(parts[a]), units(parts[b])) })
	left := instructionUnits - len(gap)*len(parts)
	for done, n := range order {
		parts[n] = shorten(parts[n], left/(len(parts)-done))
		left -= units(parts[n])
	}
	return shorten(strings.Join(parts, gap), instructionUnits)
}

func units(text string) (count int) {
	for _, r := range text {
		count += utf16.RuneLen(r)
	}
	return count
}

func shorten(text string, limit int) string {
	if units(text) <= limit {
		return text
	}
	for at, r := range text {
		if limit -= utf16.RuneLen(r); limit < 1 {
			return text[:at] + "…"
		}
	}
	return text
}
