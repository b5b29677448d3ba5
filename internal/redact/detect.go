package redact

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
)

var (
	credentialEndings = strings.Fields(`token tokens secret secrets password passwd passphrase apikey accesskey privatekey
		secretkey credential credentials authorization cookie signature`)
	credentialWords = strings.Fields(`key keys pass pw pwd auth bearer jwt pat sig dsn session`)
	// A name that ends so tells of a credential, and holds none: TOKEN_FILE, but not TOKEN_PROD.
	aboutCredentials = strings.Fields(`file path dir url uri endpoint name type limit stdin env store helper provider`)
	keyPrefixes      = strings.Fields(`ghp_ gho_ ghu_ ghs_ github_pat_ glpat- sk- sk_live_ sk_test_ rk_live_ xoxb- xoxp- figd_ ntn_ sbp_ eyJ`)

	// Words are shorter than a longRun, and keys have one.
	longRun = regexp.MustCompile(`[A-Za-z0-9]{20}`)
	// An opaque path segment has a UUID or a longRun.
	opaque = regexp.MustCompile(`(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|` + longRun.String())
	commit = regexp.MustCompile(`\b[0-9a-f]{40}\b`)
	// An assignment is NAME=value or "name": "value" inside an argument: a flag, a DSN, a script or JSON.
	assignment = regexp.MustCompile(`([A-Za-z][\w.-]*)(?:=|"\s*:\s*)(?:"([^"]*)"|'([^']*)'|([^\s;&"',{]+))`)
	// A flagInScript is a flag and its value inside one argument, as after sh -c.
	flagInScript = regexp.MustCompile(`\s--([A-Za-z][\w.-]*)\s+(?:"([^"]*)"|'([^']*)'|([^\s;&"'-][^\s;&"']*))`)
	wholeSetting = regexp.MustCompile(`(?s)^-{0,2}([A-Za-z][\w.-]*)(?:=|:\s*)(.+)$`)
	authScheme   = regexp.MustCompile(`(?i)(?:\bbearer|^basic|^token|:\s*basic|:\s*token) +([^\s"']+)`)
	hostAndPort  = regexp.MustCompile(`^(?:\[[^\]]*\](?::\d+)?|[^:/?#@]*:\d+)(?:[/?#]|$)`)
)

// IsCredentialName reports whether a variable, flag, header or query parameter of this name holds a credential.
func IsCredentialName(name string) bool {
	words := strings.FieldsFunc(strings.ToLower(name), func(c rune) bool { return c < 'a' || c > 'z' })
	if len(words) == 0 || words[0] == "no" || words[0] == "max" {
		return false
	}
	last := words[len(words)-1]
	if slices.Contains(aboutCredentials, last) || name == "PWD" || name == "DESKTOP_SESSION" {
		return false
	}
	return slices.Contains(credentialWords, last) || strings.HasSuffix(name, "Key") || strings.HasPrefix(name, "OP_SESSION_") ||
		slices.ContainsFunc(words, func(word string) bool {
			return slices.ContainsFunc(credentialEndings, func(ending string) bool { return strings.HasSuffix(word, ending) })
		})
}

// InArgs returns the credentials that stand in a command's arguments.
func InArgs(args []string) []string {
	var secrets []string
	for i, arg := range args {
		secrets = append(secrets, cut(arg, argSpans(args, i))...)
	}
	return secrets
}

// InValue returns the credentials inside a URL, a connection string or a header's value.
func InValue(value string) []string {
	return cut(value, valueSpans(value))
}

// HasCredential is stricter than InValue: it does not count a UUID or the like, which may as well be an id.
func HasCredential(value string) bool { return len(sureSpans(value)) > 0 }

// cut returns the text of each span, and its decoded form, which is what a server would print.
func cut(text string, spans []span) []string {
	var parts []string
	for _, s := range spans {
		part := text[s.start:s.end]
		parts = append(parts, part)
		if decoded, err := url.PathUnescape(part); err == nil && decoded != part {
			parts = append(parts, decoded)
		}
	}
	return parts
}

func argSpans(args []string, i int) []span {
	arg := args[i]
	spans := valueSpans(arg)
	if i > 0 && arg != "" && !strings.HasPrefix(arg, "--") {
		if flag := args[i-1]; strings.HasPrefix(flag, "-") && !strings.Contains(flag, "=") && IsCredentialName(flag) {
			spans = append(spans, span{0, len(arg)})
		}
	}
	if strings.ContainsAny(arg, "=:") {
		if m := wholeSetting.FindStringSubmatchIndex(arg); m != nil && IsCredentialName(arg[m[2]:m[3]]) {
			spans = append(spans, span{m[4], m[5]})
		}
	}
	if strings.LastIndex(arg, "--") > 0 {
		spans = append(spans, namedSpans(flagInScript, arg)...)
	}
	return spans
}

