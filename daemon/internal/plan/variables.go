package plan

import (
	"slices"
	"strings"

	"github.com/tidwall/match"

	"github.com/mcpmux/mcpmux/internal/baseenv"
	"github.com/mcpmux/mcpmux/internal/config"
)

var (
	// networkVariables are all of the environment that matters to a remote server.
	networkVariables    = newTable(baseenv.Network...)
	agentVariables      = newTable(baseenv.Agents...)
	perSessionVariables = newTable(baseenv.PerSession...)
	preferenceVariables = newTable(baseenv.Preferences...)
	// projectVariables are how clients tell a server its project.
	projectVariables = newTable(`CLAUDE_PROJECT_DIR WORKSPACE_FOLDER_PATHS`)
	// fileVariables name files that a server's runtime opens, whichever server it is.
	fileVariables = newTable(`NODE_OPTIONS NODE_PATH NODE_EXTRA_CA_CERTS PYTHONPATH SSL_CERT_FILE REQUESTS_CA_BUNDLE`)
)

// bookkeeping differs from tab to tab and means nothing to a server. A name that is missing
// here costs a second process, but a wrong one mixes two accounts, so the patterns are narrow:
// there is no *SESSION*, which BW_SESSION would match, and no *_SOCK, which SSH_AUTH_SOCK would.
var bookkeeping = newTable(
	// any program's
	`_* *_PID *_PPID *_TTY *_PANE *_PANE_ID *_WINDOW_ID *_WINDOWID *_TAB_ID *_SHELL_INTEGRATION* *SHELL_SESSION* *TERMINAL_SESSION* MCPMUX_TREE`,
	// terminals
	`TERM TERM_* TERMINFO TERMINFO_DIRS TERMCAP TERMINAL_EMULATOR COLORTERM COLORFGBG COLUMNS LINES TTY WINDOWID WINDOWPATH
	ITERM* LC_TERMINAL* KITTY_* ALACRITTY_* WEZTERM_* GHOSTTY_* KONSOLE_* GNOME_TERMINAL_* VTE_VERSION TILIX_* TERMINATOR_*
	XTERM_* WARP_* TABBY_* CMUX_* WT_SESSION WT_PROFILE_ID ConEmu* WSL_INTEROP`,
	// multiplexers and logins
	`TMUX TMUX_* STY WINDOW ZELLIJ ZELLIJ_* SSH_CLIENT SSH_CONNECTION MOTD_SHOWN SECURITYSESSIONID LaunchInstanceID
	XPC_FLAGS XPC_SERVICE_NAME COMMAND_MODE XDG_SESSION_ID XDG_SESSION_CLASS XDG_SESSION_PATH XDG_SEAT* XDG_VTNR
	XDG_ACTIVATION_TOKEN DESKTOP_STARTUP_ID GIO_LAUNCHED_* INVOCATION_ID JOURNAL_STREAM MANAGERPID MEMORY_PRESSURE_*`,
	// shells, prompts and histories
	`PWD OLDPWD SHLVL PS1 PS2 PS3 PS4 PROMPT PROMPT_* RPROMPT HISTFILE HISTSIZE HISTFILESIZE HISTCONTROL HISTIGNORE HISTTIMEFORMAT
	SAVEHIST ZDOTDIR USER_ZDOTDIR FPATH MANPATH INFOPATH LS_COLORS LSCOLORS CMD_DURATION_MS LAST_EXIT_CODE
	STARSHIP_* ATUIN_* MCFLY_* POSH_* P9K_* POWERLINE_* FIG_* QTERM_* Q_TERM Q_SET_PARENT_CHECK DIRENV_* FNM_MULTISHELL_PATH`,
	// editors and clients
	`VSCODE_* CURSOR_* ELECTRON_RUN_AS_NODE CHROME_DESKTOP ORIGINAL_XDG_CURRENT_DESKTOP BUNDLED_DEBUGPY_PATH PYDEVD_DISABLE_FILE_VALIDATION
	ZED_* NVIM NVIM_* INSIDE_EMACS INTELLIJ_* CLAUDE* AI_AGENT GIT_EDITOR COREPACK_ENABLE_AUTO_PIN
	CODEX_THREAD_ID CODEX_SESSION_ID CODEX_SANDBOX* CODEX_MANAGED_* GEMINI_CLI GEMINI_CLI_* GEMINI_SESSION_ID`,
)

// credentials are spared by the bookkeeping patterns, unless they are neverSpared: a program's key to itself.
var (
	credentials = newTable(`*_API_KEY *_ACCESS_KEY *_TOKEN *_SECRET *_PASSWORD`)
	neverSpared = newTable(`_* CLAUDE_CODE_* VSCODE_* GEMINI_CLI_* XDG_ACTIVATION_TOKEN`)
)

// meaningful are matched by the bookkeeping patterns, but choose an account or say how a server runs.
var meaningful = newTable(`CLAUDE_CONFIG_DIR CLAUDE_CODE_OAUTH_TOKEN _JAVA_OPTIONS`)

// terminalFolders are what terminals and editors add to PATH for their own commands.
var terminalFolders = newTable(`*/iTerm.app/* */kitty.app/* */Ghostty.app/* */WezTerm.app/* */Warp.app/* */kitty/launcher
	*/bin/remote-cli */globalStorage/github.copilot-chat/* */noConfigScripts`)

// A table is a set of names and patterns, arranged so that a session's hundred variables are checked quickly.
type table struct {
	names    map[string]bool
	prefixes []string
	suffixes []string
	patterns []string
}

func newTable(groups ...string) table {
	t := table{names: map[string]bool{}}
	for word := range strings.FieldsSeq(config.CanonicalVariable(strings.Join(groups, " "))) {
		switch stars := strings.Count(word, "*"); {
		case stars == 0:
			t.names[word] = true
		case stars == 1 && strings.HasSuffix(word, "*"):
			t.prefixes = append(t.prefixes, word[:len(word)-1])
		case stars == 1 && strings.HasPrefix(word, "*"):
			t.suffixes = append(t.suffixes, word[1:])
		default:
			t.patterns = append(t.patterns, word)
		}
	}
	return t
}

func (t table) has(name string) bool {
	name = config.CanonicalVariable(name)
	return t.names[name] ||
		slices.ContainsFunc(t.prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) ||
		slices.ContainsFunc(t.suffixes, func(suffix string) bool { return strings.HasSuffix(name, suffix) }) ||
		slices.ContainsFunc(t.patterns, func(pattern string) bool { return match.Match(name, pattern) })
}
