//go:build conformance

// Package conformance runs the official MCP conformance suite against the
// daemon's HTTP listener. See docs/protocol.md.
package conformance

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

type pairing struct{ client, server string }

// expectedFailures are the scenarios that cannot pass. docs/protocol.md gives the reasons.
var expectedFailures = map[pairing][]string{
	{client: harness.Modern, server: harness.Legacy}: {
		"input-required-result-basic-elicitation",
		"input-required-result-ignore-extra-params",
		"input-required-result-missing-input-response",
	},
}

func TestGateway(t *testing.T) {
	for _, client := range harness.Eras {
		for _, server := range harness.Eras {
			t.Run("client="+client+",server="+server, func(t *testing.T) {
				t.Parallel()
				h := harness.New(t)
				program, args := fixture(t, server)
				entry := harness.Obj{"command": program, "args": args}
				if server == harness.Legacy {
					// Only in this mode may a legacy server ask for sampling and the client's roots.
					entry["mode"] = "per-session"
				}
				h.ServersOverHTTP(harness.Obj{"fixture": entry})
				faults := runSuite(t, h, client, h.Token("suite", "--project", h.Project("project")).At("fixture"))
				judge(t, faults, expectedFailures[pairing{client, server}])
			})
		}
	}
}

func fixture(t *testing.T, revision string) (program string, args []string) {
	return harness.Build(t, "e2e/conformance/fixture"), []string{fmt.Sprint("-modern=", revision == harness.Modern)}
}

// runSuite returns what is wrong with each scored scenario. It is stricter than
// the suite's own score, which lets a warning or a skipped check pass.
func runSuite(t *testing.T, h *harness.Home, revision string, endpoint harness.Endpoint) map[string][]string {
	suite := h.Command(harness.Node(t), "--import", harness.Repo("e2e", "conformance", "token.mjs"), suiteFile("dist", "index.js"), "server",
		"--url", endpoint.URL, "--requirements", revision, "--output-dir", h.Mkdir("results"))
	suite.Env = append(suite.Env, "MCPMUX_TOKEN="+endpoint.Token)
	result := h.Run(suite)

	faults := map[string][]string{}
	for _, scenario := range scoredScenarios(t, h, revision) {
		files, err := filepath.Glob(h.Path("results/server-" + scenario + "-[0-9]*/checks.json"))
		if err != nil || len(files) != 1 {
			t.Fatalf("the suite, which needs Node.js 22, left no result of %s: %v\n%.2000s", scenario, err, result.Output())
		}
		faults[scenario] = nil
		for _, check := range gjson.Parse(h.Read(files[0])).Array() {
			if status := check.Get("status").Str; status != "SUCCESS" && status != "INFO" {
				faults[scenario] = append(faults[scenario], fmt.Sprintf("%s %s: %s %.1000s",
					status, check.Get("id"), check.Get("errorMessage"), check.Get("details|@ugly")))
			}
		}
	}
	return faults
}

func suiteFile(elem ...string) string {
	return harness.Repo("e2e", "conformance", "node_modules", "@modelcontextprotocol", "conformance", filepath.Join(elem...))
}

var serverScenarios = regexp.MustCompile(`(?m)^server:\n((?:  - .*\n)+)`)

func scoredScenarios(t *testing.T, h *harness.Home, revision string) []string {
	list := serverScenarios.FindStringSubmatch(h.Read(suiteFile("requirements", revision+".yaml")))
	if list == nil {
		t.Fatalf("the suite lists no server scenarios for %s; run make conformance", revision)
	}
	return strings.Fields(strings.ReplaceAll(list[1], "  - ", ""))
}

func judge(t *testing.T, faults map[string][]string, expected []string) {
	passed := 0
	for scenario, found := range faults {
		switch excused := slices.Contains(expected, scenario); {
		case len(found) == 0 && excused:
			t.Errorf("%s passes; take it off the expected failures", scenario)
		case len(found) == 0:
			passed++
		case !excused:
			t.Errorf("%s:\n%s", scenario, strings.Join(found, "\n"))
		}
	}
	t.Logf("%d of %d scored scenarios pass; expected failures: %q", passed, len(faults), expected)
}
