package calls

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/mcpmux/mcpmux/ctl/internal/control"
	"github.com/mcpmux/mcpmux/ctl/internal/show"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
	pb "github.com/mcpmux/mcpmux/proto/mcpmux/v1"
)

// column is one of the listing's. Where the terminal is too narrow, the columns with the highest rank are left out first.
type column struct {
	heading string
	rank    int
	cell    func(*pb.Call) ui.Text
}

var columns = []column{
	{"ID>", 0, func(c *pb.Call) ui.Text { return ui.Plainf("%d", c.Id) }},
	{"TIME", 0, func(c *pb.Call) ui.Text { return ui.Plain(time.UnixMilli(c.UnixMs).Format(time.TimeOnly)) }},
	{"CLIENT", 1, func(c *pb.Call) ui.Text { return show.OrDash(c.Client) }},
	{"PROJECT", 2, func(c *pb.Call) ui.Text { return ui.Plain(filepath.Base(c.Project)) }},
	{"SERVER", 0, func(c *pb.Call) ui.Text { return show.OrDash(c.Server) }},
	{"TOOL", 0, func(c *pb.Call) ui.Text { return ui.Plain(cmp.Or(c.Tool, c.Method)) }},
	{"QUEUED>", 3, func(c *pb.Call) ui.Text { return latency(c.QueuedUs) }},
	{"RAN>", 0, func(c *pb.Call) ui.Text { return latency(c.RunningUs) }},
	{"IN>", 5, func(c *pb.Call) ui.Text { return ui.Plain(ui.Bytes(c.RequestBytes)) }},
	{"OUT>", 4, func(c *pb.Call) ui.Text { return ui.Plain(ui.Bytes(c.ResponseBytes)) }},
	{"OUTCOME", 0, outcome},
}

func latency(microseconds int64) ui.Text {
	return ui.Plain(ui.Latency(time.Duration(microseconds) * time.Microsecond))
}

func outcome(c *pb.Call) ui.Text {
	switch c.Outcome {
	case outcomeError:
		return ui.Red(c.Outcome)
	case "ok":
		return ui.Green(c.Outcome)
	}
	return ui.Yellow(c.Outcome)
}

func cells(shown []column, c *pb.Call) []ui.Text {
	row := make([]ui.Text, len(shown))
	for i, column := range shown {
		row[i] = column.cell(c)
	}
	return row
}

// layOut chooses the columns, and sizes them for the calls.
func layOut(out *ui.Printer, calls []*pb.Call) (shown []column, table *ui.Table) {
	for rank := 5; ; rank-- {
		shown = slices.DeleteFunc(slices.Clone(columns), func(c column) bool { return c.rank > rank })
		var headings []string
		for _, c := range shown {
			headings = append(headings, c.heading)
		}
		table = ui.NewTable(headings...)
		for _, c := range calls {
			table.Row(cells(shown, c)...)
		}
		if rank == 0 || out.Fits(table) {
			return shown, table
		}
	}
}

// newLister returns what prints a call. The known calls size the columns for those still to come too.
func newLister(out *ui.Printer, asJSON bool, known []*pb.Call) func(*pb.Call) error {
	if asJSON {
		return func(c *pb.Call) error { return out.JSONLine(describe(c)) }
	}
	var shown []column
	var printRow func(...ui.Text)
	day := time.Now().Format(time.DateOnly)
	return func(c *pb.Call) error {
		if printRow == nil {
			var table *ui.Table
			shown, table = layOut(out, append(known, c))
			printRow = out.Stream(table)
		}
		if date := time.UnixMilli(c.UnixMs).Format(time.DateOnly); date != day {
			day = date
			out.Printf("%s\n", ui.Bold(date))
		}
		printRow(cells(shown, c)...)
		if c.Error != "" {
			out.Hanging(ui.Plain("    "), ui.Red(strings.Join(strings.Fields(c.Error), " ")))
		}
		return nil
	}
}

func printCall(out *ui.Printer, whole *pb.GetCallResponse) error {
	c := whole.Call
	out.Printf("%s  %s\n", ui.Bold(fmt.Sprint("Call ", c.Id)), outcome(c))
	show.Field(out, "Time", time.UnixMilli(c.UnixMs).Format("2006-01-02 15:04:05.000"))
	show.Field(out, "Client", strings.TrimSpace(c.Client+" (session "+c.SessionId+")"))
	show.Field(out, "Project", ui.Path(c.Project))
	show.Field(out, "Server", c.Server)
	if c.Tool == "" {
		show.Field(out, "Method", c.Method)
	}
	show.Field(out, "Tool", c.Tool)
	show.Field(out, "Queued", latency(c.QueuedUs).String())
	show.Field(out, "Ran", latency(c.RunningUs).String())
	show.Field(out, "Sizes", ui.Bytes(c.RequestBytes)+" in, "+ui.Bytes(c.ResponseBytes)+" out")
	if c.Error != "" {
		out.Hanging(ui.Dim(fmt.Sprintf("%12s  ", "Error")), ui.Lines(c.Error))
	}
	if !c.Recorded {
		if c.Server != "" {
			out.Printf("\nTo keep the arguments and results of later calls, run\n  %s\n", recordCommand(c))
		}
		return nil
	}
	for _, part := range []struct {
		name string
		json []byte
	}{{"Arguments", whole.Arguments}, {"Result", whole.Result}} {
		out.Printf("\n%s\n", ui.Bold(part.name))
		if len(part.json) == 0 {
			out.Printf("%s\n", ui.Dim("Not kept: absent, too large or too old."))
		} else if err := out.JSON(jsonrpc.Own(part.json)); err != nil {
			return err
		}
	}
	return nil
}

// recordCommand goes by the project file here, which is the one that set would edit.
func recordCommand(c *pb.Call) string {
	verb := "set"
	if dir, err := os.Getwd(); err == nil && !c.Wrapped {
		if file, err := config.Load(config.FindProject(dir).File); err == nil && file.Server(c.Server) != nil {
			verb = control.InScope(verb, file.Path)
		}
	}
	return ui.Command(verb, c.Server, "recordCalls=true")
}
