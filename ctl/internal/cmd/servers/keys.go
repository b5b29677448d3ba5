package servers

import (
	"cmp"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/mcpmux/mcpmux/ctl/internal/cli"
	"github.com/mcpmux/mcpmux/ctl/internal/edit"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	"github.com/mcpmux/mcpmux/internal/config"
)

// keyTypes holds the keys that can be set, as config.Entry has them. A member of a table is written as env.NAME.
var keyTypes = sync.OnceValue(func() map[string]reflect.Type {
	types := map[string]reflect.Type{}
	var collect func(prefix string, object reflect.Type)
	collect = func(prefix string, object reflect.Type) {
		for field := range object.Fields() {
			key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if slices.Contains([]string{"", "-", "name", "line", "error"}, key) {
				continue
			}
			if types[prefix+key] = field.Type; field.Type.Kind() == reflect.Struct {
				collect(key+".", field.Type)
			}
		}
	}
	collect("", reflect.TypeFor[config.Entry]())
	return types
})

// resolveKey returns where in an entry a key is, and what it holds.
func resolveKey(key string) (path []string, kind reflect.Kind, err error) {
	path = strings.SplitN(key, ".", 2)
	if t := keyTypes()[key]; t != nil {
		return path, t.Kind(), nil
	}
	if t := keyTypes()[path[0]]; t != nil && t.Kind() == reflect.Map && path[1] != "" {
		return path, reflect.String, nil
	}
	suggestion := ui.DidYouMean(key, slices.Sorted(maps.Keys(keyTypes())))
	return nil, 0, cli.UsageErrorf("a server has no key %q%s", key, cmp.Or(suggestion, "; mcpctl set --help lists the keys"))
}

// sizeUnits are the bytes in which keys count.
var sizeUnits = map[string]uint64{"maxMemoryMb": config.Megabyte, "maxRequestBytes": 1}

// The library would also take 1,5GB for fifteen, and 0500 for bytes.
var sizeWithUnit = regexp.MustCompile(`^[\d.]+ ?[a-zA-Z]+$`)

// parseValue reads text as the JSON that a key holds. The config's parser checks the rest. Its errors quote no value, which could be a secret.
func parseValue(key string, kind reflect.Kind, text string) (jsontext.Value, error) {
	literal := jsontext.Value(text)
	isJSON := literal.Compact() == nil
	switch {
	case kind == reflect.Int && strings.HasSuffix(key, "Ms") && !isJSON:
		if span, err := time.ParseDuration(text); err == nil {
			return edit.Marshal((span + time.Millisecond - 1).Milliseconds()), nil
		}
	case sizeUnits[key] != 0 && sizeWithUnit.MatchString(text):
		if size, err := humanize.ParseBytes(text); err == nil {
			return edit.Marshal((size + sizeUnits[key] - 1) / sizeUnits[key]), nil
		}
	case kind == reflect.Int && literal.Kind() == '0' && isJSON:
		return literal, nil
	case kind != reflect.String && kind != reflect.Slice && (strings.EqualFold(text, "true") || strings.EqualFold(text, "false")):
		return jsontext.Value(strings.ToLower(text)), nil
	case kind == reflect.Slice || kind == reflect.Pointer:
		items, err := parseList(key, text)
		return edit.Marshal(items), err
	case kind == reflect.Map || kind == reflect.Struct:
		if !isJSON || literal.Kind() != '{' {
			return nil, cli.UsageErrorf("set one member, as %s.NAME=VALUE, or give a JSON object", key)
		}
		return literal, nil
	case kind == reflect.Bool:
		return nil, cli.UsageErrorf("%q must be true or false", key)
	}
	return edit.Marshal(text), nil
}

var listItem = regexp.MustCompile(`(?:\{[^}]*\}|[^,])+`)

// parseList takes a JSON list, or items with commas between them. An argument, or the braces of a glob, may hold a comma.
func parseList(key, text string) ([]string, error) {
	items := []string{}
	switch {
	case strings.HasPrefix(strings.TrimSpace(text), "["):
		if json.Unmarshal([]byte(text), &items) != nil {
			return nil, cli.UsageErrorf(`%q must be a list of strings, such as '["a", "b"]'`, key)
		}
	case text != "" && key == "args":
		items = append(items, text)
	default:
		for _, item := range listItem.FindAllString(text, -1) {
			if item = strings.TrimSpace(item); item != "" {
				items = append(items, item)
			}
		}
	}
	return items, nil
}

// meaning returns the value that the members of an entry give a key, whichever way they spell it.
func meaning(key string, members ...edit.Member) jsontext.Value {
	file := config.Parse("", edit.Object(edit.Member{Name: "servers", Value: edit.Object(edit.Member{Name: "any", Value: edit.Object(members...)})}))
	value := edit.Marshal(file.Servers[0])
	for part := range strings.SplitSeq(key, ".") {
		value = edit.Lookup(value, part)
	}
	return value
}

// isSpellingOf recognises another client's name for a key, such as disabledTools for excludeTools.
func isSpellingOf(key string, member edit.Member) bool {
	return key != "type" && keyTypes()[member.Name] == nil && !edit.Equal(meaning(key, member), meaning(key))
}
