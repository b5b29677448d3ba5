//go:build unix

package control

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
			h := harness.NewParallel(t)
			text := fmt.Sprintf(layout, fmt.Sprintf(`"command": %q, "args": ["--", 8080, true, "two words", ""], "env": {"PORT": 5432}`, h.Fake("a").Path))
			h.Config(text)
			for _, args := range [][]string{nil, {"--config", h.Write("given.json", text)}} {
				who := h.Connect(options{Args: args}).Whoami("a")
				harness.Equal(t, "args", fmt.Sprintf("%q", who.Args), `["8080" "true" "two words" ""]`)
				harness.Equal(t, "PORT", who.Env["PORT"], "5432")
			}
			harness.Equal(t, "warnings", fmt.Sprint(h.Status().Server("a").GetWarnings()), "[]")
		})
	}
}

func TestNoConfigIsNoErrorAndTheFirstOneIsPickedUp(t *testing.T) {
	harness.InBothEras(t, func(t *testing.T, h *harness.Home, client options) {
		c := h.Connect(client)
		harness.Equal(t, "tools", fmt.Sprint(c.Tools()), "[gateway_status]")
		harness.Equal(t, "gateway_status", c.MustCall("gateway_status", nil), "[]")
		harness.Contains(t, "the instructions", harness.Instructions(c), "mcpctl")
		c.Listen()
		harness.OneServer(h, nil)
		c.Next(harness.ToolsChanged)
		c.WaitTool("a__echo")
	})
}

func TestABadEntryDisablesOnlyItself(t *testing.T) {
	h := harness.NewParallel(t)
	off := h.Fake("off")
	h.Config(fmt.Sprintf("{\"servers\": {\n\"good\": %s,\n\"typo\": {\"comand\": \"x\"},\n\"off\": %s}}",
		harness.JSON(h.Fake("good", "-tools", "echo").Entry(obj{"flavour": "odd"})), harness.JSON(off.Entry(obj{"disabled": true}))))
	c := h.Connect(options{})
	harness.Offers(t, c, "good__echo")
	status := h.Status()
	harness.Contains(t, "the bad entry's error", status.Server("typo").GetLastError(), "config.json:3", "comand", "command")
	harness.Contains(t, "the good entry's warnings", fmt.Sprint(status.Server("good").GetWarnings()), "flavour")
	harness.Contains(t, "the instructions", harness.Instructions(c), "typo")
	harness.Equal(t, "the disabled entry", status.Server("off").GetState(), "disabled")
	harness.Equal(t, "its starts", len(off.Starts()), 0)
}

func TestAGivenFileThatIsMissingOrBrokenIsNamedAndNothingStandsIn(t *testing.T) {
	h := harness.NewParallel(t)
	harness.OneServer(h, nil)
	h.Write("work/broken.json", "{\n\"servers\": {\n\"a\" 1}}")
	c := h.Connect(options{Args: []string{"--config", "broken.json"}})
	harness.Offers(t, c)
	harness.Contains(t, "the instructions", harness.Instructions(c), "broken.json:3")

	absent := h.Run(h.Command("mcpmux", "--config", "absent.json"))
	harness.Differ(t, "the exit status without the file", absent.Code, 0)
	harness.Contains(t, "the complaint", absent.Stderr, "absent.json")
}

func TestVariablesComeFromTheSession(t *testing.T) {
	h := harness.NewParallel(t)
	fake := h.Fake("a")
	h.Servers(obj{"a": fake.Entry(obj{
		"args": append(fake.Args, "--", "${REGION}", "${env:REGION}", "${ABSENT:-fallback}", "$${REGION}", "$REGION"),
		"env":  obj{"TARGET": "in ${REGION}"},
	})})
	north := h.Connect(options{Env: []string{"REGION=north; $(x)"}}).Whoami("a")
	harness.Equal(t, "args", fmt.Sprintf("%q", north.Args), `["north; $(x)" "north; $(x)" "fallback" "${REGION}" "$REGION"]`)
	harness.Equal(t, "another session's value", h.Connect(options{Env: []string{"REGION=south"}}).Whoami("a").Env["TARGET"], "in south")
	harness.Equal(t, "the same value's instance", h.Connect(options{Env: []string{"REGION=north; $(x)", "OTHER=1"}}).Whoami("a").PID, north.PID)

	unset := h.Connect(options{})
	harness.Offers(t, unset)
	harness.Contains(t, "the instructions", harness.Instructions(unset), "REGION")
	harness.Contains(t, "gateway_status", harness.GatewayStatus(unset, "a").Raw, "withheld", "REGION")
	harness.Fails(t, unset.Call("a__whoami", nil))
	harness.Equal(t, "starts", len(fake.Starts()), 2)
}

func TestCwdAndEnvFileStartAtTheFilesFolder(t *testing.T) {
	h := harness.NewParallel(t)
	h.Write("conf/vars.env", "# a comment\nFROM_FILE=\"two words\"\nBOTH=file\n")
	file := h.Write("conf/servers.json", obj{"servers": obj{
		"relative": h.Fake("relative").Entry(obj{"cwd": "sub", "envFile": "vars.env", "env": obj{"BOTH": "entry"}}),
		"tilde":    h.Fake("tilde").Entry(obj{"cwd": "~/notes"}),
		"default":  h.Fake("default").Entry(),
	}})
	sub, notes := h.Mkdir("conf/sub"), h.Mkdir("home/notes")
	c := h.Connect(options{Args: []string{"--config", file}})
	who := c.Whoami("relative")
	harness.Equal(t, "a relative cwd", who.Dir, sub)
	harness.Equal(t, "from the file", who.Env["FROM_FILE"], "two words")
	harness.Equal(t, "in both", who.Env["BOTH"], "entry")
	harness.Equal(t, "a cwd with a tilde", c.Whoami("tilde").Dir, notes)
	harness.Equal(t, "no cwd", c.Whoami("default").Dir, filepath.Dir(file))
}
