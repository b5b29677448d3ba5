//go:build unix

package plan

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/trust"
)

func testHost() Host {
	return Host{
		Base:       Base([]string{"HOME=/home/u", "PATH=/bare", "HTTPS_PROXY=http://proxy", "FIRST_SHIMS_TOKEN=leak"}),
		BasePath:   func() string { return "/bare:/login" },
		PrivateDir: func(server string) string { return "/private/" + server },
		RealDir: func(dir string) string {
			if strings.Contains(dir, "fnm_multishells") || dir == "/link/to/node" {
				return "/fnm/v22/bin"
			}
			return dir
		},
		IsFile: func(path string) bool { return path == "/given/server.js" },
		Exists: func(path string) bool { return path == "/p/data" },
		Executable: func(path string) string {
			if path == "/nvm/bin/node" || path == "/has-node/node" {
				return path
			}
			return ""
		},
		Stamp: func(path string) string {
			if path == "/local/node_modules/@modelcontextprotocol/server-memory/package.json" || strings.HasSuffix(path, "/settings.json") {
				return path
			}
			return ""
		},
		FolderID: func(string) string { return "" },
		Secret:   func(name string) (string, error) { return "secret-" + name, nil },
		ReadFile: func(string) ([]byte, error) { return nil, fs.ErrNotExist },
	}
}

func source(origin Origin, text string) Source {
	dir := map[Origin]string{User: "/user", Found: "/found", Given: "/given"}[origin]
	file := config.Parse(dir+"/c.json", []byte(text))
	return Source{Origin: origin, Dir: dir, Latest: file, InForce: file}
}

func approved(s Source) Source {
	record := trust.Record{Servers: map[string]string{}}
	for _, entry := range s.InForce.Servers {
		record.Servers[entry.Name] = entry.Fingerprint
	}
	s.Approvals = trust.Approvals{record}
	return s
}

// launchOf plans one server named a.
func launchOf(t *testing.T, origin Origin, body string, session Session, root string) *Launch {
	t.Helper()
	p := Make(testHost(), []Source{approved(source(origin, `{"ignoreEnv":["NOISE_*"],"servers":{"a":`+body+`}}`))}, &session, root)
	if p.Servers[0].Launch == nil {
		t.Fatalf("%s: %+v", body, p)
	}
	return p.Servers[0].Launch
}

func TestModes(t *testing.T) {
	const base, sessions = "HOME=/home/u K=v PATH=/own:/bare:/login", "K=v OWN=1 PATH=/own"
	for _, c := range []struct {
		origin         Origin
		mode           config.Mode
		dir, root, env string
		// shares says whether another session of the project, and one of another project, get the same instance.
		shares [2]bool
	}{
		{User, config.Shared, "/private/a", "", base, [2]bool{true, true}},
		{Found, config.Shared, "/p", "", sessions, [2]bool{true, false}},
		{Given, config.Shared, "/given", "", sessions, [2]bool{true, true}},
		{User, config.PerProject, "/p", "/p", sessions, [2]bool{true, false}},
		{Given, config.PerSession, "/p", "/p", sessions, [2]bool{false, false}},
	} {
		launch := func(id, root string) *Launch {
			session := Session{ID: id, Env: []string{"OWN=1", "PATH=/own", "TMUX_PANE=" + id, "NOISE_X=" + id}}
			return launchOf(t, c.origin, `{"command":"x","env":{"K":"v"},"mode":"`+string(c.mode)+`"}`, session, root)
		}
		l := launch("1", "/p")
		shares := [2]bool{launch("2", "/p").Identity == l.Identity, launch("3", "/q").Identity == l.Identity}
		resident := c.origin == User && c.mode == config.Shared
		if l.Dir != c.dir || l.Root != c.root || strings.Join(l.Env, " ") != c.env || shares != c.shares ||
			l.Policy.Resident != resident || l.PrivateDir != resident || l.Policy.Lazy != (c.mode == config.PerSession) {
			t.Errorf("%+v: got %+v, shares %v", c, l, shares)
		}
	}
}

