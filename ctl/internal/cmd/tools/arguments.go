package tools

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/mcpmux/mcpmux/ctl/internal/cli"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// readArguments returns the arguments on one line, with numbers spelt as they were given.
func readArguments(ctx context.Context, args []string, stdin io.Reader) (jsonrpc.Raw, error) {
	if len(args) == 0 {
		return jsonrpc.EmptyObject, nil
	}
	text := []byte(args[0])
	if args[0] == "-" {
		var err error
		if text, err = ui.Read(ctx, func() ([]byte, error) { return io.ReadAll(io.LimitReader(stdin, jsonrpc.MaxMessageBytes+1)) }); err != nil {
			return "", fmt.Errorf("reading the arguments: %w", err)
		}
		if len(text) > jsonrpc.MaxMessageBytes {
			return "", fmt.Errorf("the arguments are larger than a message may be (%d MiB)", jsonrpc.MaxMessageBytes>>20)
		}
	}
	return ParseArguments(text)
}

// ParseArguments takes a JSON object.
func ParseArguments(text []byte) (jsonrpc.Raw, error) {
	value := jsontext.Value(bytes.TrimPrefix(text, []byte("\uFEFF")))
	if err := value.Compact(); err != nil {
		if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
			err = fmt.Errorf("%w, at byte %d", syntax.Err, syntax.ByteOffset+1)
		}
		return "", cli.UsageErrorf("the arguments are not valid JSON: %w", err)
	}
	if value.Kind() != '{' {
		return "", cli.UsageErrorf(`the arguments must be a JSON object, such as '{"path": "a.txt"}'`)
	}
	return jsonrpc.Own(value), nil
}

func isPair(arg string) bool {
	key, _, found := strings.Cut(arg, "=")
	return found && key != "" && !strings.ContainsAny(key, `{["`)
}

// typedArguments makes an object of KEY=VALUE pairs. The schema, which may be absent, says what is a string.
func typedArguments(pairs []string, schema jsonrpc.Raw) (jsonrpc.Raw, error) {
	properties := schema.Get("properties").Object()
	var names []string
	for name := range properties.All() {
		names = append(names, name)
	}
	arguments := jsonrpc.EmptyObject.Object()
	for _, pair := range pairs {
		key, text, _ := strings.Cut(pair, "=")
		// A server would ignore a mistyped key without a word.
		if suggestion := ui.DidYouMean(key, names); suggestion != "" {
			return "", cli.UsageErrorf("the tool has no argument %q%s To send it even so, give a JSON object", key, suggestion)
		}
		property, earlier := properties.Get(key), arguments.Get(key)
		types := typesOf(property, schema, 0)
		value, ok := typedValue(text, types)
		if !ok && slices.Contains(types, "array") {
			types = typesOf(property.Get("items"), schema, 0)
			value, ok = typedValue(text, types)
			value, earlier = jsonrpc.Array(append(earlier.Elements(), value)), ""
		}
		switch {
		case !ok:
			return "", wrongType(key, types)
		case earlier != "":
			return "", cli.UsageErrorf("%q is given twice", key)
		}
		arguments = arguments.With(key, value)
	}
	return arguments.Raw(), nil
}

func wrongType(key string, types []string) error {
	return cli.UsageErrorf("the value of %q must be JSON of the type %s", key, strings.Join(types, " or "))
}

// typesOf lists the types that a part of the schema root allows. None means any.
func typesOf(part, root jsonrpc.Raw, depth int) (types []string) {
	const deepest = 3
	if depth > deepest {
		return nil
	}
	if path, local := strings.CutPrefix(part.Get("$ref").Text(), "#/"); local {
		return typesOf(root.Get(strings.Split(path, "/")...), root, depth+1)
	}
	for _, name := range append(part.Get("type").Elements(), part.Get("type")) {
		if name.IsString() {
			types = append(types, name.Text())
		}
	}
	if slices.ContainsFunc(part.Get("enum").Elements(), jsonrpc.Raw.IsString) {
		types = append(types, "string")
	}
	for _, choice := range slices.Concat(part.Get("anyOf").Elements(), part.Get("oneOf").Elements(), part.Get("allOf").Elements()) {
		types = append(types, typesOf(choice, root, depth+1)...)
	}
	return types
}

var typeOfKind = map[jsontext.Kind]string{'n': "null", 't': "boolean", 'f': "boolean", '0': "number", '[': "array", '{': "object"}

// typedValue takes text for JSON where that gives one of the types, and else for a string.
func typedValue(text string, types []string) (value jsonrpc.Raw, ok bool) {
	parsed := jsontext.Value(text)
	if parsed.Compact() == nil && parsed.Kind() != '"' {
		if kind := typeOfKind[parsed.Kind()]; types == nil || slices.Contains(types, kind) || kind == "number" && slices.Contains(types, "integer") {
			return jsonrpc.Raw(parsed), true
		}
	}
	return jsonrpc.String(text), types == nil || slices.Contains(types, "string")
}
