//go:build unix

package e2e

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

func TestEveryShapeLoadsAsUserConfigAndByFlag(t *testing.T) {
	t.Parallel()
	for shape, layout := range map[string]string{
		"object":     `{"idleTimeoutMs": 300000, "servers": {"a": {%s, "mode": "shared"}}}`,
		"array":      `{"servers": [{"name": "a", %s}]}`,
		"mcpServers": "\uFEFF// mine\r\n{\"mcpServers\": {\"a\": {/* local */ \"type\": \"stdio\", \"autoApprove\": [], %s,},},}\r\n",
	} {
		t.Run(shape, func(t *testing.T) {
			h := newHome(t)
			text := fmt.Sprintf(layout, fmt.Sprintf(`"command": %q, "args": ["--", 8080, true, "two words", ""], "env": {"PORT": 5432}`, h.Fake("a").Path))
			h.Config(text)
			for _, args := range [][]string{nil, {"--config", h.Write("given.json", text)}} {
				who := h.Connect(options{Args: args}).Whoami("a")
				equal(t, "args", fmt.Sprintf("%q", who.Args), `["8080" "true" "two words" ""]`)
				equal(t, "PORT", who.Env["PORT"], "5432")
			}
			equal(t, "warnings", fmt.Sprint(h.Status().Server("a").GetWarnings()), "[]")
		})
	}
}

func TestNoConfigIsNoErrorAndTheFirstOneIsPickedUp(t *testing.T) {
	inBothEras(t, func(t *testing.T, h *harness.Home, client options) {
		c := h.Connect(client)
		equal(t, "tools", fmt.Sprint(c.Tools()), "[gateway_status]")
		equal(t, "gateway_status", c.MustCall("gateway_status", nil), "[]")
		contains(t, "the instructions", instructions(c), "mcpctl")
		c.Listen()
		oneServer(h, nil)
		c.Next(toolsChanged)
		c.WaitTool("a__echo")
	})
}

func TestABadEntryDisablesOnlyItself(t *testing.T) {
	h := newHome(t)
	off := h.Fake("off")
	h.Config(fmt.Sprintf("{\"servers\": {\n\"good\": %s,\n\"typo\": {\"comand\": \"x\"},\n\"off\": %s}}",
		harness.JSON(h.Fake("good", "-tools", "echo").Entry(obj{"flavour": "odd"})), harness.JSON(off.Entry(obj{"disabled": true}))))
	c := h.Connect(options{})
	offers(t, c, "good__echo")
	status := h.Status()
	contains(t, "the bad entry's error", status.Server("typo").GetLastError(), "config.json:3", "comand", "command")
	contains(t, "the good entry's warnings", fmt.Sprint(status.Server("good").GetWarnings()), "flavour")
	contains(t, "the instructions", instructions(c), "typo")
	equal(t, "the disabled entry", status.Server("off").GetState(), "disabled")
	equal(t, "its starts", len(off.Starts()), 0)
}

func TestAGivenFileThatIsMissingOrBrokenIsNamedAndNothingStandsIn(t *testing.T) {
	h := newHome(t)
	oneServer(h, nil)
	h.Write("work/broken.json", "{\n\"servers\": {\n\"a\" 1}}")
	c := h.Connect(options{Args: []string{"--config", "broken.json"}})
	offers(t, c)
	contains(t, "the instructions", instructions(c), "broken.json:3")

	absent := h.Run(h.Command("mcpmux", "--config", "absent.json"))
	differ(t, "the exit status without the file", absent.Code, 0)
	contains(t, "the complaint", absent.Stderr, "absent.json")
}

func TestVariablesComeFromTheSession(t *testing.T) {
	h := newHome(t)
	fake := h.Fake("a")
	h.Servers(obj{"a": fake.Entry(obj{
		"args": append(fake.Args, "--", "${REGION}", "${env:REGION}", "${ABSENT:-fallback}", "$${REGION}", "$REGION"),
		"env":  obj{"TARGET": "in ${REGION}"},
	})})
	north := h.Connect(options{Env: []string{"REGION=north; $(x)"}}).Whoami("a")
	equal(t, "args", fmt.Sprintf("%q", north.Args), `["north; $(x)" "north; $(x)" "fallback" "${REGION}" "$REGION"]`)
	equal(t, "another session's value", h.Connect(options{Env: []string{"REGION=south"}}).Whoami("a").Env["TARGET"], "in south")
	equal(t, "the same value's instance", h.Connect(options{Env: []string{"REGION=north; $(x)", "OTHER=1"}}).Whoami("a").PID, north.PID)

	unset := h.Connect(options{})
	offers(t, unset)
	contains(t, "the instructions", instructions(unset), "REGION")
	contains(t, "gateway_status", gatewayStatus(unset, "a").Raw, "withheld", "REGION")
	fails(t, unset.Call("a__whoami", nil))
	equal(t, "starts", len(fake.Starts()), 2)
}

func TestCwdAndEnvFileStartAtTheFilesFolder(t *testing.T) {
	h := newHome(t)
	h.Write("conf/vars.env", "# a comment\nFROM_FILE=\"two words\"\nBOTH=file\n")
	file := h.Write("conf/servers.json", obj{"servers": obj{
		"relative": h.Fake("relative").Entry(obj{"cwd": "sub", "envFile": "vars.env", "env": obj{"BOTH": "entry"}}),
		"tilde":    h.Fake("tilde").Entry(obj{"cwd": "~/notes"}),
		"default":  h.Fake("default").Entry(),
	}})
	sub, notes := h.Mkdir("conf/sub"), h.Mkdir("home/notes")
	c := h.Connect(options{Args: []string{"--config", file}})
	who := c.Whoami("relative")
	equal(t, "a relative cwd", who.Dir, sub)
	equal(t, "from the file", who.Env["FROM_FILE"], "two words")
	equal(t, "in both", who.Env["BOTH"], "entry")
	equal(t, "a cwd with a tilde", c.Whoami("tilde").Dir, notes)
	equal(t, "no cwd", c.Whoami("default").Dir, filepath.Dir(file))
}
