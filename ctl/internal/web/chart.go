package web

import (
	"errors"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/go-analyze/charts"
	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/mcpmux/mcpmux/ctl/internal/ui"
)

// A chart is an image that holds no name, and whose colours suit both themes. Its legend is HTML.
var serverColours = [namedServers]string{"#5b8def", "#3fb6a8", "#e0a03c", "#a47be0", "#e07a8f", "#7fb24f", "#d9733f", "#58bfe8", "#c45fb8", "#b5a36a"}

const (
	otherColour, ownColour, savedColour      = "#8fa3bf", "#66707f", "rgba(135,145,160,0.3)"
	okColour, errorColour, cancelledColour   = "#7ba2ee", "#e5604f", "#e0a03c"
	memoryHeight, timelineHeight, chartSteps = 210, 110, 120
)

// chartImage gets its src from the script, which knows its width.
func chartImage(address, description string, height int) g.Node {
	return h.Img(h.Class("chart"), h.Data("chart", address), h.Alt(description), h.Height(strconv.Itoa(height)))
}

func swatch(colour string) g.Node {
	return h.SVG(h.Class("swatch"), h.Aria("hidden", "true"), g.El("rect", h.Width("100%"), h.Height("100%"), g.Attr("fill", colour)))
}

func legendItem(colour, label, value string) g.Node {
	return h.Li(swatch(colour), whole(label), dim(value))
}

