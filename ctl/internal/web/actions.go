package web

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/mcpmux/mcpmux/ctl/internal/cli"
	"github.com/mcpmux/mcpmux/ctl/internal/cmd/calls"
	"github.com/mcpmux/mcpmux/ctl/internal/cmd/lifecycle"
	"github.com/mcpmux/mcpmux/ctl/internal/cmd/servers"
	"github.com/mcpmux/mcpmux/ctl/internal/cmd/tools"
	"github.com/mcpmux/mcpmux/ctl/internal/edit"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
	pb "github.com/mcpmux/mcpmux/proto/mcpmux/v1"
)

// outcome is what the script does after an action: show a message, or go to an address.
type outcome struct {
	Message  string `json:"message"`
	Failed   bool   `json:"failed"`
	Location string `json:"location"`
}

// An action prints what its command would, and may return an address to go to.
type action func(ctx context.Context, c *ui.Console, form url.Values) (location string, err error)

func (s *Site) actions() map[string]action {
	return map[string]action{
		"start-daemon": func(ctx context.Context, c *ui.Console, _ url.Values) (string, error) {
			return "", lifecycle.StartDaemon(ctx, c)
		},
		"start":   s.lifecycle(lifecycle.Start),
		"stop":    s.lifecycle(lifecycle.Stop),
		"restart": s.lifecycle(lifecycle.Restart),
		"mode": s.set(func(form url.Values) servers.Change {
			if form.Get("mode") == "" {
				return servers.Change{Key: "mode", Operation: servers.Unset}
			}
			return servers.Change{Key: "mode", Operation: servers.Assign, Value: form.Get("mode")}
		}),
		"record": s.set(func(form url.Values) servers.Change {
			if form.Get("on") != "true" {
				return servers.Change{Key: "recordCalls", Operation: servers.Unset}
			}
			return servers.Change{Key: "recordCalls", Operation: servers.Assign, Value: "true"}
		}),
		"hide":   s.set(exclusion(servers.Add)),
		"show":   s.set(exclusion(servers.Drop)),
		"call":   s.withArguments(s.start),
		"edit":   s.withArguments(func(request tools.Request) *run { return s.runs.add(newRun(request)) }),
		"replay": s.replay,
		"cancel": s.cancelRun,
		"answer": s.answer,
	}
}

func (s *Site) action(act action) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var printed strings.Builder
		var location string
		r.Body = http.MaxBytesReader(w, r.Body, jsonrpc.MaxMessageBytes)
		err := r.ParseForm()
		if err == nil {
			location, err = act(r.Context(), ui.NewConsole(strings.NewReader(""), &printed, &printed), r.Form)
		}
		if err != nil && !errors.Is(err, cli.ErrReported) {
			printed.WriteString(ui.Escape(err.Error()))
		}
		s.cache.expire()
		w.Header().Set("Content-Type", "application/json")
		_ = json.MarshalWrite(w, outcome{strings.TrimSpace(printed.String()), err != nil, location})
	}
}

// named finds the server that an action is about.
func (s *Site) named(form url.Values) (server, error) {
	status := s.status()
	if !status.ready {
		return server{}, cmp.Or(status.err, errors.New("the daemon has not answered yet; try again"))
	}
	return status.value.find(form.Get("server"))
}

func (s *Site) lifecycle(command func(context.Context, *ui.Console, *pb.Caller, []string) error) action {
	return func(ctx context.Context, c *ui.Console, form url.Values) (string, error) {
		of, err := s.named(form)
		if err != nil {
			return "", err
		}
		caller, err := of.caller("")
		if err != nil {
			return "", err
		}
		return "", command(ctx, c, caller, []string{of.Label})
	}
}

func exclusion(operation servers.Operation) func(url.Values) servers.Change {
	return func(form url.Values) servers.Change {
		return servers.Change{Key: "excludeTools", Operation: operation, Value: string(edit.Marshal([]string{calls.ExactPattern(form.Get("tool"))}))}
	}
}

func (s *Site) set(change func(url.Values) servers.Change) action {
	return func(ctx context.Context, c *ui.Console, form url.Values) (string, error) {
		of, err := s.named(form)
		if err != nil {
			return "", err
		}
		if of.inOther {
			return "", errors.New("a file that is named with --config is edited by hand: " + ui.Path(of.file))
		}
		return "", servers.Set(ctx, c, of.folders[0], of.Label, of.inProject, []servers.Change{change(form)})
	}
}

// withArguments reads the form of the Try screen, and goes to the run that is made of it.
func (s *Site) withArguments(makeRun func(tools.Request) *run) action {
	return func(_ context.Context, _ *ui.Console, form url.Values) (string, error) {
		of, err := s.named(form)
		if err != nil {
			return "", err
		}
		listed := s.tools(of)
		tool, err := findTool(listed.value, form.Get("tool"))
		if err != nil {
			return "", cmp.Or(listed.err, err)
		}
		request := tools.Request{Server: of.Label, Tool: tool.Name}
		if form.Has("json") {
			request.Arguments, err = tools.ParseArguments([]byte(cmp.Or(strings.TrimSpace(form.Get("json")), "{}")))
		} else {
			request.Arguments, err = readFields(tools.Fields(inputSchema(tool)), form)
		}
		if err != nil {
			return "", err
		}
		if request.Caller, err = of.caller(form.Get("folder")); err != nil {
			return "", err
		}
		return link("try", "server", of.Label, "tool", tool.Name, "q", form.Get("q"), "as", form.Get("as"), "run", makeRun(request).id), nil
	}
}

func (s *Site) replay(ctx context.Context, _ *ui.Console, form url.Values) (string, error) {
	whole, err := loadCall(number(form, "call"))(ctx)
	if err != nil {
		return "", err
	}
	request, err := calls.Replay(whole)
	if err != nil {
		return "", err
	}
	return link("try", "server", request.Server, "tool", request.Tool, "run", s.start(request).id), nil
}

func (s *Site) cancelRun(_ context.Context, _ *ui.Console, form url.Values) (string, error) {
	r := s.runs.find(form.Get("run"))
	if r == nil {
		return "", errNoRun
	}
	r.cancel()
	return "", nil
}

var errNoQuestion = errors.New("the server no longer waits for this answer")

func (s *Site) answer(_ context.Context, _ *ui.Console, form url.Values) (string, error) {
	r := s.runs.find(form.Get("run"))
	if r == nil {
		return "", errNoRun
	}
	waiting := r.state().questions
	at := slices.IndexFunc(waiting, func(q question) bool { return string(q.id) == form.Get("question") })
	if at < 0 {
		return "", errNoQuestion
	}
	q, result := waiting[at], jsonrpc.Object{}.With("action", jsonrpc.String(form.Get("action")))
	if form.Get("action") == "accept" && q.params.Get("url") == "" {
		values, err := readFields(q.fields(), form)
		if err != nil {
			return "", err
		}
		result = result.With("content", values)
	}
	if !r.dropQuestion(q.id) {
		return "", errNoQuestion
	}
	return "", q.answer(result)
}