func valueSpans(value string) []span {
	// A commit's hash says what code runs, and stays in view.
	return append(sureSpans(value), pathSpans(value, func(segment string) bool {
		return opaque.MatchString(segment) && !commit.MatchString(segment)
	})...)
}

func sureSpans(value string) []span {
	spans := urlSpans(value)
	// People paste passwords into URLs without escaping them.
	if _, rest, ok := strings.Cut(value, "://"); ok && !hostAndPort.MatchString(rest) {
		colon, at := strings.IndexAny(rest, ":/"), strings.LastIndexByte(rest, '@')
		if start := len(value) - len(rest); colon >= 0 && rest[colon] == ':' && colon+1 < at {
			// After a password that was found, an @ may begin an npm scope or belong to the next URL.
			if len(spans) == 0 || rest[at-1] != '/' && !strings.Contains(rest[:at], "://") {
				spans = append(spans, span{start + colon + 1, start + at})
			}
		}
	}
	spans = append(spans, unnamedSpans(value)...)
	if strings.ContainsAny(value, `="`) {
		spans = append(spans, namedSpans(assignment, value)...)
	}
	if strings.Contains(value, " ") {
		for _, m := range authScheme.FindAllStringSubmatchIndex(value, -1) {
			spans = append(spans, span{m[2], m[3]})
		}
	}
	return spans
}

// unnamedSpans finds the keys that no name gives away: one with its issuer's prefix, and one of both cases in a URL's path.
func unnamedSpans(value string) []span {
	if slices.ContainsFunc(keyPrefixes, func(prefix string) bool { return strings.HasPrefix(value, prefix) }) && longRun.MatchString(value) {
		return []span{{0, len(value)}}
	}
	return pathSpans(value, func(segment string) bool {
		return longRun.MatchString(segment) && segment != strings.ToLower(segment) && segment != strings.ToUpper(segment)
	})
}

// pathSpans finds the segments of a URL's path that have a digit and look like a key.
func pathSpans(value string, isKey func(segment string) bool) []span {
	_, address, _ := strings.Cut(value, "://")
	offset := len(value) - len(address)
	var spans []span
	for i, segment := range strings.Split(before(address, "?# \t\r\n\"'"), "/") {
		if i > 0 && strings.ContainsAny(segment, "0123456789") && isKey(segment) {
			spans = append(spans, span{offset, offset + len(segment)})
		}
		offset += len(segment) + 1
	}
	return spans
}

// namedSpans finds the values of credentials with a pattern whose first group is a name, and whose others are values.
func namedSpans(pattern *regexp.Regexp, text string) []span {
	var spans []span
	for _, m := range pattern.FindAllStringSubmatchIndex(text, -1) {
		if !IsCredentialName(text[m[2]:m[3]]) {
			continue
		}
		for value := range slices.Chunk(m[4:], 2) {
			if value[0] < value[1] {
				spans = append(spans, span{value[0], value[1]})
			}
		}
	}
	return spans
}

// urlSpans finds the passwords and tokens of the URLs in text. It runs on every line of every log.
func urlSpans(text string) []span {
	var spans []span
	for from := 0; ; {
		at := strings.Index(text[from:], "://")
		if at < 0 {
			return spans
		}
		start := from + at + len("://")
		// The next URL may follow without a space, as in a list.
		address, _, _ := strings.Cut(text[start:], "://")
		address = before(address, " \t\r\n\"<>")
		from = start + len(address)
		spans = appendUserSpan(spans, address, start)
		spans = appendQuerySpans(spans, address, start)
	}
}

func appendUserSpan(spans []span, address string, offset int) []span {
	// A user name as long as this, with no password, is a token.
	const shortestToken = 20
	at := strings.LastIndexByte(before(address, "/?#"), '@')
	switch colon := strings.IndexByte(address[:max(at, 0)], ':'); {
	case colon >= 0 && colon+1 < at:
		return append(spans, span{offset + colon + 1, offset + at})
	case at >= shortestToken:
		return append(spans, span{offset, offset + at})
	}
	return spans
}

func appendQuerySpans(spans []span, address string, offset int) []span {
	for next := len(before(address, "?;#")) + 1; next < len(address); {
		pair := before(address[next:], "&;#")
		if name, value, _ := strings.Cut(pair, "="); value != "" && IsCredentialName(name) {
			end := offset + next + len(pair)
			spans = append(spans, span{end - len(value), end})
		}
		next += len(pair) + 1
	}
	return spans
}

// before returns text up to the first of the delimiters.
func before(text, delimiters string) string {
	if at := strings.IndexAny(text, delimiters); at >= 0 {
		return text[:at]
	}
	return text
}
