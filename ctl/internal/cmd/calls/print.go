package calls

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/mcpmux/mcpmux/ctl/internal/control"
	"github.com/mcpmux/mcpmux/ctl/internal/show"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
	pb "github.com/mcpmux/mcpmux/proto/mcpmux/v1"
)

func cells(c *pb.Call) []ui.Text {
	return []ui.Text{
		ui.Plainf("%d", c.Id), ui.Plain(time.UnixMilli(c.UnixMs).Format(time.TimeOnly)), show.OrDash(c.Client), show.OrDash(c.SessionId), ui.Plain(filepath.Base(c.Project)),
		show.OrDash(c.Server), ui.Plain(cmp.Or(c.Tool, c.Method)), latency(c.QueuedUs), latency(c.RunningUs),
		ui.Plain(ui.Bytes(c.RequestBytes)), ui.Plain(ui.Bytes(c.ResponseBytes)), outcome(c),
	}
}

func callTable(calls []*pb.Call) *ui.Table {
	table := ui.NewTable("ID>", "TIME", "CLIENT", "SESSION>", "PROJECT", "SERVER", "TOOL", "QUEUED>", "RAN>", "IN>", "OUT>", "OUTCOME")
	table.Optional = []string{"IN", "OUT", "QUEUED", "SESSION", "PROJECT", "CLIENT"}
	for _, c := range calls {
		table.Row(cells(c)...)
	}
	return table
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

// newLister returns what prints a call. The known calls size the columns for those still to come too.
func newLister(out *ui.Printer, asJSON bool, known []*pb.Call) func(*pb.Call) error {
	if asJSON {
		return func(c *pb.Call) error { return out.JSONLine(describe(c)) }
	}
	var printRow func(...ui.Text)
	day := time.Now().Format(time.DateOnly)
	return func(c *pb.Call) error {
		if printRow == nil {
			printRow = out.Stream(callTable(append(known, c)))
		}
		if date := time.UnixMilli(c.UnixMs).Format(time.DateOnly); date != day {
			day = date
			out.Printf("%s\n", ui.Bold(date))
		}
		printRow(cells(c)...)
		if c.Error != "" {
			out.Hanging(ui.Plain("    "), ui.Red(errorSummary(out, c)))
		}
		if at := strings.LastIndex(c.Error, adviceMark); at >= 0 {
			out.Printf("    %s\n", c.Error[at+1:])
		}
		return nil
	}
}

// adviceMark opens what the daemon has added to an error.
const adviceMark = "\nmcpmux: "

// errorSummary takes about two lines of a terminal, so that a stack trace does not bury the list.
func errorSummary(out *ui.Printer, c *pb.Call) string {
	const longest = 140
	failure, _, _ := strings.Cut(c.Error, adviceMark)
	words := strings.Fields(failure)
	for n, length := 0, 0; n < len(words) && out.IsBounded(); n++ {
		if length += len(words[n]) + 1; length > longest && n > 0 {
			return strings.Join(words[:n], " ") + " …"
		}
	}
	return strings.Join(words, " ")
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
