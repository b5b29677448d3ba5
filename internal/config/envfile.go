package config

import (
	"regexp"
	"strings"

	"github.com/compose-spec/compose-go/v2/dotenv"
)

var (
	dotenvLine = regexp.MustCompile(`^line (\d+):`)
	// In "NAME= # fill in" the parser takes the comment for the value.
	commentAsValue = regexp.MustCompile(`(?m)^[ \t]*(?:export[ \t]+)?([\w.-]+)[ \t]*=[ \t]+#`)
)

// loadEnvFile reads NAME=value lines. Values are literal: the parser would take
// the $word in a password for a variable, so it is shown NUL in place of each $.
func (x *expander) loadEnvFile(path string) {
	hidden := strings.ReplaceAll(lineEnds.Replace(x.read("the envFile", path)), "$", "\x00")
	values, err := dotenv.UnmarshalWithLookup(hidden, nil)
	if err != nil {
		// The parser's own words quote the line, which may hold a secret.
		if m := dotenvLine.FindStringSubmatch(err.Error()); m != nil {
			path += ":" + m[1]
		}
		x.fault("%s: expected NAME=value, with any quote closed", path)
		return
	}
	for _, m := range commentAsValue.FindAllStringSubmatch(hidden, -1) {
		if strings.HasPrefix(values[m[1]], "#") {
			values[m[1]] = ""
		}
	}
	x.fromFile = make(map[string]string, len(values))
	for name, value := range values {
		x.fromFile[CanonicalVariable(name)] = strings.ReplaceAll(value, "\x00", "$")
	}
}
