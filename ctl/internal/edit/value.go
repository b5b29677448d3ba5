package edit

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// asWritten takes what JavaScript's parser takes: repeated names, and half of a surrogate pair.
var asWritten = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// Equal reports whether two JSON values mean the same. Nil equals only nil.
func Equal(a, b jsontext.Value) bool {
	canonical := func(value jsontext.Value) []byte {
		value = value.Clone()
		_ = value.Canonicalize(asWritten, jsontext.CanonicalizeRawInts(false))
		return value
	}
	return bytes.Equal(a, b) || bytes.Equal(canonical(a), canonical(b))
}

// Marshal encodes strings, numbers, and the lists, maps and structs made of them.
func Marshal(value any) jsontext.Value {
	encoded, err := json.Marshal(value, json.Deterministic(true), asWritten)
	if err != nil {
		panic(fmt.Sprintf("edit: encoding a %T: %v", value, err))
	}
	return encoded
}

// Member is one member of an object.
type Member struct {
	Name  string
	Value jsontext.Value
}

// Members returns the members of a plain JSON object in their order, and nil for any other value.
// Where a name repeats its last value counts, as it does for the clients.
func Members(object jsontext.Value) []Member {
	if object.Kind() != '{' {
		return nil
	}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(object), asWritten)
	_, err := decoder.ReadToken()
	var members []Member
	positions := map[string]int{}
	for err == nil && decoder.PeekKind() == '"' {
		token, _ := decoder.ReadToken()
		member := Member{Name: token.String()}
		member.Value, err = decoder.ReadValue()
		member.Value = member.Value.Clone()
		if i, repeated := positions[member.Name]; repeated {
			members[i] = member
			continue
		}
		positions[member.Name] = len(members)
		members = append(members, member)
	}
	return members
}

// Object is the reverse of Members.
func Object(members ...Member) jsontext.Value {
	encoded := make([]string, len(members))
	for i, member := range members {
		encoded[i] = string(Marshal(member.Name)) + ":" + string(member.Value)
	}
	return jsontext.Value("{" + strings.Join(encoded, ",") + "}")
}

// With returns an object with one member set, or removed if value is nil.
func With(object jsontext.Value, name string, value jsontext.Value) jsontext.Value {
	members := Members(object)
	i := slices.IndexFunc(members, func(m Member) bool { return m.Name == name })
	switch {
	case value == nil && i >= 0:
		members = slices.Delete(members, i, i+1)
	case i >= 0:
		members[i].Value = value
	case value != nil:
		members = append(members, Member{Name: name, Value: value})
	}
	return Object(members...)
}

// Lookup returns the value of an object's member, or nil.
func Lookup(object jsontext.Value, name string) jsontext.Value {
	for _, member := range Members(object) {
		if member.Name == name {
			return member.Value
		}
	}
	return nil
}

// Elements returns those of a plain JSON array, and nil for any other value.
func Elements(array jsontext.Value) (elements []jsontext.Value) {
	if json.Unmarshal(array, &elements, asWritten) != nil {
		return nil
	}
	return elements
}

// SplitCommonEnd returns what two arrays hold before the elements in which both end, and the number of those.
func SplitCommonEnd(a, b jsontext.Value) (startA, startB []jsontext.Value, common int) {
	startA, startB = Elements(a), Elements(b)
	for len(startA) > 0 && len(startB) > 0 && Equal(startA[len(startA)-1], startB[len(startB)-1]) {
		startA, startB, common = startA[:len(startA)-1], startB[:len(startB)-1], common+1
	}
	return startA, startB, common
}

// changedMembers returns the members that turn one object into another. Those to be removed have no value.
func changedMembers(old, wanted jsontext.Value) []Member {
	had := map[string]jsontext.Value{}
	for _, member := range Members(old) {
		had[member.Name] = member.Value
	}
	var changed []Member
	for _, member := range Members(wanted) {
		if !Equal(had[member.Name], member.Value) {
			changed = append(changed, member)
		}
		delete(had, member.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(had)) {
		changed = append(changed, Member{Name: name})
	}
	return changed
}

// nest puts value into an object for each name of path.
func nest(path []string, value jsontext.Value) jsontext.Value {
	for _, name := range slices.Backward(path) {
		value = Object(Member{name, value})
	}
	return value
}

// oneLine writes a value as people do.
func oneLine(value jsontext.Value) string {
	value = value.Clone()
	_ = value.Format(asWritten, jsontext.SpaceAfterComma(true), jsontext.SpaceAfterColon(true), jsontext.Multiline(false))
	return string(value)
}
