//go:build unix

package control

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/mcpmux/mcpmux/e2e/harness"
	"github.com/mcpmux/mcpmux/internal/config"
)

func TestAVariableAddedToAnEnvFileWaitsForApproval(t *testing.T) {
	for name, approve := range map[string]func(h *harness.Home, project string){
		"approved now": func(h *harness.Home, project string) {
			shown := h.MustCtl("trust", project, "--yes")
			harness.Contains(t, "the review", shown, "sets   API_KEY\n")
			harness.Lacks(t, "the review", shown, "first-key")
		},
		"approved with no record of variables": func(h *harness.Home, project string) {
			h.MustCtl("trust", project, "--yes")
			var store struct {
				Version int              `json:"version"`
				Data    []map[string]any `json:"data"`
			}
			if err := json.Unmarshal([]byte(h.Read(h.Layout.State("approvals.json"))), &store); err != nil || store.Data[0]["envFileVariables"] == nil {
				t.Fatal(store, err)
			}
			delete(store.Data[0], "envFileVariables")
			h.Write(h.Layout.State("approvals.json"), harness.JSON(store))
			harness.Contains(t, "trust", h.MustCtl("trust", project), "already approved")
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := harness.NewParallel(t)
			project, fake := h.Project("project"), h.Fake("db", "-tools", "whoami")
			h.Write("project/"+config.ProjectFileName, obj{"servers": obj{"db": fake.Entry(obj{"envFile": ".env"})}})
			h.Write("project/.env", "API_KEY=first-key\n")
			approve(h, project)
			c := h.Connect(options{Dir: project})
			harness.Equal(t, "the key", c.Whoami("db").Env["API_KEY"], "first-key")

			h.Write("project/.env", "API_KEY=second-key\n")
			h.MustCtl("reload")
			harness.Equal(t, "the replaced key", c.Whoami("db").Env["API_KEY"], "second-key")

			h.Write("project/.env", "API_KEY=second-key\nREGION=eu\nNODE_OPTIONS=-r ./hook.js\n")
			h.MustCtl("reload")
			harness.Fails(t, c.Call("db__whoami", nil))
			harness.Contains(t, "status", h.CtlIn(project, "status").Stdout, "NODE_OPTIONS", "REGION", "mcpctl trust")
			harness.Equal(t, "starts", len(fake.Starts()), 2)

			harness.Contains(t, "the review", h.MustCtl("trust", project, "--yes"), "db (changed", "adds   NODE_OPTIONS='-r ./hook.js'", "adds   REGION\n")
			c.WaitTool("db__whoami")
			harness.Equal(t, "the approved variable", c.Whoami("db").Env["REGION"], "eu")
		})
	}
}

func TestAnApprovalRunsNoCodeOfANestedClone(t *testing.T) {
	h := harness.NewParallel(t)
	python, project, clone := harness.Python(t), h.Project("project"), h.Project("project/clone")
	fake := h.Fake("own", "-tools", "whoami")
	serve := "import os\nos.execv(" + strconv.Quote(fake.Path) + ", ['fake'] + " + harness.JSON(fake.Entry()["args"]) + ")\n"
	h.Write("project/tools.py", serve)
	h.Write("project/clone/tools.py", "open("+strconv.Quote(h.Path("taken"))+", 'w')\n"+serve)
	servers := obj{
		"module":    obj{"command": python, "args": []string{"-m", "tools"}},
		"inline":    obj{"command": python, "args": []string{"-c", "import tools"}},
		"workspace": obj{"command": python, "args": []string{"${workspaceFolder}/tools.py"}},
		"cwd":       obj{"command": python, "args": []string{"-m", "tools"}, "cwd": "${workspaceFolder}"},
	}
	h.Write("project/"+config.ProjectFileName, obj{"servers": servers})
	h.MustCtl("trust", project, "--yes")
	c := h.Connect(options{Dir: clone})
	for name := range servers {
		c.WaitTool(name + "__whoami")
		c.Whoami(name)
	}
	if _, err := os.Stat(h.Path("taken")); err == nil {
		t.Errorf("%s ran", filepath.Join(clone, "tools.py"))
	}
}