func chart(draw func(query url.Values, width int) (*charts.Painter, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		width, _ := strconv.Atoi(r.FormValue("width"))
		painter, err := draw(r.URL.Query(), min(max(width, 240), 3000))
		var image []byte
		if err == nil {
			image, err = painter.Bytes()
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'; sandbox")
		w.Header().Set("Content-Type", "image/svg+xml")
		_, _ = w.Write(image)
	}
}

func newPainter(width, height int) *charts.Painter {
	return charts.NewPainter(charts.PainterOptions{OutputFormat: charts.ChartOutputSVG, Width: width, Height: height})
}

func palette(labels, grid charts.Color, colours ...string) charts.ColorPalette {
	theme := charts.ThemeOption{BackgroundColor: charts.ColorTransparent, TextColor: labels, AxisStrokeColor: grid, AxisSplitLineColor: grid}
	for _, colour := range colours {
		theme.SeriesColors = append(theme.SeriesColors, charts.ParseColor(colour))
	}
	return charts.MakeTheme(theme)
}

var (
	labelColour, gridColour = charts.ParseColor("#808893"), charts.ParseColor("rgba(135,145,160,0.2)")

	labelFont    = charts.NewFontStyleWithSize(8.5)
	chartPadding = charts.NewBox(2, 8, 6, 0)
)

func timeAxis(from time.Time, step time.Duration, steps, width int) charts.CategoryAxisOption {
	layout := time.TimeOnly
	switch span := step * time.Duration(steps); {
	case span > 24*time.Hour:
		layout = "Jan 2 15:04"
	case span > 15*time.Minute:
		layout = "15:04"
	}
	axis := charts.CategoryAxisOption{LabelFontStyle: labelFont, LabelCount: min(max(width/150, 2), 7)}
	for i := range steps {
		axis.Labels = append(axis.Labels, from.Add(step*time.Duration(i)).Format(layout))
	}
	return axis
}

// valueAxis reaches from 0 to just above the highest stack, in round steps.
func valueAxis(series [][]float64, steps int, format func(int64) string) []charts.ValueAxisOption {
	highest := float64(steps)
	for i := range series[0] {
		var stack float64
		for _, values := range series {
			stack += values[i]
		}
		highest = max(highest, stack)
	}
	step := highest / float64(steps)
	magnitude := math.Pow(10, math.Floor(math.Log10(step)))
	if magnitude >= 10 {
		magnitude /= 2
	}
	return []charts.ValueAxisOption{{
		Min: new(0.0), Max: new(math.Ceil(step/magnitude) * magnitude * float64(steps)), LabelCount: steps + 1, LabelFontStyle: labelFont,
		ValueFormatter: func(value float64) string { return format(int64(value)) },
	}}
}

// memoryChart stacks the largest servers, the others and mcpmux itself, in front of the estimate without mcpmux.
func (s *Site) memoryChart(_ url.Values, width int) (*charts.Painter, error) {
	points, now := s.history.all(), time.Now()
	span, named := 2*samplePause, largest(points)
	var p point
	if len(points) > 0 {
		p, span = points[0], min(max(span, now.Sub(points[0].time)), historySpan)
	}
	from, step := now.Add(-span), span/chartSteps
	series, without := make([][]float64, len(named)+2), make([]float64, chartSteps+1)
	for i := range chartSteps + 1 {
		for len(points) > 0 && (i == chartSteps || !points[0].time.After(from.Add(step*time.Duration(i)))) {
			p, points = points[0], points[1:]
		}
		others := p.servers()
		var values []int64
		for _, label := range named {
			values, others = append(values, p.byServer[label]), others-p.byServer[label]
		}
		for n, value := range append(values, others, p.own) {
			series[n] = append(series[n], float64(value))
		}
		without[i] = float64(p.servers() + p.own + p.saved)
	}
	axis := timeAxis(from, step, chartSteps+1, width)
	axis.BoundaryGap = new(false)
	// One chart has one opacity, so the pale estimate is a chart of its own, under the other and with the same axes.
	estimate := charts.LineChartOption{
		Theme: palette(labelColour, gridColour, savedColour), SeriesList: charts.NewSeriesListLine([][]float64{without}), FillOpacity: 45,
		StackSeries: new(true), Padding: chartPadding, Symbol: charts.Symbol{Shape: charts.SymbolNone}, LineStrokeWidth: 1,
		XAxis: axis, YAxis: valueAxis([][]float64{without}, 4, ui.Bytes),
	}
	used := estimate
	// A label that is wholly transparent would take no room.
	used.Theme = palette(labelColour.WithAlpha(1), charts.ColorTransparent, slices.Concat(serverColours[:len(named)], []string{otherColour, ownColour})...)
	used.SeriesList, used.FillOpacity, used.YAxis = charts.NewSeriesListLine(series), 230, slices.Clone(estimate.YAxis)
	painter := newPainter(width, memoryHeight)
	return painter, errors.Join(painter.LineChart(estimate), painter.LineChart(used))
}

// timelineChart counts the latest calls that match, by their time of arrival and their outcome.
func (s *Site) timelineChart(query url.Values, width int) (*charts.Painter, error) {
	calls := s.calls(query).value.GetCalls()
	first, last := time.Now().UnixMilli(), int64(0)
	for _, c := range calls {
		first, last = min(first, c.UnixMs), max(last, c.UnixMs)
	}
	bars := min(width/12, 90)
	stepMs := max(last-first, 0)/int64(bars-1) + 1
	// Whole seconds keep the bars in place, but would show a time as empty whose calls are not among these.
	if len(calls) < chartedCalls {
		stepMs = (stepMs + 999) / 1000 * 1000
	}
	fromMs := (max(first, last)/stepMs - int64(bars-1)) * stepMs
	series := [][]float64{make([]float64, bars), make([]float64, bars), make([]float64, bars)}
	for _, c := range calls {
		series[max(0, slices.Index(outcomes, c.Outcome))][max(0, c.UnixMs-fromMs)/stepMs]++
	}
	painter := newPainter(width, timelineHeight)
	return painter, painter.BarChart(charts.BarChartOption{
		Theme:      palette(labelColour, gridColour, okColour, errorColour, cancelledColour),
		SeriesList: charts.NewSeriesListBar(series), StackSeries: new(true), Padding: chartPadding, BarSize: 0.8,
		CategoryAxis: timeAxis(time.UnixMilli(fromMs), time.Duration(stepMs)*time.Millisecond, bars, width), ValueAxis: valueAxis(series, 2, humanize.Comma),
	})
}
