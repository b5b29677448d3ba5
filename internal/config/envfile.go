package config

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

// The format is read here because the small dotenv libraries expand the $word in a
// password, drop the backslashes of "C:\Users", or cut off a final \".
var (
	// A statement is a comment, a name alone, or a name with a value in double, single or no quotes.
	envStatement = regexp.MustCompile(`^(?:#.*|(?:export[ \t]+)?([\pL\pN_.\[\]-]+)[\t\p{Zs}]*` +
		`(?:([=:])(?:[\t\p{Zs}]*(?:"((?s:\\.|[^"\\])*)"|'((?s:\\.|[^'\\])*)')|(.*))|\n|$))`)
	// afterQuote is what may follow a closing quote on its line. Anything else would be cut off the value.
	afterQuote = regexp.MustCompile(`^[\t\p{Zs}]*(?:\n|$)|^[\t\p{Zs}]+(?:#|\w+=)`)
	envEscape  = regexp.MustCompile(`\\(?:[abfnrtv"\\]|0[0-3][0-7]{2})`)
	envComment = regexp.MustCompile(`^[ \t]+#.*| #.*`)
)

// loadEnvFile reads NAME=value lines. Values are literal.
func (x *expander) loadEnvFile(path string) {
	values, badLine := parseEnvFile(lineEnds.Replace(x.read("the envFile", path)))
	if badLine > 0 {
		// The line may hold a secret, so it is not quoted.
		x.fault("%s:%d: expected NAME=value, with any quote closed at the end of the value", path, badLine)
	}
	x.fromFile = values
}

func parseEnvFile(text string) (values map[string]string, badLine int) {
	values = map[string]string{}
	for rest := text; ; {
		if rest = strings.TrimLeftFunc(rest, unicode.IsSpace); rest == "" {
			return values, 0
		}
		m := envStatement.FindStringSubmatch(rest)
		if m == nil || strings.IndexAny(strings.TrimSpace(m[5]), `"'`) == 0 {
			return nil, 1 + strings.Count(text[:len(text)-len(rest)], "\n")
		}
		if quoted := m[2] != "" && m[5] == ""; quoted && !afterQuote.MatchString(rest[len(m[0]):]) {
			return nil, 1 + strings.Count(text[:len(text)-len(rest)+len(m[0])], "\n")
		}
		if name, sign, double, single, bare := m[1], m[2], m[3], m[4], m[5]; sign != "" {
			if sign == ":" {
				bare = strings.TrimSpace(bare)
			}
			// At most one of the three is not empty.
			values[CanonicalVariable(name)] = envEscape.ReplaceAllStringFunc(double, unescape) +
				strings.ReplaceAll(single, `\'`, "'") + strings.TrimSpace(envComment.ReplaceAllString(bare, ""))
		}
		rest = rest[len(m[0]):]
	}
}

// unescape takes \0123 for Go's \123.
func unescape(escape string) string {
	c, _, _, _ := strconv.UnquoteChar(strings.Replace(escape, `\0`, `\`, 1), '"')
	return string(c)
}