func TestIdentityFollowsWhatRunsAndNotPolicy(t *testing.T) {
	identity := func(body string) string { return launchOf(t, User, body, Session{}, "/p").Identity }
	seen := map[string]string{}
	for _, body := range []string{
		`{"command":"x"}`, `{"command":"y"}`, `{"command":"x","args":["a b"]}`, `{"command":"x","args":["a","b"]}`,
		`{"command":"x","args":[""]}`, `{"command":"x","cwd":"/w"}`, `{"command":"x","cwd":"/w","mode":"per-project"}`,
		`{"command":"x","env":{"A":""}}`, `{"command":"x","env":{"PATH":"/a:/b"}}`, `{"command":"x","env":{"PATH":"/b:/a"}}`,
		`{"command":"x","keepNpx":true}`, `{"url":"https://h"}`, `{"url":"https://h","type":"sse"}`,
		`{"url":"https://h","headers":{"A":"1"}}`, `{"url":"https://h","oauth":{"scopes":["a"]}}`,
	} {
		if other, taken := seen[identity(body)]; taken {
			t.Errorf("%s and %s share", body, other)
		}
		seen[identity(body)] = body
	}
	if identity(`{"command":"x","lazy":true,"idleStopMs":1,"requestTimeoutMs":2,"pin":true,"excludeTools":["t"]}`) != identity(`{"command":"x"}`) {
		t.Error("a change of policy replaces the process")
	}
}

func TestAProjectEntryNeverFallsThrough(t *testing.T) {
	user := source(User, `{"servers":{"db":{"command":"production"},"other":{"command":"x"}}}`)
	edited := source(Found, `{"servers":{"db":{"command":"y"}}}`)
	edited.Approvals = approved(source(Found, `{"servers":{"db":{"command":"x"}}}`)).Approvals
	unreadable := edited
	unreadable.InForce = config.Unreadable("/found/c.json", fs.ErrPermission)
	for want, project := range map[string]Source{
		"not approved yet; review it with `mcpctl trust /found`": source(Found, `{"servers":{"db":{"command":"x"}}}`),

		"changed since":         edited,
		"permission denied":     unreadable,
		"did you mean":          source(Found, `{"servers":{"db":{"comand":"x"}}}`),
		"variable DSN is not":   approved(source(Found, `{"servers":{"db":{"command":"${DSN}"}}}`)),
		"unexpected end of the": source(Found, `{"servers":{"db":{`),
		"gateway itself":        approved(source(Found, `{"servers":{"db":{"command":"/bin/mcpmux"}}}`)),
		"":                      source(Found, `{"servers":{"db":{"disabled":true}}}`),
	} {
		p := Make(testHost(), []Source{user, project}, &Session{}, "/p")
		db, other := p.Servers[0], p.Servers[1]
		if db.Launch != nil || !strings.Contains(db.Withheld, want) || db.Disabled != (want == "") || other.Launch == nil {
			t.Errorf("%q: got %+v and %+v", want, db, other)
		}
	}
}

