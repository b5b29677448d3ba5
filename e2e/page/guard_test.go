package page

import (
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

// serve runs mcpctl ui with a browser that only notes its address, in the file "opened".
func serve(t *testing.T, h *harness.Home, flags ...string) (printed *url.URL) {
	t.Helper()
	cmd := h.Command("mcpctl", append([]string{"ui"}, flags...)...)
	cmd.Env = append(cmd.Env, "BROWSER="+h.Script("browser", `echo "$1" >'`+h.Path("opened")+`'`))
	ui := h.Start(cmd)
	harness.Eventually(t, "the address", func() bool { return strings.HasSuffix(ui.Stdout(), "\n") })
	printed, err := url.Parse(strings.TrimSpace(ui.Stdout()))
	if err != nil || printed.Hostname() != "127.0.0.1" {
		t.Fatalf("mcpctl ui printed %q: %v", ui.Stdout(), err)
	}
	return printed
}

type answer struct {
	status  int
	header  http.Header
	cookies []*http.Cookie
	body    string
}

// ask follows no redirect. The headers are names and values.
func ask(t *testing.T, method, address string, headers ...string) answer {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, address, nil)
	if err != nil {
		t.Fatal(err)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return answer{response.StatusCode, response.Header, response.Cookies(), string(body)}
}

func TestOnlyThePageOfAnAdmittedBrowserIsServed(t *testing.T) {
	h := harness.New(t)
	printed := serve(t, h, "--no-open")
	origin := "http://" + printed.Host
	admitted := ask(t, "GET", printed.String())
	if admitted.status != http.StatusSeeOther || len(admitted.cookies) != 1 {
		t.Fatalf("the printed address gave %+v", admitted)
	}
	given, home := admitted.cookies[0], admitted.header.Get("Location")
	if secret := printed.Query().Get("secret"); len(secret) < 26 || strings.Contains(home+given.Value, secret) {
		t.Errorf("the secret %q is short, or lives on in %q or %q", secret, home, given)
	}
	if !given.HttpOnly || given.SameSite != http.SameSiteLaxMode || given.Path != home || home == "/" {
		t.Errorf("the cookie %q reaches scripts, other sites or other ports", given)
	}

	cookie, page, action := given.Name+"="+given.Value, origin+home, origin+home+"do/start-daemon"
	for name, c := range map[string]struct {
		method, address string
		headers         []string
		want            int
	}{
		"no secret":                    {"GET", origin + "/", nil, http.StatusUnauthorized},
		"a wrong secret":               {"GET", origin + "/?secret=wrong", nil, http.StatusUnauthorized},
		"a screen without the cookie":  {"GET", page + "calls", nil, http.StatusUnauthorized},
		"a result without the cookie":  {"GET", page + "result?call=1", nil, http.StatusUnauthorized},
		"an action without the cookie": {"POST", action, []string{"Origin", origin}, http.StatusUnauthorized},
		"a wrong cookie":               {"GET", page, []string{"Cookie", given.Name + "=wrong"}, http.StatusUnauthorized},
		"the secret at another Host":   {"GET", printed.String(), []string{"Host", "other.test:" + printed.Port()}, http.StatusForbidden},
		"the cookie at another Host":   {"GET", page, []string{"Cookie", cookie, "Host", "other.test:" + printed.Port()}, http.StatusForbidden},
		"a read from another Origin":   {"GET", page, []string{"Cookie", cookie, "Origin", "http://other.test"}, http.StatusForbidden},
		"an action from another port":  {"POST", action, []string{"Cookie", cookie, "Origin", "http://127.0.0.1"}, http.StatusForbidden},
		"an action from a null Origin": {"POST", action, []string{"Cookie", cookie, "Origin", "null"}, http.StatusForbidden},
		"an action without an Origin":  {"POST", action, []string{"Cookie", cookie}, http.StatusForbidden},
		"an action by GET":             {"GET", action, []string{"Cookie", cookie}, http.StatusMethodNotAllowed},
		"the page itself":              {"GET", page + "static/main.js", []string{"Cookie", cookie}, http.StatusOK},
	} {
		got := ask(t, c.method, c.address, c.headers...)
		if got.status != c.want || len(got.cookies) > 0 {
			t.Errorf("%s: got %+v, want status %d and no cookie", name, got, c.want)
		}
		if policy := got.header.Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none';") || strings.Contains(policy, "unsafe") {
			t.Errorf("%s: the policy is %q", name, policy)
		}
	}
	if h.DaemonPID() != 0 {
		t.Error("a refused request has started the daemon")
	}
	if opened := h.Read("opened"); opened != "" {
		t.Errorf("--no-open opened %s", opened)
	}
}

// Other users can read the browser's command line.
func TestTheAddressGivenToTheBrowserWorksOnce(t *testing.T) {
	h := harness.New(t)
	printed := serve(t, h)
	harness.Eventually(t, "the browser", func() bool { return strings.HasSuffix(h.Read("opened"), "\n") })
	opened := strings.TrimSpace(h.Read("opened"))
	for n, c := range []struct {
		address string
		want    int
	}{
		{opened, http.StatusSeeOther}, {opened, http.StatusUnauthorized}, {printed.String(), http.StatusSeeOther}, {printed.String(), http.StatusSeeOther},
	} {
		if got := ask(t, "GET", c.address); got.status != c.want {
			t.Errorf("request %d, for %s: got %+v, want status %d", n, c.address, got, c.want)
		}
	}
}
