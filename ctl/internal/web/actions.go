package web

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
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

// press is one press of a button. Its JSON is what the script then does: show a message, go to an address, and fill the form there.
type press struct {
	form url.Values
	page string
	// of is the server that the form names, in an action that is onServer.
	of      server
	console *ui.Console

	Message  string `json:"message"`
	Failed   bool   `json:"failed"`
	Location string `json:"location"`
	Values   string `json:"values"`
}

// An action prints what its command would.
type action func(context.Context, *press) error

func (s *Site) actions() map[string]action {
	return map[string]action{
		"start-daemon": func(ctx context.Context, p *press) error { return lifecycle.StartDaemon(ctx, p.console) },
		"start":        s.onServer(s.lifecycle(lifecycle.Start)),
		"stop":         s.onServer(s.lifecycle(lifecycle.Stop)),
		"restart":      s.onServer(s.lifecycle(lifecycle.Restart)),
		"mode":         s.onServer(assign("mode")),
		"record":       s.onServer(assign("recordCalls")),
		"hide":         s.onServer(exclude(servers.Add, "Hid")),
		"show":         s.onServer(exclude(servers.Drop, "Showed")),
		"call":         s.onServer(s.call),
		"edit":         s.onServer(s.switchTab),
		"replay":       s.replay,
		"cancel":       s.runs.cancel,
		"answer":       s.runs.answer,
	}
}

func (s *Site) action(act action) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var printed strings.Builder
		r.Body = http.MaxBytesReader(w, r.Body, jsonrpc.MaxMessageBytes)
		err := r.ParseForm()
		p := &press{form: r.Form, page: r.Header.Get(pageHeader), console: ui.NewConsole(strings.NewReader(""), &printed, &printed)}
		if err == nil {
			err = act(r.Context(), p)
		}
		if err != nil && !errors.Is(err, cli.ErrReported) {
			printed.WriteString(ui.Escape(err.Error()))
		}
		s.cache.expire()
		p.Message, p.Failed = strings.TrimSpace(p.Message+printed.String()), err != nil
		w.Header().Set("Content-Type", "application/json")
		_ = json.MarshalWrite(w, p)
	}
}

func (s *Site) onServer(act action) action {
	return func(ctx context.Context, p *press) (err error) {
		status := s.status()
		if !status.ready {
			return cmp.Or(status.err, errors.New("the daemon has not answered yet; try again"))
		}
		if p.of, err = status.value.find(p.form.Get("server")); err != nil {
			return err
		}
		return act(ctx, p)
	}
}

func (s *Site) lifecycle(command func(context.Context, *ui.Console, *pb.Caller, []string) error) action {
	return func(ctx context.Context, p *press) error {
		return command(ctx, p.console, s.caller(p.of, ""), []string{p.of.Label})
	}
}

// assign sets a key to the field of its name, or unsets it if that is empty.
func assign(key string) action {
	return func(ctx context.Context, p *press) error {
		if p.form.Get(key) == "" {
			return p.set(ctx, servers.Change{Key: key, Operation: servers.Unset})
		}
		return p.set(ctx, servers.Change{Key: key, Operation: servers.Assign, Value: p.form.Get(key)})
	}
}

func exclude(operation servers.Operation, done string) action {
	return func(ctx context.Context, p *press) error {
		p.console.Out = ui.NewPrinter(io.Discard)
		err := p.set(ctx, servers.Change{Key: "excludeTools", Operation: operation, Value: string(edit.Marshal([]string{calls.ExactPattern(p.form.Get("tool"))}))})
		if err == nil {
			p.Message = done + " " + ui.Escape(p.form.Get("tool")) + ".\n"
		}
		return err
	}
}

func (p *press) set(ctx context.Context, change servers.Change) error {
	if p.of.inOther {
		return errors.New("a file that is named with --config is edited by hand: " + ui.Path(p.of.file))
	}
	return servers.Set(ctx, p.console, p.of.folders[0], p.of.Label, p.of.inProject, []servers.Change{change})
}

// arguments reads the form of the Try screen.
func (s *Site) arguments(p *press) (arguments jsonrpc.Raw, fields []tools.Field, err error) {
	listed := s.tools(p.of)
	tool, err := findTool(listed.value, p.form.Get("tool"))
	if err != nil {
		return "", nil, cmp.Or(listed.err, err)
	}
	if fields = tools.Fields(inputSchema(tool)); p.form.Has("json") {
		arguments, err = tools.ParseArguments([]byte(cmp.Or(strings.TrimSpace(p.form.Get("json")), "{}")))
	} else {
		arguments, err = readFields(fields, p.form)
	}
	return arguments, fields, err
}

// tryAddress keeps the Try screen as it is, but for its run.
func (p *press) tryAddress(run string) string {
	return link("try", "server", p.form.Get("server"), "tool", p.form.Get("tool"), "q", p.form.Get("q"), "as", p.form.Get("as"), "run", run)
}

func (s *Site) call(_ context.Context, p *press) error {
	arguments, _, err := s.arguments(p)
	if err != nil {
		return err
	}
	r, err := s.start(p, tools.Request{Caller: s.caller(p.of, p.form.Get("folder")), Server: p.of.Label, Wrapped: p.of.wrapped, Tool: p.form.Get("tool"), Arguments: arguments})
	if err == nil {
		p.Location = p.tryAddress(r.id)
	}
	return err
}

// switchTab carries the arguments from the form to JSON, or back.
func (s *Site) switchTab(_ context.Context, p *press) error {
	arguments, fields, err := s.arguments(p)
	if err != nil {
		return err
	}
	values := url.Values{"json": {indent(arguments)}, "folder": p.form["folder"]}
	if p.form.Get("as") != "json" && !writeFields(fields, arguments.Object(), values) {
		return errors.New("the form has no way to hold these arguments, so they stay as JSON")
	}
	p.Location, p.Values = p.tryAddress(p.form.Get("run")), values.Encode()
	return nil
}

func (s *Site) replay(ctx context.Context, p *press) error {
	whole, err := loadCall(number(p.form, "call"))(ctx)
	if err != nil {
		return err
	}
	request, err := calls.Replay(whole)
	if err != nil {
		return err
	}
	r, err := s.start(p, request)
	if err == nil {
		p.Location, p.Values = r.address()+"&as=json", url.Values{"json": {indent(request.Arguments)}, "folder": {whole.Call.Project}}.Encode()
	}
	return err
}