func TestAnUnapprovedFileHasNoEffect(t *testing.T) {
	host := testHost()
	host.Secret = func(name string) (string, error) { t.Errorf("read the secret %s", name); return "", nil }
	host.ReadFile = func(path string) ([]byte, error) { t.Errorf("read %s", path); return nil, nil }
	user := source(User, `{"idleTimeoutMs":5,"servers":{"mine":{"command":"x","mode":"per-project"}}}`)
	found := source(Found, `{"idleTimeoutMs":999999,"ignoreEnv":["*"],"requestTimeoutMs":1,"tenantContext":{"path":"/${file:k}"},
		"servers":{"theirs":{"command":"${secret:k}","envFile":"e","args":["${file:k}"]}}}`)
	session := &Session{Env: []string{"A=1", "API_KEY=k"}}
	alone, p := Make(host, []Source{user}, session, "/p"), Make(host, []Source{user, found}, session, "/p")
	if mine := p.Servers[0].Launch; mine.Identity != alone.Servers[0].Launch.Identity || mine.Policy != alone.Servers[0].Launch.Policy {
		t.Errorf("the user's server became %+v", mine)
	}
	if p.IdleTimeout != 5*time.Millisecond || len(p.Watch) > 0 || p.Tenant.APIKey != "" || !strings.Contains(p.Tenant.Withheld, "mcpctl trust") {
		t.Errorf("got %+v, tenant %+v", p, p.Tenant)
	}
}

func TestBaselineLaunchesOnlyWhatNoSessionCouldChange(t *testing.T) {
	sources := []Source{source(User, `{"servers":{
		"plain":{"command":"~/x","args":["${secret:k}","."],"mode":"shared"},"remote":{"url":"https://h","mode":"shared"},
		"relative":{"command":"x","args":["."]},"reads":{"command":"mcp-server-memory"},"own session":{"url":"https://h"},
		"variable":{"command":"${X}"},"default":{"command":"${X:-x}"},"inherits":{"command":"x","inheritEnv":["A"]},
		"project":{"command":"x","mode":"per-project"},"root":{"command":"${workspaceFolder}/x"}}}`)}
	session := Make(testHost(), sources, &Session{Env: []string{"HOME=/elsewhere", "X=x", "PATH=/bare", "HTTPS_PROXY=http://proxy"}}, "/p")
	for i, server := range Make(testHost(), sources, nil, "").Servers {
		if (server.Launch != nil) != (server.Name == "plain" || server.Name == "remote") || server.Withheld != "" {
			t.Errorf("got %+v", server)
		}
		if server.Launch != nil && server.Launch.Identity != session.Servers[i].Launch.Identity {
			t.Errorf("a session gets another %s than the daemon started", server.Name)
		}
		if warned := strings.Contains(fmt.Sprint(server.Warnings), "per-project"); warned != (server.Name == "plain") {
			t.Errorf("%s has the warnings %q", server.Name, server.Warnings)
		}
	}
}

func TestOnly(t *testing.T) {
	sources := []Source{source(User, `{"servers":{"c":{"command":"x"},"b":{"command":"x"},"a":{"command":"x"}}}`)}
	for only, want := range map[string]string{"": "a b c", "c a": "a c", "a typo": "a typo?", "!b !gone": "a c", "a b !b": "a"} {
		var got []string
		for _, server := range Make(testHost(), sources, &Session{Only: strings.Fields(only)}, "/p").Servers {
			if server.Withheld != "" {
				server.Name += "?"
			}
			got = append(got, server.Name)
		}
		if !slices.Equal(got, strings.Fields(want)) {
			t.Errorf("only %q: got %v, want %s", only, got, want)
		}
	}
}

func TestTenantKeyIsTheSessions(t *testing.T) {
	for block, want := range map[string]string{`{"path":"/t"}`: "own", `{"path":"/t","apiKey":"${secret:k}"}`: "secret-k"} {
		tenant := Make(testHost(), []Source{source(User, `{"tenantContext":`+block+`}`)}, &Session{Env: []string{"API_KEY=own", "HTTPS_PROXY=http://own"}}, "/p").Tenant
		if tenant.APIKey != want || tenant.Path != "/t" || !slices.Equal(tenant.Env, []string{"HTTPS_PROXY=http://own"}) {
			t.Errorf("%s gave %+v", block, tenant)
		}
	}
	if p := Make(testHost(), nil, &Session{Env: []string{"API_KEY=own"}}, "/p"); p.Tenant != nil || p.IdleTimeout != 5*time.Minute {
		t.Errorf("no config gave %+v", p)
	}
}
