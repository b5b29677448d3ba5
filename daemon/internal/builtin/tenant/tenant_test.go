package tenant

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/plan"
	"github.com/mcpmux/mcpmux/internal/version"
)

const key = "header.payload.signature"

func platform(t *testing.T, handle http.HandlerFunc) string {
	server := httptest.NewServer(handle)
	t.Cleanup(server.Close)
	return server.URL
}

func TestReplyArrivesAsGiven(t *testing.T) {
	const reply = `{"z": 9007199254740993, "a": [{"timeZone":"Asia/Tokyo","rate":1.10}]}`
	base := platform(t, func(w http.ResponseWriter, r *http.Request) {
		if got := r.Method + " " + r.RequestURI + " " + r.Header.Get("Authorization"); got != "GET /v1/tenants?all=1 Bearer "+key {
			t.Errorf("the request was %q", got)
		}
		_, _ = fmt.Fprint(w, reply)
	})
	for _, block := range []plan.Tenant{
		{BaseURL: base, Path: "/v1/tenants?all=1", APIKey: key},
		{BaseURL: base + "/v1/", Path: "tenants?all=1", APIKey: "Bearer " + key + "\r\n"},
	} {
		if got, err := Context(t.Context(), block); got != reply {
			t.Errorf("%+v: got %q, %v", block, got, err)
		}
	}
}

func TestFaultsAreClearAndHideTheKey(t *testing.T) {
	elsewhere := platform(t, func(http.ResponseWriter, *http.Request) { t.Error("a redirect to another host was followed") })
	base := platform(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/refuse":
			http.Error(w, "bad key "+key, http.StatusUnauthorized)
		case "/page":
			_, _ = fmt.Fprint(w, "<html>"+key)
		case "/move":
			http.Redirect(w, r, elsewhere+"/?key="+key, http.StatusFound)
		case "/huge":
			_, _ = w.Write(make([]byte, maxReplyBytes+1))
		default:
			http.NotFound(w, r)
		}
	})
	for want, block := range map[string]plan.Tenant{
		"no API key":          {BaseURL: base, Path: "/refuse"},
		"line break":          {BaseURL: base, Path: "/refuse", APIKey: key + "\nX: y"},
		"mcpctl trust":        {BaseURL: base, Path: "/refuse", APIKey: key, Withheld: "run mcpctl trust"},
		"refused the API key": {BaseURL: base, Path: "/refuse", APIKey: key},
		"not JSON":            {BaseURL: base, Path: "/page", APIKey: key},
		"another host":        {BaseURL: base, Path: "/move", APIKey: key},
		"over the limit":      {BaseURL: base, Path: "/huge", APIKey: key},
		"404":                 {BaseURL: base, Path: "/absent", APIKey: key},
	} {
		if _, err := Context(t.Context(), block); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), key) {
			t.Errorf("got %v; want %q", err, want)
		}
	}
}

func TestTimeout(t *testing.T) {
	base := platform(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := Context(ctx, plan.Tenant{BaseURL: base, Path: "/t", APIKey: key}); err == nil || !strings.Contains(err.Error(), "timed out") {
		t.Errorf("got %v", err)
	}
}

// These addresses are only worked out; nothing is sent to them.
func TestAddress(t *testing.T) {
	defer func(channel string) { version.Channel = channel }(version.Channel)
	for _, c := range []struct{ channel, base, path, want string }{
		{"development", "", "/t", "https://qa.app.outoftheblue.ai/t"},
		{"release", "", "/t", "https://app.outoftheblue.ai/t"},
		{"release", "https://a.example", "@b.example/t", "https://a.example/@b.example/t"},
		{"release", "http://[::1]:8080", "/t", "http://[::1]:8080/t"},
		{"release", "http://a.example", "/t", ""},
		{"release", "http://localhost.example", "/t", ""},
		{"release", "", "https://b.example/t", ""},
		{"release", "", "", ""},
	} {
		version.Channel = c.channel
		target, err := address(plan.Tenant{BaseURL: c.base, Path: c.path})
		if (err != nil) != (c.want == "") || err == nil && target.String() != c.want {
			t.Errorf("%+v: got %v, %v", c, target, err)
		}
	}
}
