package oauth

import (
	"cmp"
	"net/http"
	"regexp"
	"strings"
	"sync"
)

// Challenge is what a WWW-Authenticate header asks of a client.
type Challenge struct {
	Error            string
	Scopes           []string
	ResourceMetadata string
}

var parameter = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`([\w-]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,]*))`)
})

// ParseChallenge reads a refusal's headers.
func ParseChallenge(header http.Header) Challenge {
	var challenge Challenge
	for _, match := range parameter().FindAllStringSubmatch(strings.Join(header.Values("WWW-Authenticate"), ","), -1) {
		switch value := cmp.Or(match[2], match[3]); strings.ToLower(match[1]) {
		case "error":
			challenge.Error = value
		case "scope":
			challenge.Scopes = strings.Fields(value)
		case "resource_metadata":
			challenge.ResourceMetadata = value
		}
	}
	return challenge
}
