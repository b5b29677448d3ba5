package ui

import (
	"slices"
	"strings"

	"github.com/mattn/go-runewidth"
)

const (
	columnGap = 2
	// A column is not cut to less than this, which would leave nothing to read.
	narrowestColumn = 10
)

// Table is rows under headings. A heading that ends in ">" aligns its column to the right.
type Table struct {
	// CutLastFirst spares the other columns for as long as the last has room to give.
	CutLastFirst bool

	rows  [][]Text
	right []bool
}

// NewTable starts a table.
func NewTable(headings ...string) *Table {
	t := &Table{rows: make([][]Text, 1)}
	for _, heading := range headings {
		heading, right := strings.CutSuffix(heading, ">")
		t.rows[0], t.right = append(t.rows[0], Dim(heading)), append(t.right, right)
	}
	return t
}

// Row adds a row, with at most a cell for each heading.
func (t *Table) Row(cells ...Text) { t.rows = append(t.rows, cells) }

// Table prints t. On a terminal the widest columns are cut until it fits.
func (p *Printer) Table(t *Table) {
	printRow := p.Stream(t)
	for _, row := range t.rows[1:] {
		printRow(row...)
	}
}

// Fits reports whether t can be printed with nothing cut.
func (p *Printer) Fits(t *Table) bool {
	total := -columnGap
	for _, width := range t.widths(0) {
		total += width + columnGap
	}
	return p.width == 0 || total <= p.width
}

// Stream prints the headings of t, and returns what prints a row under them. The rows of t
// only size the columns. A later cell that is wider than they are pushes its neighbours aside.
func (p *Printer) Stream(t *Table) (printRow func(cells ...Text)) {
	widths, whole := t.widths(p.width), t.widths(0)
	printRow = func(cells ...Text) {
		var line strings.Builder
		for i, cell := range cells {
			if widths[i] < whole[i] {
				cell.text = cell.cut(widths[i])
			}
			padding := strings.Repeat(" ", max(0, widths[i]-runewidth.StringWidth(cell.text)))
			if t.right[i] {
				line.WriteString(padding + p.paint(cell))
			} else {
				line.WriteString(p.paint(cell) + padding)
			}
			line.WriteString(strings.Repeat(" ", columnGap))
		}
		p.write(strings.TrimRight(line.String(), " ") + "\n")
	}
	printRow(t.rows[0]...)
	return printRow
}

func (t Text) cut(width int) string {
	if excess := runewidth.StringWidth(t.text) - width; excess > 0 && t.keepEnd {
		return runewidth.TruncateLeft(t.text, excess+1, "…")
	}
	return runewidth.Truncate(t.text, width, "…")
}

func (t *Table) widths(limit int) []int {
	widths := make([]int, len(t.right))
	for _, row := range t.rows {
		for i, cell := range row {
			widths[i] = max(widths[i], runewidth.StringWidth(cell.text))
		}
	}
	if limit == 0 {
		return widths
	}
	total := columnGap * (len(widths) - 1)
	for i := range widths {
		widths[i] = min(widths[i], limit)
		total += widths[i]
	}
	for last := len(widths) - 1; t.CutLastFirst && total > limit && widths[last] > narrowestColumn; total-- {
		widths[last]--
	}
	for ; total > limit && slices.Max(widths) > narrowestColumn; total-- {
		widths[slices.Index(widths, slices.Max(widths))]--
	}
	return widths
}
