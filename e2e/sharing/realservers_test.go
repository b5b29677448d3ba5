//go:build unix

package sharing

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

func TestTwelveSDKSessionsShareOneProcessOfEachRealServer(t *testing.T) {
	h := harness.New(t)
	file := h.Write("files/note.txt", "read through the gateway")
	h.Servers(obj{
		"files":      harness.NPMServer(t, "filesystem", filepath.Dir(file)),
		"memory":     harness.NPMServer(t, "memory").With(obj{"env": obj{"MEMORY_FILE_PATH": h.Path("memory.jsonl")}}),
		"everything": harness.NPMServer(t, "everything"),
	})
	first := h.Connect(options{})
	for _, tool := range []string{"files__read_text_file", "memory__read_graph", "everything__echo"} {
		first.WaitTool(tool)
	}
	first.MustCall("memory__create_entities", `{"entities":[{"name":"left by the first","entityType":"note","observations":[]}]}`)
	first.Close()

	clients := map[string]*harness.Client{}
	for _, era := range []string{"legacy", "modern"} {
		script := harness.Repo("e2e", "sharing", "testdata", "sdk-client.mjs")
		clients[era] = h.Stdio(h.Command(harness.Node(t), script, era, "6", harness.Bin(t, "mcpmux"), file), options{})
	}
	for era, c := range clients {
		sessions := c.Next("seen").Get("params.sessions").Array()
		harness.Equal(t, era+" sessions", len(sessions), 6)
		for number, seen := range sessions {
			harness.Contains(t, "tools", seen.Get("tools").Raw, `"files__read_text_file"`, `"memory__read_graph"`, `"everything__echo"`, `"gateway_status"`)
			harness.Contains(t, "templates", seen.Get("templates").Raw, `"everything://demo://resource/dynamic/text/{resourceId}"`)
			harness.Contains(t, "prompts", seen.Get("prompts").Raw, `"everything__simple-prompt"`)
			harness.Equal(t, "the URI read", seen.Get("read.uri").Str, seen.Get("listedUri").Str)
			harness.Differ(t, "the text read", seen.Get("read.text").Str, "")
			harness.Contains(t, "the prompt", seen.Get("prompt").Str, fmt.Sprint("city ", number))
			harness.Equal(t, "echo", seen.Get("echo").Str, fmt.Sprint("Echo: ", era, " ", number))
			harness.Equal(t, "the file", seen.Get("file").Str, "read through the gateway")
			harness.Contains(t, "the graph", seen.Get("graph").Str, "left by the first")
			harness.Equal(t, "ready servers", seen.Get("status.#.ready").Raw, "[true,true,true]")
			harness.Equal(t, "the SDK's errors", seen.Get("errors").Raw, "[]")
		}
	}

	modern := 0
	for _, session := range harness.WaitSessions(h, 12).GetSessions() {
		if session.GetProtocolVersion() == harness.Modern {
			modern++
		}
	}
	harness.Equal(t, "modern sessions", modern, 6)
	for _, server := range []string{"server-filesystem", "server-memory", "server-everything"} {
		harness.Equal(t, "processes of "+server, len(h.PIDs(server)), 1)
	}
	for _, row := range h.CtlStatus().GetServers() {
		harness.Equal(t, "sessions of "+row.GetName(), len(row.GetSessionIds()), 12)
		harness.Equal(t, "restarts of "+row.GetName(), row.GetRestarts(), 0)
	}
	for _, c := range clients {
		c.Close()
	}
	harness.WaitSessions(h, 0)
}

// server-filesystem swaps its folders for the roots of whoever answers roots/list.
func TestProjectsNeverSeeEachOthersFiles(t *testing.T) {
	h := harness.NewParallel(t)
	h.Servers(obj{
		"own":    harness.NPMServer(t, "filesystem", ".").With(obj{"mode": "per-project"}),
		"common": harness.NPMServer(t, "filesystem", h.Mkdir("common")),
	})
	projects := []string{h.Project("alpha"), h.Project("beta")}
	var clients []*harness.Client
	for _, project := range projects {
		h.Write(filepath.Join(project, "private.txt"), "the plans of "+project)
		clients = append(clients, h.Connect(options{Dir: project, Capabilities: `{"roots":{"listChanged":true}}`}))
	}
	for i, c := range clients {
		own, other := filepath.Join(projects[i], "private.txt"), filepath.Join(projects[1-i], "private.txt")
		c.Notify("notifications/roots/list_changed", nil)
		harness.Equal(t, "its own file", c.MustCall("own__read_text_file", obj{"path": own}), "the plans of "+projects[i])
		harness.Fails(t, c.Call("own__read_text_file", obj{"path": other}), "Access denied")
		harness.Fails(t, c.Call("common__read_text_file", obj{"path": other}), "Access denied")
		allowed := strings.Fields(c.MustCall("common__list_allowed_directories", nil))
		if !slices.Contains(allowed, h.Path("common")) || slices.Contains(allowed, projects[i]) {
			t.Errorf("the shared server's folders: %v", allowed)
		}
		harness.Equal(t, "questions for roots", len(c.Received("roots/list")), 0)
	}
}
