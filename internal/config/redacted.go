package config

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/mcpmux/mcpmux/internal/redact"
)

// publicVariables say where things are. Masking them would make every path in a log unreadable.
var publicVariables = strings.Fields(`HOME USER LOGNAME USERNAME USERPROFILE APPDATA LOCALAPPDATA PATH PWD SHELL LANG TZ
	TMPDIR TEMP TMP XDG_CONFIG_HOME XDG_DATA_HOME XDG_CACHE_HOME XDG_STATE_HOME CLAUDE_PROJECT_DIR`)

// loaderVariables make a program run other code. They are no secrets, and masking them would hide what an entry runs.
var loaderVariables = strings.Fields(`NODE_OPTIONS NODE_PATH BUN_OPTIONS LD_PRELOAD LD_AUDIT LD_LIBRARY_PATH DYLD_INSERT_LIBRARIES
	DYLD_LIBRARY_PATH PYTHONPATH PYTHONHOME PYTHONSTARTUP RUBYOPT RUBYLIB PERL5OPT PERL5LIB JAVA_TOOL_OPTIONS JDK_JAVA_OPTIONS
	CLASSPATH DOTNET_STARTUP_HOOKS BASH_ENV ZDOTDIR GIT_SSH_COMMAND GOFLAGS GOPROXY NPM_CONFIG_REGISTRY NPM_CONFIG_USERCONFIG
	NPM_CONFIG_SCRIPT_SHELL NPM_CONFIG_NODE_OPTIONS PIP_INDEX_URL PIP_EXTRA_INDEX_URL UV_INDEX UV_INDEX_URL UV_DEFAULT_INDEX`)

// LoadsCode reports whether a variable is known to choose the code that a program runs.
func LoadsCode(name string) bool { return slices.Contains(loaderVariables, strings.ToUpper(name)) }

func isPublicVariable(name string) bool {
	return slices.Contains(publicVariables, CanonicalVariable(name))
}

// Secrets returns the values that stand in the entry and must not be shown.
func (e *Entry) Secrets() []string {
	return e.secretsNamed(func(string) bool { return true })
}

// credentials leaves out the variables and headers that may as well be settings, such as a region.
func (e *Entry) credentials() []string { return e.secretsNamed(redact.IsCredentialName) }

func (e *Entry) secretsNamed(isSecret func(name string) bool) []string {
	secrets := append(redact.InArgs(append([]string{e.Command}, e.Args...)), redact.InValue(e.URL)...)
	add := func(value string, whole bool) {
		if secrets = append(secrets, redact.InValue(value)...); whole {
			secrets = append(secrets, value)
		}
	}
	for name, value := range e.Env {
		if !isPublicVariable(name) {
			add(value, isSecret(name))
		}
	}
	for name, value := range e.Headers {
		add(value, isSecret(name))
	}
	add(e.OAuth.ClientSecret, true)
	return slices.DeleteFunc(secrets, func(secret string) bool { return secret == "" })
}

// Redacted returns a copy that may be shown, or marshalled as the config as understood.
func (f *File) Redacted() *File {
	shown := *f
	shown.text, shown.Servers = nil, make([]Entry, len(f.Servers))
	for i := range f.Servers {
		shown.Servers[i] = f.Servers[i].Redacted()
	}
	if f.TenantContext != nil {
		tenant, masker := *f.TenantContext, redact.New(nil)
		tenant.Path, tenant.BaseURL, tenant.APIKey = masker.URL(tenant.Path), masker.URL(tenant.BaseURL), maskValue(tenant.APIKey)
		shown.TenantContext = &tenant
	}
	return &shown
}

// Redacted returns a copy with its secrets masked. References stay, since they say where a value comes from.
func (e *Entry) Redacted() Entry {
	shown := *e
	masker := redact.New(slices.DeleteFunc(e.Secrets(), onlyReferences.MatchString))
	written := append([]string{e.Command, e.URL}, e.Args...)
	masked := masker.Args(written)
	for i, text := range written {
		if hidesOnlyReferences(text, masked[i]) {
			masked[i] = text
		}
	}
	shown.Command, shown.URL, shown.Args = masked[0], masked[1], masked[2:]
	shown.Env, shown.Headers = maps.Clone(e.Env), maps.Clone(e.Headers)
	for name, value := range e.Env {
		if LoadsCode(name) {
			// A registry's address may still hold a password.
			shown.Env[name] = redact.New(nil).Args([]string{value})[0]
		} else if !isPublicVariable(name) {
			shown.Env[name] = maskValue(value)
		}
	}
	for name, value := range e.Headers {
		shown.Headers[name] = maskValue(value)
	}
	shown.OAuth.ClientSecret = maskValue(e.OAuth.ClientSecret)
	return shown
}

// A default may be a secret, so a reference with one does not count.
const plainReference = `\$\{(?:\w+|(?:env|secret|file):(?:[^{}:]|:[^-{}])+)\}`

var (
	anyReference   = regexp.MustCompile(plainReference)
	onlyReferences = regexp.MustCompile(`^(?:(?i:bearer|basic|token) )?(?:` + plainReference + `)*$`)
)

// hidesOnlyReferences reports whether each mask stands for references and no literal secret.
func hidesOnlyReferences(text, masked string) bool {
	return anyReference.ReplaceAllString(text, redact.Mask) == anyReference.ReplaceAllString(masked, redact.Mask)
}

// maskValue hides all of a value but its references.
func maskValue(value string) string {
	if onlyReferences.MatchString(value) {
		return value
	}
	var masked strings.Builder
	done := 0
	for _, at := range anyReference.FindAllStringIndex(value, -1) {
		if at[0] > done {
			masked.WriteString(redact.Mask)
		}
		masked.WriteString(value[at[0]:at[1]])
		done = at[1]
	}
	if done < len(value) {
		masked.WriteString(redact.Mask)
	}
	return masked.String()
}

// MarshalJSON writes the value as a config file has it.
func (i Inherit) MarshalJSON() ([]byte, error) {
	if len(i.Names) > 0 {
		return json.Marshal(i.Names)
	}
	return json.Marshal(i.All)
}
