package jsonrpc

import (
	"iter"
	"slices"
)

// Object is a JSON value whose members have been located. It is immutable: an
// edit returns a new Object, and copies no value. The zero Object is absent.
// A value that is not an object has no members, and survives if it is not edited.
type Object struct {
	src     Raw // the whole text, until the first edit
	members []member
}

// A member's text is head, value and tail, in that order.
type member struct {
	name              string
	head, value, tail Raw
}

// Object locates the members of r.
func (r Raw) Object() Object {
	if !r.IsObject() || r == EmptyObject {
		return Object{src: r}
	}
	s := scan(r)
	defer s.release()
	o, err := s.object()
	if err != nil {
		return Object{src: r}
	}
	return o
}

// wholeObject reads the next value without locating its members.
func (s *scanner) wholeObject() (Object, error) {
	src, err := s.value()
	return Object{src: src}, err
}

// object reads the next value, whatever its kind.
func (s *scanner) object() (Object, error) {
	if s.PeekKind() != '{' {
		return s.wholeObject()
	}
	if _, err := s.ReadToken(); err != nil {
		return Object{}, err
	}
	start, from := s.offset()-1, s.offset()
	members := make([]member, 0, 4)
	for s.PeekKind() != '}' {
		name, err := s.value()
		if err != nil {
			return Object{}, err
		}
		value, err := s.value()
		if err != nil {
			return Object{}, err
		}
		end := s.offset()
		delimiter := end
		for delimiter < len(s.src) && s.src[delimiter] <= ' ' {
			delimiter++
		}
		if delimiter == len(s.src) {
			break
		}
		members = append(members, member{name.Text(), s.src[from : end-len(value)], value, s.src[end:delimiter]})
		from = delimiter + 1
	}
	if _, err := s.ReadToken(); err != nil {
		return Object{}, err
	}
	return Object{src: s.src[start:s.offset()], members: members}, nil
}

const whitespace = " \t\r\n"

// Exists reports whether o is a value at all.
func (o Object) Exists() bool { return o.src != "" || len(o.members) > 0 }

// IsObject reports whether o is a JSON object.
func (o Object) IsObject() bool { return len(o.members) > 0 || o.src.IsObject() }

// Len is the number of members.
func (o Object) Len() int { return len(o.members) }

// Get returns a member's value. Of two with one name the last counts, as in most parsers.
func (o Object) Get(name string) Raw {
	var value Raw
	for i := range o.members {
		if o.members[i].name == name {
			value = o.members[i].value
		}
	}
	return value
}

// All yields the members in order.
func (o Object) All() iter.Seq2[string, Raw] {
	return func(yield func(string, Raw) bool) {
		for _, m := range o.members {
			if !yield(m.name, m.value) {
				return
			}
		}
	}
}

// With sets a member in its place, or adds it at the end. An absent value removes it.
func (o Object) With(name string, value Raw) Object {
	if value == "" {
		return o.Without(name)
	}
	members, found := slices.Clone(o.members), false
	for i := range members {
		if members[i].name == name {
			members[i].value, found = value, true
		}
	}
	if !found {
		members = append(members, member{name: name, head: String(name) + ":", value: value})
	}
	return Object{members: members}
}

// WithDefault adds a member unless it is there.
func (o Object) WithDefault(name string, value Raw) Object {
	if o.Get(name) != "" {
		return o
	}
	return o.With(name, value)
}

// Without removes members.
func (o Object) Without(names ...string) Object {
	named := func(m member) bool { return slices.Contains(names, m.name) }
	if !slices.ContainsFunc(o.members, named) {
		return o
	}
	members := slices.DeleteFunc(slices.Clone(o.members), named)
	if len(members) == 0 {
		return Object{src: EmptyObject}
	}
	return Object{members: members}
}

// Edit passes the value at a path of member names through edit, if there is one.
func (o Object) Edit(edit func(Raw) Raw, path ...string) Object {
	value := o.Get(path[0])
	if value == "" {
		return o
	}
	if edited := value.Edit(edit, path[1:]...); edited != value {
		return o.With(path[0], edited)
	}
	return o
}

// Size is the length of o's text.
func (o Object) Size() int {
	if len(o.members) == 0 || o.src != "" {
		return len(o.src)
	}
	size := len(o.members) + 1
	for _, m := range o.members {
		size += len(m.head) + len(m.value) + len(m.tail)
	}
	return size
}

// Raw returns o's text.
func (o Object) Raw() Raw {
	if len(o.members) == 0 || o.src != "" {
		return o.src
	}
	out := make([]byte, 0, o.Size())
	o.emit(func(part Raw) { out = append(out, part...) })
	return Own(out)
}

// emit gives o's text in parts.
func (o Object) emit(write func(Raw)) {
	if len(o.members) == 0 || o.src != "" {
		write(o.src)
		return
	}
	delimiter := Raw("{")
	for _, m := range o.members {
		write(delimiter)
		write(m.head)
		write(m.value)
		write(m.tail)
		delimiter = ","
	}
	write("}")
}
