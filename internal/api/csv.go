package api

import (
	"cmp"
	"io"
	"strconv"
	"strings"
	"time"
)

// TextCell returns text for a cell, with a quote before it if a spreadsheet would otherwise run it as a formula.
func TextCell(text string) string {
	if text != "" && strings.ContainsAny(text[:1], "=+-@\t\r'") {
		return "'" + text
	}
	return text
}

// QuoteCell puts a CSV cell in quotes if it needs them. Unlike encoding/csv, it also quotes a cell that contains a
// semicolon or a tab, because a spreadsheet may split the cell there and run the rest as a formula.
func QuoteCell(text string) string {
	if !strings.ContainsAny(text, ",;\t\"\r\n") && !strings.HasPrefix(text, " ") {
		return text
	}
	return `"` + strings.ReplaceAll(text, `"`, `""`) + `"`
}

// WriteRow writes a row of CSV, escaped so that a spreadsheet runs no cell as a formula.
func WriteRow(to io.Writer, cells []string) error {
	escaped := make([]string, len(cells))
	for i, cell := range cells {
		escaped[i] = QuoteCell(TextCell(cell))
	}
	_, err := io.WriteString(to, strings.Join(escaped, ",")+"\n")
	return err
}

// WriteRows calls WriteRow for each row.
func WriteRows(to io.Writer, rows [][]string) error {
	for _, row := range rows {
		if err := WriteRow(to, row); err != nil {
			return err
		}
	}
	return nil
}

func numberCell(number int64) string {
	return strconv.FormatInt(number, 10)
}

// optionalCell is numberCell for a number that may be left out.
func optionalCell(number *int64) string {
	if number == nil {
		return ""
	}
	return numberCell(*number)
}

// WriteCSV writes the page's tags as a table.
func (p TagPage) WriteCSV(to io.Writer) error {
	rows := [][]string{{"name", "links", "clicks"}}
	for _, tag := range p.Items {
		rows = append(rows, []string{tag.Name, numberCell(tag.Links), numberCell(tag.Clicks)})
	}
	return WriteRows(to, rows)
}

// statsCells holds what a row of the stats' table says about one range of time.
type statsCells struct {
	name, clicks, bots, visitors string
}

// statsRow is a row of the stats' table. Its kind says what it counts.
type statsRow struct {
	kind              string
	current, previous statsCells
}

// WriteCSV writes the stats as one table, whose first column says what a row is. Stats that have a previous range get
// four more columns for it.
func (s Stats) WriteCSV(to io.Writer) error {
	header := statsRow{
		kind:     "kind",
		current:  statsCells{"name", "clicks", "bots", "visitors"},
		previous: statsCells{"previous_name", "previous_clicks", "previous_bots", "previous_visitors"},
	}
	var table [][]string
	for _, row := range append([]statsRow{header}, s.rows()...) {
		cells := []string{row.kind, row.current.name, row.current.clicks, row.current.bots, row.current.visitors}
		if s.Previous != nil {
			cells = append(cells, row.previous.name, row.previous.clicks, row.previous.bots, row.previous.visitors)
		}
		table = append(table, cells)
	}
	return WriteRows(to, table)
}

func (s Stats) rows() []statsRow {
	previous := cmp.Or(s.Previous, &PreviousStats{})
	rows := []statsRow{{
		kind:    "total",
		current: statsCells{rangeName(s.From, s.To), numberCell(s.Clicks), numberCell(s.Bots), numberCell(s.Visitors)},
		previous: statsCells{
			rangeName(previous.From, previous.To), numberCell(previous.Clicks), numberCell(previous.Bots), numberCell(previous.Visitors),
		},
	}}
	for i := range max(len(s.Series), len(previous.Series)) {
		rows = append(rows, statsRow{kind: s.Interval, current: s.periodCells(s.Series, i), previous: s.periodCells(previous.Series, i)})
	}
	for _, group := range s.Groups {
		rows = append(rows, statsRow{
			kind:     "group",
			current:  statsCells{name: group.Label(), clicks: numberCell(group.Clicks), visitors: numberCell(group.Visitors)},
			previous: statsCells{clicks: optionalCell(group.PreviousClicks), visitors: optionalCell(group.PreviousVisitors)},
		})
	}
	for _, breakdown := range s.Breakdowns() {
		for _, share := range breakdown.Shares {
			rows = append(rows, statsRow{kind: breakdown.Name, current: statsCells{name: share.Name, clicks: numberCell(share.Clicks)}})
		}
	}
	for _, note := range s.Notes {
		rows = append(rows, statsRow{kind: "note", current: statsCells{name: note}})
	}
	return rows
}

// periodCells returns the cells of the period with this index, which are empty if the series is shorter.
func (s Stats) periodCells(series []Period, index int) statsCells {
	if index >= len(series) {
		return statsCells{}
	}
	period := series[index]
	return statsCells{name: s.PeriodName(period), clicks: numberCell(period.Clicks), bots: numberCell(period.Bots)}
}

func rangeName(from, to time.Time) string {
	return from.Format(time.RFC3339) + "/" + to.Format(time.RFC3339)
}
