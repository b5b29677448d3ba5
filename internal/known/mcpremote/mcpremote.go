// Package mcpremote reads a command line of mcp-remote, the Node program that
// connects stdio to a URL, and says whether mcpmux can do the same by itself.
package mcpremote

import (
	"cmp"
	"crypto/md5"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/mcpmux/mcpmux/internal/known"
)

// Target is what mcp-remote is asked to connect to.
type Target struct {
	URL     string
	Headers map[string]string
	SSE     bool
	// UsesProxy says that the proxy variables apply, which by default they do not.
	UsesProxy bool
	// MayLogIn says that a refusal would lead to a login in the browser.
	MayLogIn bool
	// Obstacle is a clause that says why only mcp-remote itself will do, or "". It quotes no value.
	Obstacle string

	env map[string]string
}

var (
	headerLine = regexp.MustCompile(`^([\w-]+):\s*(.*)$`)
	reference  = regexp.MustCompile(`\$\{([^}]+)}`)
	// callbackPort matters only to a login.
	callbackPort = regexp.MustCompile(`^\d+$`)
	flagName     = regexp.MustCompile(`^--[a-z-]+`)
)

// Parse returns nil for any other command. env is the environment that mcp-remote would have.
func Parse(c known.Command, env map[string]string) *Target {
	if !c.IsMCPRemote() {
		return nil
	}
	t := &Target{Headers: map[string]string{}, MayLogIn: true, env: env}
	allowsHTTP := false
	for args := c.Args; len(args) > 0; args = args[1:] {
		value := ""
		if len(args) > 1 {
			value = args[1]
		}
		switch arg := args[0]; {
		case arg == "--header" && headerLine.MatchString(value):
			header := headerLine.FindStringSubmatch(value)
			t.Headers[header[1]], args = t.expand(header[2]), args[1:]
		case t.URL == "":
			t.URL = arg
		case arg == "--transport" && slices.Contains([]string{"http-first", "http-only", "sse-first", "sse-only"}, value):
			t.SSE, args = value == "sse-only", args[1:]
		case arg == "--allow-http":
			allowsHTTP = true
		case arg == "--enable-proxy":
			t.UsesProxy = true
		case arg == "--no-oauth":
			t.MayLogIn = false
		case arg == "--silent", callbackPort.MatchString(arg):
		default:
			t.Obstacle = cmp.Or(t.Obstacle, "it has "+cmp.Or(flagName.FindString(arg), "an argument")+", which mcpmux does not follow")
		}
	}
	address, err := url.Parse(t.URL)
	switch {
	case err != nil, address.Scheme != "https" && address.Scheme != "http",
		address.Scheme == "http" && !allowsHTTP && address.Hostname() != "localhost" && address.Hostname() != "127.0.0.1":
		t.URL, t.Obstacle = "", "it has no URL that mcp-remote would accept"
	case c.InScript, c.Outer != "" && !strings.EqualFold(c.Outer, "cmd"):
		t.Obstacle = "it stands behind " + c.Outer
	case env["NODE_TLS_REJECT_UNAUTHORIZED"] != "", env["NODE_USE_ENV_PROXY"] != "", connectionOption.MatchString(env["NODE_OPTIONS"]):
		t.Obstacle = "a variable changes how Node connects"
	}
	return t
}

// connectionOption matches the options of Node that load code, or concern TLS, proxies or DNS.
var connectionOption = regexp.MustCompile(`(^|\s)(-r\b|--(require|import|tls|use-|dns))`)

func (t *Target) expand(value string) string {
	return reference.ReplaceAllStringFunc(value, func(whole string) string {
		if value, set := t.env[whole[2:len(whole)-1]]; set {
			return value
		}
		return whole
	})
}

// HasLogin reports whether mcp-remote holds a token for the target, in the folder of any of its versions.
func (t *Target) HasLogin() bool {
	store := os.DirFS(cmp.Or(t.env["MCP_REMOTE_CONFIG_DIR"], filepath.Join(cmp.Or(t.env["HOME"], t.env["USERPROFILE"]), ".mcp-auth")))
	headers, _ := json.Marshal(t.Headers, json.Deterministic(true))
	keys := []string{t.URL + "|" + string(headers)}
	// A token under the URL alone is that of an older version, or of a command without headers.
	if !strings.Contains(strings.ToLower(string(headers)), `"authorization":`) {
		keys = append(keys, t.URL)
	}
	return t.MayLogIn && slices.ContainsFunc(keys, func(key string) bool {
		files, _ := fs.Glob(store, fmt.Sprintf("mcp-remote-*/%x_tokens.json", md5.Sum([]byte(key))))
		return len(files) > 0
	})
}

// Replaceable reports whether mcpmux can connect in mcp-remote's place, as far as is known without trying. t may be nil.
func (t *Target) Replaceable() bool { return t != nil && t.Obstacle == "" && !t.HasLogin() }

var loginStep = regexp.MustCompile(`Please authorize this client|Waiting for authorization|sign-in for this server|And enter the code|(Proxy established|Re-authorized)`)

// AwaitsLogin reports whether the stderr of mcp-remote ends with its waiting for the user's browser.
func AwaitsLogin(stderr string) bool {
	steps := loginStep.FindAllStringSubmatch(stderr, -1)
	return len(steps) > 0 && steps[len(steps)-1][1] == ""
}
