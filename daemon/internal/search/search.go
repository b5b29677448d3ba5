// Package search ranks tool definitions for a plain-language query, by BM25F.
// Which tools a session may see is left to the router.
package search

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// Document is one tool.
type Document struct {
	// Name is the name that the session sees.
	Server, Name string
	Definition   jsonrpc.Raw
}

// BM25's customary constants: how soon repeats stop counting, and how much length counts.
const (
	saturation = 1.2
	lengthBias = 0.75
)

// Index is immutable, and safe for concurrent use.
type Index struct {
	size     int
	postings map[string][]posting
	// names gives the documents of a lower-case name, with or without its server's prefix.
	names map[string][]named
}

type posting struct {
	document int32
	score    float32
}

type named struct {
	document int
	name     string
}

// New indexes docs. Search returns positions in that list.
func New(docs []Document) *Index {
	index := &Index{size: len(docs), postings: map[string][]posting{}, names: map[string][]named{}}
	stems := stemmer{}
	terms := make([][fieldCount][]string, len(docs))
	var meanLength [fieldCount]float64
	for i, doc := range docs {
		for f, text := range fieldsOf(doc) {
			terms[i][f] = stems.terms(text)
			meanLength[f] += float64(len(terms[i][f])) / float64(len(docs))
		}
		for _, name := range []string{doc.Name, ownName(doc)} {
			index.names[strings.ToLower(name)] = append(index.names[strings.ToLower(name)], named{i, name})
		}
	}
	frequency := map[string]float64{}
	for i := range docs {
		clear(frequency)
		for f, field := range terms[i] {
			for _, term := range field {
				frequency[term] += weights[f] / (1 - lengthBias + lengthBias*float64(len(field))/meanLength[f])
			}
		}
		for term, n := range frequency {
			index.postings[term] = append(index.postings[term], posting{int32(i), float32(n / (saturation + n))})
		}
	}
	return index
}

// Search returns at most limit documents that match query, best first. A tool
// whose name is the query leads; equals come in the order in which they were indexed.
func (x *Index) Search(query string, limit int) []int {
	scores := make([]float32, x.size)
	terms := stemmer{}.terms(query)
	slices.Sort(terms)
	for _, term := range slices.Compact(terms) {
		postings := x.postings[term]
		rarity := float32(math.Log(1 + (float64(x.size-len(postings))+0.5)/(float64(len(postings))+0.5)))
		for _, p := range postings {
			scores[p.document] += rarity * p.score
		}
	}
	name := strings.TrimSpace(query)
	for _, n := range x.names[strings.ToLower(name)] {
		scores[n.document] = max(scores[n.document], math.MaxFloat32/2)
		if n.name == name {
			scores[n.document] = math.MaxFloat32
		}
	}
	return best(scores, limit)
}

func best(scores []float32, limit int) []int {
	if limit <= 0 {
		return nil
	}
	var top []int
	better := func(a, b int) int { return cmp.Or(cmp.Compare(scores[b], scores[a]), a-b) }
	for i, score := range scores {
		if score == 0 || len(top) == limit && score <= scores[top[limit-1]] {
			continue
		}
		at, _ := slices.BinarySearchFunc(top, i, better)
		top = slices.Insert(top[:min(len(top), limit-1)], at, i)
	}
	return top
}
