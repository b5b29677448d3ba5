package config

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/tailscale/hujson"
)

// A field is one member of an object, on its way into a Go value.
type field struct {
	*reader
	key   string
	value hujson.Value
}

// keys says how to read each key of an object into a T.
type keys[T any] struct {
	own map[string]func(field, *T)
	// aliases are other clients' names for own keys.
	aliases map[string]string
	// foreign keys belong to other clients and mean nothing here.
	foreign []string
	// mistaken keys are not spelt like the own key that they surely mean.
	mistaken map[string]string
}

// read fills target, and reports unknown and repeated keys. A null is the same as no key.
func (k keys[T]) read(r *reader, members []hujson.ObjectMember, target *T) {
	seen := map[string]int{}
	for _, member := range members {
		written := keyOf(member)
		key := written
		if own, ok := k.aliases[key]; ok {
			key = own
		}
		set, known := k.own[key]
		switch {
		case member.Value.Value.Kind() == 'n':
		case !known && (slices.Contains(k.foreign, key) || isComment(key)):
		case !known:
			if meant := k.meant(key); meant != "" {
				r.fail(member.Name, "unknown key %q; did you mean %q?", key, meant)
			} else {
				r.warn(member.Name, "unknown key %q is ignored", key)
			}
		case seen[key] != 0:
			r.fail(member.Name, "%q is already set on line %d; keep one", key, seen[key])
		default:
			seen[key] = r.line(member.Name)
			set(field{r, written, member.Value}, target)
		}
	}
}

// meant returns the own key that an unknown one is a near miss of, or "".
func (k keys[T]) meant(key string) string {
	if own, ok := k.mistaken[fold(key)]; ok {
		return own
	}
	for _, own := range slices.Sorted(maps.Keys(k.own)) {
		if nearMiss(key, own) {
			return own
		}
	}
	return ""
}

var separators = strings.NewReplacer("_", "", "-", "", " ", "")

func fold(key string) string { return separators.Replace(strings.ToLower(key)) }

func nearMiss(key, own string) bool {
	a, b := fold(key), fold(own)
	if len(a) > len(b)+2 {
		return false
	}
	const longKey = 7
	switch levenshtein.ComputeDistance(a, b) {
	case 0, 1:
		return true
	case 2:
		swapped := slices.Equal(slices.Sorted(slices.Values([]byte(a))), slices.Sorted(slices.Values([]byte(b))))
		return swapped || len(b) >= longKey
	}
	return false
}

// isComment recognises the keys in which people put remarks where JSON has no comments.
func isComment(key string) bool {
	return slices.ContainsFunc([]string{"//", "#", "_", "x-", "$comment", "comment"}, func(prefix string) bool {
		return strings.HasPrefix(key, prefix)
	})
}

func keyOf(member hujson.ObjectMember) string {
	key, _ := scalar(member.Name)
	return key
}

// scalar returns a string's content, or a number or boolean as it is spelt.
func scalar(v hujson.Value) (string, bool) {
	literal, ok := v.Value.(hujson.Literal)
	if !ok || literal.Kind() == 'n' {
		return "", false
	}
	return literal.String(), true
}

func (f field) want(what string) { f.fail(f.value, "%q must be %s", f.key, what) }

func (f field) text() string {
	if f.value.Value.Kind() != '"' {
		f.want("a string")
		return ""
	}
	text, _ := scalar(f.value)
	return text
}

// template reads a string in which variables will be expanded.
func (f field) template() string {
	text := f.text()
	f.checkTemplate(f.value, text)
	return text
}

func (f field) checkTemplate(at hujson.Value, text string) {
	switch strange, err := checkReferences(text); {
	case err != nil:
		f.fail(at, "%q: %v", f.key, err)
	case strings.ContainsRune(text, 0):
		f.fail(at, "%q holds a NUL character", f.key)
	case strange:
		f.warn(at, "%q holds a ${...} that is not a variable, and is passed on as written; write $${ to say so", f.key)
	}
}

// path reads a template that names a file, where "C:\new" is valid JSON for something else.
func (f field) path() string {
	text := f.template()
	if strings.ContainsAny(text, "\b\f\n\r\t") {
		f.fail(f.value, `%q holds a control character; write each \ of a path as \\`, f.key)
	}
	return text
}

func (f field) boolean() bool {
	text, _ := scalar(f.value)
	if !strings.EqualFold(text, "true") && !strings.EqualFold(text, "false") {
		f.want("true or false")
	}
	return strings.EqualFold(text, "true")
}

// number returns false, and leaves target as it is, if the value is no whole number in the range.
func (f field) number(target *int, least, most int) bool {
	text, _ := scalar(f.value)
	n, err := strconv.ParseFloat(text, 64)
	// In a string, "60.000" may mean sixty thousand.
	ambiguous := f.value.Value.Kind() == '"' && strings.Contains(text, ".")
	if err != nil || ambiguous || n != math.Trunc(n) || n < float64(least) || n > float64(most) {
		f.want("a whole number from " + strconv.Itoa(least) + " to " + strconv.Itoa(most))
		return false
	}
	*target = int(n)
	return true
}

func (f field) milliseconds(target *int) bool { return f.number(target, 0, LongestMs) }

// list never returns nil. It calls check, if any, on each element.
func (f field) list(check func(hujson.Value, string)) []string {
	items := []string{}
	array, ok := f.value.Value.(*hujson.Array)
	if !ok {
		f.want(`a list, such as ["a", "b"]`)
		return items
	}
	for _, element := range array.Elements {
		item, ok := scalar(element)
		if !ok {
			f.fail(element, "each item of %q must be a string, a number or a boolean", f.key)
		} else if check != nil {
			check(element, item)
		}
		items = append(items, item)
	}
	return items
}

func (f field) members() []hujson.ObjectMember {
	object, ok := f.value.Value.(*hujson.Object)
	if !ok {
		f.want(`an object, such as {"name": "value"}`)
		return nil
	}
	return object.Members
}

// table reads names with templates. Two names are the same if canonical makes them so.
func (f field) table(valid func(string) bool, canonical func(string) string) map[string]string {
	table, lines := map[string]string{}, map[string]int{}
	for _, member := range f.members() {
		name := keyOf(member)
		value, ok := scalar(member.Value)
		switch {
		case member.Value.Value.Kind() == 'n':
		case !valid(name):
			// NAME=value may have been pasted as the name, so it is not quoted.
			f.fail(member.Name, `%q holds an invalid name; write each as "NAME": "value"`, f.key)
		case !ok:
			f.fail(member.Value, "%q in %q must be a string, a number or a boolean", name, f.key)
		case lines[canonical(name)] != 0:
			f.fail(member.Name, "%q in %q is already set on line %d; keep one", name, f.key, lines[canonical(name)])
		default:
			f.checkTemplate(member.Value, value)
			table[name], lines[canonical(name)] = value, f.line(member.Name)
		}
	}
	return table
}
