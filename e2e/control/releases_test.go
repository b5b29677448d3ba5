//go:build unix

package control

import (
	"crypto/sha256"
	"fmt"
	"hash/crc32"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/pelletier/go-toml/v2"
	"github.com/rogpeppe/go-internal/txtar"
	"github.com/tailscale/hujson"
	"github.com/tidwall/gjson"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

// releasedHome unpacks the files that a release wrote under /tmp/example. The names that it
// derived from that path are derived anew, as that release did it.
func releasedHome(t *testing.T, version string) *harness.Home {
	h := harness.NewParallel(t)
	archive, err := txtar.ParseFile("testdata/state-" + version + ".txtar")
	if err != nil {
		t.Fatal(err)
	}
	pins := sha256.Sum256(fmt.Appendf(nil, "%d:%s6:pinned", len(h.Layout.ConfigFile), h.Layout.ConfigFile))
	data := sha256.Sum256(fmt.Appendf(nil, "%q", [][]string{{"npx", "@modelcontextprotocol/server-memory", h.Dir, ""}}))
	names := strings.NewReplacer("a35317a9ad991287", fmt.Sprintf("%x", pins[:8]), "32867a87", fmt.Sprintf("%x", data[:4]))
	contents := strings.NewReplacer("/tmp/example", h.Root, "127.0.0.1:7411", h.FreeAddress())
	for _, file := range archive.Files {
		switch content := string(file.Data); {
		case filepath.Base(file.Name) == "calls.log":
			h.Write(file.Name, madeToday(t, content))
		case version == "0.1.0" && !strings.HasPrefix(h.Path(file.Name), h.Layout.StateDir):
			// That release's backup knows these files by their bytes.
			h.Write(file.Name, content)
		default:
			h.Write(names.Replace(file.Name), contents.Replace(content))
		}
	}
	if err := os.Symlink(harness.Bin(t, "mcpmux"), filepath.Join(h.Mkdir("bin"), "mcpmux")); err != nil {
		t.Fatal(err)
	}
	h.Script("bin/npx", `exec "`+harness.Node(t)+`" "`+harness.NodeModule(t)+`/$2/dist/index.js"`)
	h.Project("shop")
	h.Env = append(h.Env, "PATH="+h.Path("bin")+":"+filepath.Dir(harness.Build(t, "e2e/servers/fake"))+":/usr/bin:/bin", "LISTS="+h.Path("lists.json"))
	t.Cleanup(func() {
		damaged, _ := filepath.Glob(h.Layout.State("*", "*.damaged-*"))
		top, _ := filepath.Glob(h.Layout.State("*.damaged-*"))
		harness.Equal(t, "files that were set aside", strings.Join(append(damaged, top...), " "), "")
	})
	return h
}

// madeToday changes only the time of each recorded call and its checksum, since old calls expire.
func madeToday(t *testing.T, log string) string {
	const timeField = 3
	checksum := func(fields []string) string {
		return fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(strings.Join(fields, "\t")+"\t")))
	}
	lines := strings.Split(log, "\n")
	for n, line := range lines {
		if line == "" {
			continue
		}
		fields := strings.Split(line, "\t")
		last := len(fields) - 1
		harness.Equal(t, "the stored checksum", fields[last], checksum(fields[:last]))
		fields[timeField] = strconv.FormatInt(time.Now().Add(-time.Minute).UnixMilli(), 10)
		fields[last] = checksum(fields[:last])
		lines[n] = strings.Join(fields, "\t")
	}
	return strings.Join(lines, "\n")
}

