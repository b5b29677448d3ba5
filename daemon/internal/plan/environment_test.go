//go:build unix

package plan

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/mcpmux/mcpmux/internal/config"
)

// tab returns the environment of the nth terminal tab, with Claude Code running in it.
func tab(n int) []string {
	terminals := []string{
		`TERM=xterm-256color TERM_PROGRAM=iTerm.app TERM_SESSION_ID=w0t# ITERM_SESSION_ID=w0t# ITERM_PROFILE=Default LC_TERMINAL=iTerm2
		COLORFGBG=7;0 __CFBundleIdentifier=com.googlecode.iterm2 XPC_SERVICE_NAME=0 SECURITYSESSIONID=#
		PATH=/run/fnm_multishells/#/bin:/usr/bin:/Applications/iTerm.app/Contents/Resources/utilities`,
		`TERM=tmux-256color TMUX=/tmp/tmux-501/default,#,0 TMUX_PANE=%# TERM_PROGRAM=tmux TERM_PROGRAM_VERSION=3.5
		PATH=/run/fnm_multishells/#/bin:/run/fnm_multishells/0/bin:/usr/bin:/usr/bin`,
		`TERM=xterm-kitty KITTY_WINDOW_ID=# KITTY_PID=# KITTY_PUBLIC_KEY=1:# KITTY_LISTEN_ON=unix:/tmp/k# WINDOWID=# TERMINFO=/kitty COLORTERM=truecolor
		PATH=/link/to/node:/Applications/kitty.app/Contents/MacOS:/usr/bin`,
		`TERM_PROGRAM=vscode VSCODE_GIT_IPC_HANDLE=/tmp/git-#.sock VSCODE_GIT_IPC_AUTH_TOKEN=# VSCODE_INJECTION=1 GIT_ASKPASS=/code/git/dist/askpass.sh
		USER_ZDOTDIR=/home/u CLAUDE_CODE_SSE_PORT=# PATH=/run/fnm_multishells/#/bin:/usr/bin:/code/bin/remote-cli`,
	}
	const common = ` HOME=/home/u SSH_AUTH_SOCK=/agent AWS_SESSION_TOKEN=aws-token CLAUDE_API_KEY=claude-key BW_SESSION=vault
		PWD=/p/# OLDPWD=/# SHLVL=# _=/bin/# GPG_TTY=/dev/ttys# STARSHIP_SESSION_KEY=# STARSHIP_SHELL=zsh ATUIN_SESSION=# ATUIN_HISTORY_ID=#
		FNM_MULTISHELL_PATH=/run/fnm_multishells/# CLAUDECODE=1 AI_AGENT=claude-# CLAUDE_PROJECT_DIR=/p/# CLAUDE_CODE_SESSION_ID=#
		CLAUDE_CODE_MESSAGING_TOKEN=# MCPMUX_TREE=#`
	return strings.Fields(strings.ReplaceAll(terminals[n%len(terminals)]+common, "#", strconv.Itoa(n)))
}

func TestTwelveTabsShare(t *testing.T) {
	first := launchOf(t, Found, `{"command":"x"}`, Session{Env: tab(0)}, "/p")
	for n := range 12 {
		if l := launchOf(t, Found, `{"command":"x"}`, Session{ID: strconv.Itoa(n), Env: tab(n)}, "/p"); l.Identity != first.Identity || l.CatalogKey != first.CatalogKey {
			t.Errorf("tab %d: %s", n, Differences(first, l))
		}
	}
	const want = "AWS_SESSION_TOKEN=aws-token BW_SESSION=vault CLAUDE_API_KEY=claude-key HOME=/home/u PATH=/fnm/v22/bin:/usr/bin SSH_AUTH_SOCK=/agent"
	if got := strings.Join(first.Env, " "); got != want {
		t.Errorf("the server gets %s", got)
	}
	if !slices.Equal(first.Secrets, []string{"aws-token", "claude-key", "vault"}) {
		t.Errorf("the secrets are %q", first.Secrets)
	}
}

func TestAccountsStayApartAndStatusSaysWhy(t *testing.T) {
	first := launchOf(t, Found, `{"command":"x"}`, Session{Env: tab(0)}, "/p")
	for name := range strings.FieldsSeq("AWS_PROFILE AWS_SESSION_TOKEN KUBECONFIG SSH_AUTH_SOCK OP_SESSION_me DOCKER_HOST VIRTUAL_ENV TERMINUS_SITE CLAUDE_CONFIG_DIR _JAVA_OPTIONS PATH") {
		other := launchOf(t, Found, `{"command":"x"}`, Session{Env: append(tab(1), name+"=hunter2")}, "/p")
		why := Differences(first, other)
		if !strings.Contains(why, "environment ("+name+")") || !strings.Contains(why, "ignoreEnv") || strings.Contains(why, "hunter2") {
			t.Errorf("%s: %q", name, why)
		}
		if other.CatalogKey == first.CatalogKey {
			t.Errorf("a session with another %s would be shown the first one's lists", name)
		}
	}
}

