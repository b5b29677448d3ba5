package mcpremote

import (
	"crypto/md5"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcpmux/mcpmux/internal/known"
)

func parse(line string, env map[string]string) *Target {
	words := strings.Fields(line)
	return Parse(known.Parse(words[0], words[1:]), env)
}

func TestWhichCommandsAreReplaceable(t *testing.T) {
	for line, want := range map[string]bool{
		"npx -y mcp-remote@latest https://a.example/mcp 9696 --silent --transport http-only": true,
		"cmd /c npx mcp-remote http://localhost:1/sse":                                       true,
		"/bin/mcp-remote --header A:b http://inside/mcp --allow-http --no-oauth":             true,
		"npx mcp-remote http://inside/mcp":                                                   false,
		"npx mcp-remote --allow-http https://a.example":                                      false,
		"npx mcp-remote https://a.example --ignore-tool delete*":                             false,
		"npx mcp-remote https://a.example --header":                                          false,
		"npx mcp-remote": false,
		"npx -p mcp-remote mcp-remote-client https://a.example": false,
		"env A=b npx mcp-remote https://a.example":              false,
		"npx another https://a.example":                         false,
	} {
		if got := parse(line, map[string]string{"HOME": t.TempDir()}); got.Replaceable() != want {
			t.Errorf("%s: %+v", line, got)
		}
	}
	if parse("npx mcp-remote https://a.example", map[string]string{"NODE_TLS_REJECT_UNAUTHORIZED": "0"}).Replaceable() {
		t.Error("a setting of Node's TLS is ignored")
	}
	if got := parse("npx mcp-remote https://a.example --static-oauth-client-info=secret secret", nil); strings.Contains(got.Obstacle, "secret") {
		t.Errorf("got %q", got.Obstacle)
	}
}

func TestHeadersAndTheirLogin(t *testing.T) {
	home := t.TempDir()
	got := parse("npx mcp-remote https://a.example/mcp --header X-B:${B}${UNSET} --header X-A:1", map[string]string{"HOME": home, "B": "b"})
	if !maps.Equal(got.Headers, map[string]string{"X-A": "1", "X-B": "b${UNSET}"}) || !got.Replaceable() {
		t.Errorf("got %+v", got)
	}
	// The name that mcp-remote 0.18 gives it.
	storeToken(t, filepath.Join(home, ".mcp-auth"), "c15ef45a8d072bb89144993e22a15fe5")
	if got.Replaceable() {
		t.Error("its login would be lost")
	}
}

func TestAnotherCommandsLoginIsNoObstacleToAKey(t *testing.T) {
	env := map[string]string{"MCP_REMOTE_CONFIG_DIR": t.TempDir()}
	storeToken(t, env["MCP_REMOTE_CONFIG_DIR"], fmt.Sprintf("%x", md5.Sum([]byte("https://a.example"))))
	if parse("mcp-remote https://a.example", env).Replaceable() || !parse("mcp-remote https://a.example --header Authorization:key", env).Replaceable() {
		t.Error("wrong verdict")
	}
}

func storeToken(t *testing.T, store, hash string) {
	file := filepath.Join(store, "mcp-remote-v1", hash+"_tokens.json")
	if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, nil, 0o600)); err != nil {
		t.Fatal(err)
	}
}

func TestAwaitsLogin(t *testing.T) {
	const asks = "[1] \nPlease authorize this client by visiting:\nhttps://a.example\n[1] Shutting down...\n"
	if !AwaitsLogin(asks) || AwaitsLogin(asks+"[1] Proxy established successfully\n") || AwaitsLogin("[1] Fatal error: ECONNREFUSED\n") {
		t.Error("wrong verdict")
	}
}