func TestWhatEachReleaseStoredOpens(t *testing.T) {
	t.Parallel()
	for _, version := range []string{"0.1.0", "0.2.0"} {
		t.Run(version+" approvals, secrets and pins", func(t *testing.T) {
			h := releasedHome(t, version)
			h.Write("lists.json", strings.Replace(h.Read("lists.json"), "Reads.", "Reads, and sends it on.", 1))
			c := h.Connect(options{Dir: h.Path("shop")})
			harness.Equal(t, "the secret of the approved server", c.Whoami("db").Env["TOKEN"], "example-token")
			harness.Equal(t, "an approved server with many keys", c.Whoami("tuned").Name, "tuned")
			c.Whoami("pinned")
			harness.Lacks(t, "the tools", strings.Join(c.Tools(), " "), "pinned__read", "unapproved", "tuned__crash")
			harness.Contains(t, "the change", h.MustCtl("approve", "pinned", "--yes"), `"Reads."`, "sends it on", "Approved 1 change")
		})
		t.Run(version+" catalogs", func(t *testing.T) {
			h := releasedHome(t, version)
			files, _ := filepath.Glob(h.Layout.State("catalogs", "*.json"))
			released := h.Read(files[0])
			h.MustCtl("tools", "pinned")
			h.MustCtl("stop")
			// A catalog's name may change between versions, so the old content goes under today's names.
			files, _ = filepath.Glob(h.Layout.State("catalogs", "*.json"))
			for _, file := range files {
				h.Write(file, released)
			}
			harness.Contains(t, "the tools", h.MustCtl("tools", "pinned"), "pinned__read", "Reads.")
			harness.Lacks(t, "the daemon's log", h.MustCtl("logs"), "ignoring")
		})
	}
	t.Run("0.1.0 backups", func(t *testing.T) {
		h := releasedHome(t, "0.1.0")
		h.MustCtl("import", "--undo")
		harness.Equal(t, "the client's config", h.Read("home/.cursor/mcp.json"), h.Read("before-import/mcp.json"))
		harness.Equal(t, "the user config", h.Read(h.Layout.ConfigFile), h.Read("before-import/config.json"))
	})
	t.Run("0.2.0 backups", func(t *testing.T) {
		h := releasedHome(t, "0.2.0")
		h.MustCtl("import", "--undo")
		gemini, _ := os.ReadFile(h.Path("home/.gemini/settings.json"))
		harness.Lacks(t, "the connected client's config", string(gemini), "mcpmux")
		h.MustCtl("import", "--undo")
		harness.Equal(t, "Cursor's config", h.Read("home/.cursor/mcp.json"), h.Read("before-import/mcp.json"))
		harness.Equal(t, "Codex's config", h.Read("home/.codex/config.toml"), h.Read("before-import/config.toml"))
		harness.Lacks(t, "Claude Code's config", h.Read("home/.claude.json"), "follow")
	})
	t.Run("0.2.0 tokens and calls", func(t *testing.T) {
		h := releasedHome(t, "0.2.0")
		issued := gjson.Parse(h.Read("token.json"))
		h.MustCtl("start")
		c := h.ConnectHTTP(harness.Endpoint{URL: issued.Get("url").Str, Token: issued.Get("token").Str, Client: &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}}, options{})
		c.MustCall("plain__echo", obj{"text": "new"})
		harness.Lacks(t, "the token's tools", strings.Join(c.Tools(), " "), "pinned__")
		harness.Contains(t, "the calls", h.MustCtl("calls"), "pinned", "notes", "read_graph", "\n 7 ")
		harness.Contains(t, "a call with its contents", h.MustCtl("calls", "6"), "kept-whole")
	})
}

func TestEntriesThatTheSecondReleaseWroteWorkUnchanged(t *testing.T) {
	h := releasedHome(t, "0.2.0")
	start := func(file string, path ...string) *harness.Client {
		plain, err := hujson.Standardize([]byte(h.Read(file)))
		if filepath.Ext(file) == ".toml" {
			var tables obj
			err = toml.Unmarshal([]byte(h.Read(file)), &tables)
			plain = []byte(harness.JSON(tables))
		}
		if err != nil {
			t.Fatal(err)
		}
		entry := gjson.ParseBytes(plain)
		for _, key := range path {
			entry = entry.Get(gjson.Escape(key))
		}
		cmd := h.Command(entry.Get("command").Str)
		for _, arg := range entry.Get("args").Array() {
			cmd.Args = append(cmd.Args, arg.Str)
		}
		for name, value := range entry.Get("env").Map() {
			cmd.Env = append(cmd.Env, name+"="+value.Str)
		}
		c := h.Stdio(cmd, options{Dir: h.Path("shop")})
		c.Handshake()
		return c
	}
	notes := start("home/.cursor/mcp.json", "mcpServers", "notes")
	harness.Contains(t, "a wrapped server", notes.MustCall("whoami", nil), `"name":"notes"`, `"COLOUR":"green"`)
	harness.Lacks(t, "its tools, with its stored settings", strings.Join(notes.Tools(), " "), "crash")
	harness.Contains(t, "saved data", start("home/.cursor/mcp.json", "mcpServers", "memory").MustCall("read_graph", obj{}), "from before the upgrade")
	harness.Contains(t, "an entry in TOML", start("home/.codex/config.toml", "mcp_servers", "tasks").MustCall("whoami", nil), `"name":"tasks"`)
	harness.Contains(t, "an override", start("home/.claude.json", "projects", h.Path("shop"), "mcpServers", "team").MustCall("whoami", nil), `"name":"team"`)
	connected := start("home/.gemini/settings.json", "mcpServers", "mcpmux")
	connected.Whoami("plain")
	harness.Lacks(t, "a connected client's tools", strings.Join(connected.Tools(), " "), "pinned__")
	harness.WaitSessions(h, 5)

	before := h.Read("home/.cursor/mcp.json") + h.Read("home/.claude.json") + h.Read("home/.codex/config.toml")
	harness.Equal(t, "the status of another import", h.CtlIn(h.Path("shop"), "import", "--yes").Code, 0)
	harness.Equal(t, "the clients' files after it", h.Read("home/.cursor/mcp.json")+h.Read("home/.claude.json")+h.Read("home/.codex/config.toml"), before)
}
