package oauth

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/oauthex"
)

// Challenge is what a WWW-Authenticate header asks of a client.
type Challenge struct {
	Error            string
	Scopes           []string
	ResourceMetadata string
}

// ParseChallenge reads a refusal's headers. A malformed one asks for nothing.
func ParseChallenge(header http.Header) Challenge {
	challenges, _ := oauthex.ParseWWWAuthenticate(header.Values("WWW-Authenticate"))
	first := func(name string) (value string) {
		for _, challenge := range challenges {
			value = cmp.Or(value, challenge.Params[name])
		}
		return value
	}
	return Challenge{Error: first("error"), Scopes: strings.Fields(first("scope")), ResourceMetadata: first("resource_metadata")}
}
