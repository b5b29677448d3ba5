package view

import "github.com/mcpmux/mcpmux/internal/toolname"

const hashSuffixLength = 1 + toolname.HashLength

// proposal is the name that something would have if nothing else had it.
type proposal struct {
	name string
	// exact says that nothing had to be changed to make the name valid.
	exact bool
	// fallback makes a name that is its own; salt is for the rare case that it is not.
	fallback func(salt string) string
}

// assign gives each a different name, whatever their order. Of several that propose
// one name, a sole exact one keeps it. An empty name is never assigned.
func assign(proposals []proposal) []string {
	type demand struct{ all, exact int }
	demands := make(map[string]demand, len(proposals))
	for _, p := range proposals {
		d := demands[p.name]
		d.all++
		if p.exact {
			d.exact++
		}
		demands[p.name] = d
	}
	names := make([]string, len(proposals))
	for n, p := range proposals {
		if d := demands[p.name]; p.name != "" && (d.all == 1 || p.exact && d.exact == 1) {
			names[n] = p.name
			continue
		}
		for salt := ""; names[n] == "" || demands[names[n]].all > 0; salt += "+" {
			names[n] = p.fallback(salt)
		}
		demands[names[n]] = demand{all: 1}
	}
	return names
}

// proposeName is for a tool or a prompt.
func proposeName(server, own string, maxLength int) proposal {
	plain := server + toolname.Separator + own
	safe := toolname.Safe(plain)
	p := proposal{exact: safe == plain, fallback: func(salt string) string {
		return safe[:min(len(safe), maxLength-hashSuffixLength)] + "_" + toolname.Hash(server, own, salt)
	}}
	if len(safe) <= maxLength {
		p.name = safe
	}
	return p
}
