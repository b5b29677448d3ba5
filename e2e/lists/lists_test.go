// Package lists tests that no item of a server makes the TypeScript SDK's clients reject a merged list.
package lists

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

var (
	seed    = flag.Uint64("lists.seed", 1, "the seed of the mutations")
	mutants = flag.Int("lists.mutants", 500, "the number of mutated items")
)

var methods = map[string]string{
	"tools": "tools/list", "prompts": "prompts/list", "resources": "resources/list", "resourceTemplates": "resources/templates/list",
}

// verdicts is what testdata/clients.mjs prints of one client.
type verdicts struct {
	Rejected map[string]string `json:"rejected"`
	Merged   map[string]struct {
		Count int    `json:"count"`
		Error string `json:"error"`
	} `json:"merged"`
}

func TestNoItemMakesAClientRejectAList(t *testing.T) {
	harness.NodeModule(t, "@modelcontextprotocol", "client")
	h := harness.New(t)
	rows, random := table(t), rand.New(rand.NewPCG(*seed, 0))
	items := slices.Concat(rows, large())
	for i := range *mutants {
		items = append(items, mutate(random, rows[random.IntN(len(rows))], fmt.Sprint("mutant", i)))
	}
	file := h.Write("lists.json", listsOf(items))
	h.Servers(harness.Obj{"odd": h.Fake("odd", "-lists", file).Entry(), "sound": h.Fake("sound", "-tools", "echo").Entry()})

	unmerged := h.Connect(harness.Options{Version: harness.Modern, Args: []string{"--passthrough", "odd"}})
	h.WaitState("odd", "ready")
	h.WaitState("sound", "ready")
	listed, counts := map[string]string{}, map[string]int{"tools": len([]string{"sound__echo", "gateway_status"}), "prompts": 1, "resources": 1, "resourceTemplates": 1}
	for member, method := range methods {
		for _, definition := range unmerged.MustRequest(method, nil).Get("result." + member).Array() {
			listed[definition.Get("name").Str] = definition.Raw
			counts[member]++
		}
	}

	// The repaired items are tried alone too, so that a failure names its item.
	alone := slices.Clone(items)
	for _, i := range items {
		if repaired := listed[i.name]; repaired != "" && repaired != i.definition(i.value) {
			alone = append(alone, item{kind: i.kind, whole: strings.Replace(repaired, i.name, i.name+" repaired", 1)})
		}
	}
	file = h.Write("alone.json", listsOf(alone))
	run := h.Run(h.Command(harness.Node(t), harness.Repo("e2e", "lists", "testdata", "clients.mjs"), file, harness.Bin(t, "mcpmux")))
	var clients map[string]verdicts
	if err := json.Unmarshal([]byte(run.Stdout), &clients); err != nil || len(clients) != 3 {
		t.Fatalf("the clients: %v\n%s", err, run.Output())
	}
	rejections := map[string]string{}
	for client, v := range clients {
		for member, want := range counts {
			if got := v.Merged[member]; got.Count != want {
				t.Errorf("%s got %d of %d %s: %s", client, got.Count, want, member, got.Error)
			}
		}
		for name, why := range v.Rejected {
			rejections[name] = client + ": " + why
		}
	}

	listsFailed := t.Failed()
	warnings := h.Status().Server("odd").GetWarnings()
	for _, i := range items {
		reason := ""
		if at := slices.IndexFunc(warnings, func(w string) bool {
			return strings.Contains(w, i.name+`" is `) || strings.Contains(w, i.name+`/{x}" is`)
		}); at >= 0 {
			reason = warnings[at]
		}
		if why := rejections[i.name+" repaired"]; listsFailed && (why != "" || rejections[i.name] != "" && listed[i.name] == i.definition(i.value)) {
			t.Logf("a suspect: %.500s: %.150s", listed[i.name], cmp.Or(why, rejections[i.name]))
		}
		if problem := judge(i, listed[i.name], reason, rejections[i.name]); problem != "" {
			t.Errorf("%s: %.400s\n%s\nlisted: %.400s\nreason: %s\nalone: %s", i.name, i.definition(i.value), problem, listed[i.name], reason, rejections[i.name])
		}
	}
}

func listsOf(items []item) string {
	definitions := map[string][]string{}
	for _, i := range items {
		definitions[i.member()] = append(definitions[i.member()], cmp.Or(i.whole, i.definition(i.value)))
	}
	var lists []string
	for member := range methods {
		lists = append(lists, quote(member)+":["+strings.Join(definitions[member], ",")+"]")
	}
	return "{" + strings.Join(lists, ",") + "}"
}

// judge compares what became of an item with the table, and with what the clients say of the original.
func judge(i item, listed, reason, rejection string) (problem string) {
	wantedReason, withheld := strings.CutPrefix(i.outcome, "withheld: ")
	lossReason, dropped := strings.CutPrefix(i.outcome, "dropped:")
	bare := `{"name":"` + i.name + `","inputSchema":{"type":"object"}}`
	lostSchema := strings.Contains(reason, "without its output schema") && listed != "" && !gjson.Get(listed, "outputSchema").Exists()
	nearALimit := !i.mutant && !strings.HasPrefix(i.name, "line")
	switch {
	case listed == "" && reason == "":
		return "it is gone, and the status does not say why"
	case i.mutant && (lostSchema || listed != "" && strings.Contains(i.value, ":null")):
		// Clients take more than plain output schemas, and some nulls are always left out.
	case i.mutant && rejection == "" && listed != i.definition(i.value):
		return "every client takes it, so it should be as it was"
	case i.mutant:
	case dropped && (listed != bare || !lostSchema || !strings.Contains(reason, strings.TrimSpace(lossReason))):
		return "it should lose its output schema:" + lossReason
	case dropped:
	case i.outcome != "" && rejection == "" && !nearALimit:
		return "the table is wrong, since every client takes it"
	case withheld && (listed != "" || !strings.Contains(reason, wantedReason)):
		return "it should be withheld: " + wantedReason
	case i.outcome == "" && listed != i.definition(i.value):
		return "it should be as it was"
	case i.outcome != "" && !withheld && listed != i.definition(i.outcome):
		return "it should be " + i.definition(i.outcome)
	}
	return ""
}
