package config

import (
	"errors"
	"fmt"
	"regexp"
	"runtime"
	"strings"
)

// A reference is the content of one ${...}.
type reference struct {
	// kind is "env", "secret" or "file", or "" for text that only looks like a reference, such as a shell's ${1}.
	kind string
	name string
	// fallback is a template, used if hasFallback and the variable is unset or empty.
	fallback    string
	hasFallback bool
}

const deepestReference = 8

var variableReference = regexp.MustCompile(`(?s)^(?:env:)?([A-Za-z_][A-Za-z0-9_]*(?:\(x86\))?)(:-.*)?$`)

// substitute replaces each ${...} in text with what resolve returns, which is never scanned again.
func substitute(text string, resolve func(ref reference, written string) (string, error)) (string, error) {
	if !strings.Contains(text, "${") {
		return text, nil
	}
	var result strings.Builder
	for {
		before, rest, found := strings.Cut(text, "${")
		result.WriteString(before)
		if !found {
			return result.String(), nil
		}
		if strings.HasSuffix(before, "$") {
			result.WriteByte('{')
			text = rest
			continue
		}
		end, err := closingBrace(rest)
		if err != nil {
			return "", err
		}
		ref, err := parseReference(rest[:end])
		if err != nil {
			return "", err
		}
		value, err := resolve(ref, "${"+rest[:end+1])
		if err != nil {
			return "", err
		}
		result.WriteString(value)
		text = rest[end+1:]
	}
}

func closingBrace(text string) (int, error) {
	depth := 0
	for i := range len(text) {
		switch text[i] {
		case '{':
			if depth++; depth > deepestReference {
				return 0, fmt.Errorf("a ${ holds more than %d levels of braces", deepestReference)
			}
		case '}':
			if depth--; depth < 0 {
				return i, nil
			}
		}
	}
	return 0, errors.New("a ${ is not closed; add the }, or write $${ for the characters themselves")
}

func parseReference(content string) (reference, error) {
	if m := variableReference.FindStringSubmatch(content); m != nil {
		fallback, hasFallback := strings.CutPrefix(m[2], ":-")
		return reference{kind: "env", name: m[1], fallback: fallback, hasFallback: hasFallback}, nil
	}
	switch kind, name, _ := strings.Cut(content, ":"); kind {
	case "secret", "file":
		if name == "" {
			return reference{}, fmt.Errorf("${%s:} needs a name after the colon", kind)
		}
		return reference{kind: kind, name: name}, nil
	case "env":
		return reference{}, errors.New("${env:} needs a variable's name after the colon")
	case "input", "command", "config":
		return reference{}, fmt.Errorf("only VS Code can fill in ${%s:...}; use ${secret:NAME} and run `mcpctl secret set NAME`", kind)
	}
	return reference{}, nil
}

// checkReferences finds faults of syntax, and says whether a ${...} is no reference at all.
func checkReferences(text string) (strange bool, err error) {
	_, err = substitute(text, func(ref reference, _ string) (string, error) {
		inner := ref.fallback
		if ref.kind == "file" {
			inner = ref.name
		}
		strangeInside, err := checkReferences(inner)
		strange = strange || strangeInside || ref.kind == ""
		return "", err
	})
	return strange, err
}

// Literal returns the config text that expands to the given text, by escaping each ${.
func Literal(text string) string { return strings.ReplaceAll(text, "${", "$${") }

// CanonicalVariable returns the spelling by which the system compares a variable's name.
func CanonicalVariable(name string) string {
	if runtime.GOOS == "windows" {
		return strings.ToUpper(name)
	}
	return name
}

// Variables turns NAME=value pairs into a map by canonical name. The last of a name wins.
func Variables(environ []string) map[string]string {
	variables := make(map[string]string, len(environ))
	for _, pair := range environ {
		if name, value, ok := strings.Cut(pair, "="); ok && name != "" {
			variables[CanonicalVariable(name)] = value
		}
	}
	return variables
}
