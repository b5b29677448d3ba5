package container

import (
	"regexp"
	"slices"
	"strings"

	"github.com/mcpmux/mcpmux/daemon/internal/process/command"
	"github.com/mcpmux/mcpmux/internal/known"
)

// A runLine is a command that has docker or podman run a container.
type runLine struct {
	command.Command
	parsed known.Command
	// engine is the program with the options and variables that say which daemon or storage it uses.
	engine command.Command
	// words are the command's, or those of the script in its last argument. words[run] is "run".
	words []string
	run   int
}

var (
	engineName = regexp.MustCompile(`(?i)(^|[/\\])(docker|podman)(\.exe)?$`)
	// engineSwitch matches the options before "run" that take no value.
	engineSwitch = regexp.MustCompile(`^(-D|-r|--(debug|tls|tlsverify|remote|syslog|noout|transient-store)|-.*=.*)$`)
	// engineVariable leaves out the server's own variables, which may be secrets.
	engineVariable = regexp.MustCompile(`(?i)^((DOCKER|CONTAINERS?|PODMAN|XDG|STORAGE)_(HOST|CONTEXT|CONNECTION|CONFIG|CONF\w*|CERT_PATH|TLS\w*|API_VERSION|SSHKEY|DRIVER|OPTS|\w+_(CONF|HOME|DIR))` +
		`|PATH|HOME|USER|TMPDIR|SSH_AUTH_SOCK|DBUS_SESSION_BUS_ADDRESS|USERPROFILE|(LOCAL)?APPDATA|PROGRAMDATA|SYSTEMROOT)=`)
	// hostPort takes the address and port out of [ADDRESS:]PORT:CONTAINER_PORT[/PROTOCOL].
	hostPort = regexp.MustCompile(`^((?:.*:)?[1-9][\d-]*):[\d-]+(/udp|/sctp)?(?:/tcp)?$`)
)

// parse returns nil for any other command.
func parse(c command.Command) *runLine {
	l := &runLine{Command: c, words: append([]string{c.Program}, c.Args...)}
	outer := known.Parse(c.Program, c.Args)
	if outer.InScript {
		l.words = strings.Fields(c.Args[len(c.Args)-1])
	}
	at := slices.IndexFunc(l.words, func(word string) bool { return engineName.MatchString(word) && !strings.Contains(word, "=") })
	if at < 0 || at > 0 && (outer.Outer == "" || outer.Kind != known.Image && outer.Path != l.words[at]) {
		return nil
	}
	end := at + 1
	for ; end < len(l.words)-1 && strings.HasPrefix(l.words[end], "-"); end++ {
		if !engineSwitch.MatchString(l.words[end]) {
			end++
		}
	}
	if l.parsed = known.Parse(l.words[at], l.words[min(end, len(l.words)):]); l.parsed.Kind != known.Image {
		return nil
	}
	l.run = end + slices.Index(l.words[end:], "run")
	env := slices.DeleteFunc(slices.Concat(c.Env, l.words[:at]), func(entry string) bool { return !engineVariable.MatchString(entry) })
	l.engine = command.Command{Program: l.words[at], Args: l.words[at+1 : end], Env: env, Dir: c.Dir}
	l.parsed.InScript = outer.InScript
	return l
}

// labelled returns the command with options that label its container.
func (l *runLine) labelled(options ...string) command.Command {
	c, words := l.Command, slices.Insert(slices.Clone(l.words), l.run+1, options...)
	if c.Args = words[1:]; l.parsed.InScript {
		c.Args = append(slices.Clone(l.Args[:len(l.Args)-1]), strings.Join(words, " "))
	}
	return c
}

// exclusives returns the options that only one container can have at a time, as a message would show them.
func (l *runLine) exclusives() (options []string) {
	for _, name := range l.parsed.OptionValues("--name") {
		options = append(options, "--name "+name)
	}
	published := l.parsed.OptionValues("-p", "--publish")
	for _, option := range l.parsed.Options {
		if joined, ok := strings.CutPrefix(option, "-p"); ok {
			published = append(published, joined)
		}
	}
	for _, ports := range published {
		if m := hostPort.FindStringSubmatch(ports); m != nil {
			options = append(options, "--publish "+m[1]+m[2])
		}
	}
	return options
}
