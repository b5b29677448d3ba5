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
	// noColumn is the width of one that is left out, which takes back its gap.
	noColumn = -columnGap
)

// Table is rows under headings. A heading that ends in ">" aligns its column to the right.
type Table struct {
	// CutLastFirst spares the other columns for as long as the last has room to give.
	CutLastFirst bool
	// Optional names the columns that are left out, in this order, before any is cut.
	Optional []string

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
func (p *Printer) Fits(t *Table) bool { return p.fits(t.widths(p.LeftOut(t), 0)) }

func (p *Printer) fits(widths []int) bool { return p.width == 0 || totalWidth(widths) <= p.width }

// LeftOut names the optional columns of t for which there is no room.
func (p *Printer) LeftOut(t *Table) []string {
	n := 0
	for n < len(t.Optional) && !p.fits(t.widths(t.Optional[:n], 0)) {
		n++
	}
	return t.Optional[:n]
}

// Stream prints the headings of t, and returns what prints a row under them. The rows of t
// only size the columns. A later cell that is wider than they are pushes its neighbours aside.
func (p *Printer) Stream(t *Table) (printRow func(cells ...Text)) {
	leftOut := p.LeftOut(t)
	widths, whole := t.widths(leftOut, p.width), t.widths(leftOut, 0)
	printRow = func(cells ...Text) {
		var line strings.Builder
		for i, cell := range cells {
			if widths[i] == noColumn {
				continue
			}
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

func totalWidth(widths []int) int {
	total := -columnGap
	for _, width := range widths {
		total += width + columnGap
	}
	return total
}

func (t *Table) widths(leftOut []string, limit int) []int {
	widths := make([]int, len(t.right))
	for i, heading := range t.rows[0] {
		if slices.Contains(leftOut, heading.text) {
			widths[i] = noColumn
			continue
		}
		for _, row := range t.rows {
			if i < len(row) {
				widths[i] = max(widths[i], runewidth.StringWidth(row[i].text))
			}
		}
	}
	if limit == 0 {
		return widths
	}
	for i := range widths {
		widths[i] = min(widths[i], limit)
	}
	total := totalWidth(widths)
	for last := len(widths) - 1; t.CutLastFirst && total > limit && widths[last] > narrowestColumn; total-- {
		widths[last]--
	}
	for ; total > limit && slices.Max(widths) > narrowestColumn; total-- {
		widths[slices.Index(widths, slices.Max(widths))]--
	}
	return widths
}