func TestDifferences(t *testing.T) {
	for body, want := range map[string]string{
		`{"command":"x","args":["${K}"]}`:                                          "args, cwd; to share, make the entries",
		`{"command":"x","cwd":"/","env":{"A":"${K}"}}`:                             "environment (A); to share, make the entries",
		`{"url":"https://h","mode":"shared","headers":{"A":"${K}"}}`:               "headers (A);",
		`{"command":"x","cwd":"/","mode":"per-project"}`:                           "differ in project;",
		`{"command":"x","mode":"per-session"}`:                                     "mode is per-session",
		`{"url":"https://h/${K}","mode":"shared","oauth":{"clientSecret":"${K}"}}`: "url, oauth;",
		`{"command":"x","cwd":"/","env":{"SAME":"1","OTHER":"x${K}"}}`:             "environment (OTHER);",
	} {
		body = strings.Replace(body, "{", `{"inheritEnv":false,`, 1)
		a := launchOf(t, Found, body, Session{ID: "1", Env: []string{"K=hunter1"}}, "/p")
		b := launchOf(t, Found, body, Session{ID: "2", Env: []string{"K=hunter2"}}, "/q")
		if got := Differences(a, b); !strings.Contains(got, want) || strings.Contains(got, "hunter") || Differences(a, a) != "" {
			t.Errorf("%s: got %q, want %q", body, got, want)
		}
	}
}

func TestInheritEnv(t *testing.T) {
	session := Session{Env: strings.Fields("AWS_A=1 B=2 TERM=t CLAUDE_PID=c NOISE_1=n")}
	for inherit, want := range map[string]string{
		`true`: "AWS_A B PATH", `false`: "HOME PATH", `["AWS_*","UNSET"]`: "AWS_A HOME PATH",
		`["*"]`: "AWS_A B HOME PATH", `["TERM","CLAUDE_*","NOISE_1"]`: "CLAUDE_PID HOME NOISE_1 PATH TERM",
	} {
		var got []string
		for _, pair := range launchOf(t, User, `{"command":"x","inheritEnv":`+inherit+`}`, session, "/p").Env {
			name, _, _ := strings.Cut(pair, "=")
			got = append(got, name)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("inheritEnv %s: got %v, want %s", inherit, got, want)
		}
	}
}

func TestARemoteServerDependsOnNetworkVariablesOnly(t *testing.T) {
	identity := func(root string, env ...string) string {
		return launchOf(t, Found, `{"url":"https://h","mode":"shared"}`, Session{Env: env}, root).Identity
	}
	if identity("/p", "AWS_PROFILE=a", "PATH=/a") != identity("/q") || identity("/p", "HTTPS_PROXY=http://other") == identity("/p") {
		t.Error("unrelated variables keep sessions apart, or a proxy does not")
	}
}

// valueOf returns a variable of a launch, or "unset".
func valueOf(l *Launch, name string) string {
	if value, set := config.Variables(l.Env)[name]; set {
		return value
	}
	return "unset"
}

func TestASharedServerGetsItsOwnSessionsAgentAndProxy(t *testing.T) {
	for name := range strings.FieldsSeq("SSH_AUTH_SOCK HTTPS_PROXY https_proxy NODE_EXTRA_CA_CERTS DISPLAY XDG_CONFIG_HOME TZ") {
		host := testHost()
		host.Base[name] = "daemon"
		launch := func(env ...string) *Launch {
			return Make(host, []Source{source(User, `{"servers":{"a":{"command":"x"}}}`)}, &Session{Env: env}, "/p").Servers[0].Launch
		}
		own, same := launch(name+"=own"), launch(name+"=daemon")
		if valueOf(own, name) != "own" || valueOf(launch(), name) != "unset" || own.Identity == same.Identity {
			t.Errorf("%s: got %v and %v", name, own.Env, launch().Env)
		}
	}
}

func TestALauncherFindsTheNodeBesideIt(t *testing.T) {
	for body, want := range map[string]string{
		`{"command":"/nvm/bin/npx"}`:                            "/bare:/login:/nvm/bin",
		`{"command":"/nvm/bin/npx","env":{"PATH":"/has-node"}}`: "/has-node",
		`{"command":"/elsewhere/npx"}`:                          "/bare:/login",
	} {
		if got := valueOf(launchOf(t, User, body, Session{}, "/p"), "PATH"); got != want {
			t.Errorf("%s: the PATH is %s, want %s", body, got, want)
		}
	}
}
