package redact

import (
	"slices"
	"strings"
	"testing"
)

func TestString(t *testing.T) {
	r := New([]string{
		"hunter2-secret", "secret-overlap", "1", "true", "8080", "production", "", "abcd", `quo"te/d pass`,
		"-----BEGIN KEY-----\nMIIEvQIBADANBg\n-----END KEY-----\n",
	})
	for text, want := range map[string]string{
		"auth failed for hunter2-secret!":           "auth failed for ***!",
		"xhunter2-secretx hunter2-secret":           "x***x ***",
		"hunter2-secret-overlap":                    "***",
		"1 of 1 true, port 8080 in production":      "1 of 1 true, port 8080 in production",
		"abcd is not in abcdef":                     "*** is not in abcdef",
		`{"password":"quo\"te/d pass"}`:             `{"password":"***"}`,
		"GET /?p=quo%22te%2Fd+pass":                 "GET /?p=***",
		"bad key line MIIEvQIBADANBg":               "bad key line ***",
		"dial postgres://app:s3cr@t@db:5432/x down": "dial postgres://app:***@db:5432/x down",
		"redis://:pw@a,redis://:pw2@b":              "redis://:***@a,redis://:***@b",
		"https://h/x?page=2&api_key=k1&token=t#top": "https://h/x?page=2&api_key=***&token=***#top",
		"https://ghp_0123456789abcdefghij@host/r":   "https://***@host/r",
		"ssh://git@host:22/a@b https://h:80/@x":     "ssh://git@host:22/a@b https://h:80/@x",
		"://:@ ://":                                 "://:@ ://",
	} {
		if got := r.String(text); got != want {
			t.Errorf("String(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestCommandNeedsNoKnownSecrets(t *testing.T) {
	for want, args := range map[string][]string{
		"s --password *** --port 5432":            {"--password", "pw", "--port", "5432"},
		"s --api-key=*** --max-tokens 100":        {"--api-key=two words", "--max-tokens", "100"},
		"s --accessToken *** --token-file /t":     {"--accessToken", "-x9", "--token-file", "/t"},
		"s --no-auth dir --auth --verbose":        {"--no-auth", "dir", "--auth", "--verbose"},
		"s -e GITHUB_TOKEN=*** -e GITHUB_TOKEN i": {"-e", "GITHUB_TOKEN=abc", "-e", "GITHUB_TOKEN", "i"},
		`s --header "Authorization: ***"`:         {"--header", "Authorization: Bearer abc"},
		"s mysql://u:***@h/d":                     {"mysql://u:p@ss/w#rd@h/d"},
		"s https://u:***@h/@scope/a":              {"https://u:pw@h/@scope/a"},
		"s *** sk-learn-server-for-models":        {"ghp_0123456789abcdefghijKLMN", "sk-learn-server-for-models"},
		"s https://h/s/***/mcp":                   {"https://h/s/ZmFrZWZha2UxMjM0NTY3ODkw==/mcp"},
		"s postgres://u:***@h/d":                  {"postgres://u:a/b #c@h/d"},
		"s Server=h;Password=***;Db=x":            {"Server=h;Password=pw;Db=x"},
		`s "{\"apiKey\":\"***\"}"`:                {`{"apiKey":"abc"}`},
		`s -c "run --token *** --v"`:              {"-c", "run --token abc --v"},
		`s "" "a\x1b[2J"`:                         {"", "a\x1b[2J"},
	} {
		if got := (*Redactor)(nil).Command("s", args); got != want {
			t.Errorf("Command(%q) = %s, want %s", args, got, want)
		}
	}
}

func TestKeysInAPath(t *testing.T) {
	for segment, want := range map[string]struct{ masked, sure bool }{
		"ZmFrZWZha2UxMjM0NTY3ODkw":                       {masked: true, sure: true},
		"fc-0123456789abcdef0123456789abcdef":            {masked: true},
		"3F2B8C1E-5D4A-4B6F-9A7C-0E1D2C3B4A59":           {masked: true},
		"3f2b8c1e-5d4a-4b6f-9a7c-0e1d2c3b4a59":           {masked: true},
		"r.git@0123456789abcdef0123456789abcdef01234567": {},
		"server-for-the-release-of-2026-07-28":           {},
	} {
		address := "https://h/" + segment + "/mcp"
		shown, echoed := New(nil).URL(address), New(InValue(address)).String("no key "+segment)
		if (shown == "https://h/***/mcp") != want.masked || (echoed == "no key ***") != want.masked || HasCredential(address) != want.sure {
			t.Errorf("%s shows as %s, and echoed as %q; HasCredential is %v", address, shown, echoed, HasCredential(address))
		}
	}
}

func TestSecretsFoundInArgsAreMaskedWhenEchoed(t *testing.T) {
	secrets := InArgs([]string{"postgres://u:p%40ssword@h/d", "--header", "Authorization: Bearer tok-123456", "/srv/data"})
	if got := New(secrets).String("p@ssword tok-123456 /srv/data"); got != "*** *** /srv/data" {
		t.Errorf("got %q from %q", got, secrets)
	}
}

func TestIsCredentialName(t *testing.T) {
	yes := strings.Fields("AWS_SECRET_ACCESS_KEY PGPASSWORD MYSQL_PWD GITHUB_PAT X-Api-Key apiKey BW_SESSION OP_SESSION_me TOKEN_PROD API_KEY_2")
	no := strings.Fields("PWD OLDPWD PATH SSH_AUTH_SOCK AWS_PROFILE TOKEN_FILE KEYBOARD --monkey MAX_TOKENS DESKTOP_SESSION 2")
	for _, name := range slices.Concat(yes, no) {
		if got := IsCredentialName(name); got != slices.Contains(yes, name) {
			t.Errorf("IsCredentialName(%s) = %v", name, got)
		}
	}
}

func FuzzKnownSecretNeverShows(f *testing.F) {
	f.Add("a://u:", "@h?key=", "--token")
	f.Fuzz(func(t *testing.T, before, after, arg string) {
		const secret = "s3cret-value"
		r := New([]string{secret, arg})
		text := before + secret + after
		if shown := r.String(text) + r.URL(text) + r.Command(arg, []string{arg, text}); strings.Contains(shown, secret) {
			t.Errorf("the secret shows in %q", shown)
		}
	})
}

func BenchmarkString(b *testing.B) {
	r := New(strings.Fields("ghp_0123456789abcdefghij sk-0123456789abcdef correct-horse-battery AKIA0123456789 xoxb-0123-4567"))
	b.ReportAllocs()
	for b.Loop() {
		r.String("2026-01-02T03:04:05Z INFO fetched https://api.example.com/v1/items?page=2 in 12ms with status 200")
	}
}
