// Package shape describes what a JSON value must look like, and converts a value
// that says the same in another spelling, such as "true" for true.
package shape

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// A Shape returns a value that fits unchanged, and converts one that can be converted without loss.
// The value may be absent, and so may the result.
type Shape func(value jsonrpc.Raw) (jsonrpc.Raw, *Fault)

// Fault says what is wrong with a value.
type Fault struct {
	// Path leads to the value.
	Path []string
	// Problem completes a sentence about it.
	Problem string
}

// Faultf makes a Fault with no path yet.
func Faultf(format string, args ...any) *Fault { return &Fault{Problem: fmt.Sprintf(format, args...)} }

// In puts names before the path.
func (f *Fault) In(names ...string) *Fault {
	return &Fault{Path: slices.Concat(names, f.Path), Problem: f.Problem}
}

// String is the sentence. The names in it come from a server, so they are cut short and escaped.
func (f *Fault) String() string {
	path := fmt.Sprintf("%.120q", strings.Join(f.Path, "."))
	return path[1:len(path)-1] + " " + f.Problem
}

// String is a string. A number becomes its text.
func String(value jsonrpc.Raw) (jsonrpc.Raw, *Fault) {
	switch {
	case value.IsString():
		return value, nil
	case value.IsNumber():
		return `"` + value + `"`, nil
	}
	return "", Faultf("is not a string")
}

// Boolean is true or false.
func Boolean(value jsonrpc.Raw) (jsonrpc.Raw, *Fault) {
	switch strings.ToLower(string(value)) {
	case "true", `"true"`, "1":
		return jsonrpc.True, nil
	case "false", `"false"`, "0":
		return "false", nil
	}
	return "", Faultf("is not true or false")
}

// Number is a number from least to most. A string that holds one becomes that number.
func Number(least, most float64) Shape {
	return func(value jsonrpc.Raw) (jsonrpc.Raw, *Fault) {
		if text := jsonrpc.Raw(strings.TrimSpace(value.Text())); text.IsNumber() && jsontext.Value(text).IsValid() {
			value = text
		}
		if !value.IsNumber() {
			return "", Faultf("is not a number")
		}
		// One that is too large parses as infinite, as it does in JavaScript.
		if n, _ := strconv.ParseFloat(string(value), 64); n < least || n > most {
			return "", Faultf("is not between %.3g and %.3g", least, most)
		}
		return value, nil
	}
}

// OneOf is one of some words in lower case.
func OneOf(words ...string) Shape {
	return func(value jsonrpc.Raw) (jsonrpc.Raw, *Fault) {
		switch word := value.Text(); {
		case slices.Contains(words, word):
			return value, nil
		case slices.Contains(words, strings.ToLower(word)):
			return jsonrpc.String(strings.ToLower(word)), nil
		}
		return "", Faultf("is none of: %s", strings.Join(words, ", "))
	}
}

// isEmpty reports {} and [], which PHP and Lua do not tell apart.
func isEmpty(value jsonrpc.Raw) bool {
	return (value.IsObject() || value.IsArray()) && strings.TrimSpace(string(value[1:len(value)-1])) == ""
}

// Object is any object.
func Object(value jsonrpc.Raw) (jsonrpc.Raw, *Fault) {
	switch {
	case value.IsObject():
		return value, nil
	case isEmpty(value):
		return jsonrpc.EmptyObject, nil
	}
	return "", Faultf("is not an object")
}

// List is an array of such elements. A string or an object that stands alone becomes the only element.
func List(element Shape) Shape {
	return func(value jsonrpc.Raw) (jsonrpc.Raw, *Fault) {
		switch {
		case value.IsArray():
		case isEmpty(value):
			value = "[]"
		case value.IsString() || value.IsObject():
			value = "[" + value + "]"
		default:
			return "", Faultf("is not a list")
		}
		var first *Fault
		position := -1
		value = value.MapElements(func(given jsonrpc.Raw) jsonrpc.Raw {
			position++
			fitted, fault := element(given)
			if fault != nil && first == nil {
				first = fault.In(strconv.Itoa(position))
			}
			return fitted
		})
		return value, first
	}
}

// Map is an object with such values, under any names.
func Map(member Shape) Shape {
	return func(value jsonrpc.Raw) (jsonrpc.Raw, *Fault) {
		value, fault := Object(value)
		var members []string
		changed := false
		for name, given := range value.Object().All() {
			fitted, fault := member(given)
			if fault != nil {
				return "", fault.In(name)
			}
			changed = changed || fitted != given
			members = append(members, string(jsonrpc.String(name)), ":", string(fitted), ",")
		}
		if changed {
			value = jsonrpc.Raw("{" + strings.Join(members[:len(members)-1], "") + "}")
		}
		return value, fault
	}
}

// Member is one row of a Record.
type Member struct {
	name  string
	shape Shape
}

// Required is a member that must be there.
func Required(name string, shape Shape) Member {
	return Member{name, func(value jsonrpc.Raw) (jsonrpc.Raw, *Fault) {
		if value == "" {
			return "", Faultf("is missing")
		}
		return shape(value)
	}}
}

// Optional is a member that may be absent, which is also what null means.
func Optional(name string, shape Shape) Member {
	return Member{name, func(value jsonrpc.Raw) (jsonrpc.Raw, *Fault) {
		if value == "" || value == jsonrpc.Null {
			return "", nil
		}
		return shape(value)
	}}
}

// Record is an object with these members, and any others.
func Record(members ...Member) Shape {
	return func(value jsonrpc.Raw) (jsonrpc.Raw, *Fault) {
		value, fault := Object(value)
		if fault != nil {
			return "", fault
		}
		object := value.Object()
		for _, member := range members {
			given := object.Get(member.name)
			fitted, fault := member.shape(given)
			if fault != nil {
				return "", fault.In(member.name)
			}
			if fitted != given {
				object = object.With(member.name, fitted)
			}
		}
		return object.Raw(), nil
	}
}

// All applies shapes one after another.
func All(shapes ...Shape) Shape {
	return func(value jsonrpc.Raw) (_ jsonrpc.Raw, fault *Fault) {
		for _, shape := range shapes {
			if value, fault = shape(value); fault != nil {
				return "", fault
			}
		}
		return value, nil
	}
}

// Shallow is a value with at most that many levels of objects and arrays.
func Shallow(levels int) Shape {
	return func(value jsonrpc.Raw) (jsonrpc.Raw, *Fault) {
		if strings.Count(string(value), "{")+strings.Count(string(value), "[") <= levels {
			return value, nil
		}
		tokens := jsontext.NewDecoder(strings.NewReader(string(value)), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
		for tokens.StackDepth() <= levels {
			if _, err := tokens.ReadToken(); err != nil {
				return value, nil
			}
		}
		return "", Faultf("is nested more than %d levels deep", levels)
	}
}
