package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"shortring/internal/api"
	"shortring/internal/link"
)

const (
	// These sizes are in characters. They let a chart and its scale fit a terminal of 80 columns.
	chartWidth  = 62
	chartHeight = 4
	barWidth    = 30
)

// eighths holds the characters that fill 0 to 8 eighths of a cell from the bottom.
var eighths = []rune(" ▁▂▃▄▅▆▇█")

// statsRows returns the rows that show statistics as text: the totals, a chart over time, and then the groups, or
// else bars for each breakdown.
func statsRows(stats api.Stats) [][]string {
	headline := fmt.Sprintf("clicks %s, visitors %s, bots %s",
		humanize.Comma(stats.Clicks), humanize.Comma(stats.Visitors), humanize.Comma(stats.Bots))
	if stats.TotalClicks != nil && *stats.TotalClicks != stats.Clicks {
		headline += fmt.Sprintf(" (clicks of all time %s)", humanize.Comma(*stats.TotalClicks))
	}
	rows := [][]string{row(headline)}
	if stats.Previous != nil {
		rows = append(rows, row(comparison(stats)))
	}
	rows = append(rows, row())
	for _, line := range chart(stats) {
		rows = append(rows, row(line))
	}
	if stats.GroupBy != "" {
		return slices.Concat(rows, [][]string{row()}, groupRows(stats))
	}
	stats.TopLinks = slices.Clone(stats.TopLinks)
	for i, top := range stats.TopLinks {
		stats.TopLinks[i].ShortURL = link.DisplayURL(top.ShortURL)
	}
	for _, breakdown := range stats.Breakdowns() {
		if len(breakdown.Shares) > 0 {
			rows = append(rows, row(), row(breakdown.Name))
			rows = append(rows, bars(breakdown.Shares)...)
		}
	}
	return rows
}

// chart returns the lines of a column chart of clicks over time. If the series has more periods than the chart has room
// for, each column shows the sum of several periods.
func chart(stats api.Stats) []string {
	if len(stats.Series) == 0 {
		return nil
	}
	first := stats.PeriodName(stats.Series[0])
	last := stats.PeriodName(stats.Series[len(stats.Series)-1])
	if stats.Clicks == 0 {
		return []string{fmt.Sprintf("no clicks from %s to %s (%s)", first, last, stats.TimeZone)}
	}
	periodsPerColumn := divideUp(len(stats.Series), chartWidth)
	unit := stats.Interval
	if periodsPerColumn > 1 {
		unit = fmt.Sprintf("%d %ss", periodsPerColumn, unit)
	}
	var columns []int64
	for periods := range slices.Chunk(stats.Series, periodsPerColumn) {
		columns = append(columns, 0)
		for _, period := range periods {
			columns[len(columns)-1] += period.Clicks
		}
	}
	most := max(1, slices.Max(columns))
	columnWidth := min(5, chartWidth/len(columns))
	width := columnWidth * len(columns)
	scale := humanize.Comma(most)
	margin := strings.Repeat(" ", len(scale))

	lines := []string{fmt.Sprintf("clicks by %s (%s)", unit, stats.TimeZone)}
	label := scale + " ┤" // Only the top line shows the scale.
	for level := int64(chartHeight - 1); level >= 0; level-- {
		cells := make([]string, len(columns))
		for i, clicks := range columns {
			height := divideUp(clicks*chartHeight*8, most) - level*8
			cells[i] = strings.Repeat(string(eighths[min(8, max(0, height))]), columnWidth)
		}
		lines = append(lines, strings.TrimRight(label+strings.Join(cells, ""), " "))
		label = margin + " │"
	}
	if len(stats.Series) > 1 {
		first += strings.Repeat(" ", max(2, width-len(first)-len(last))) + last
	}
	return append(lines, margin[1:]+"0 └"+strings.Repeat("─", width), margin+"  "+first)
}

// bars returns a row for each share, with its name, its clicks, and a bar whose length is relative to the largest
// share.
func bars(shares []api.Share) (rows [][]string) {
	most := int64(1)
	for _, share := range shares {
		most = max(most, share.Clicks)
	}
	digits := len(strconv.FormatInt(most, 10))
	for _, share := range shares {
		bar := strings.Repeat("█", int(divideUp(share.Clicks*barWidth, most)))
		cell := strings.TrimRight(fmt.Sprintf("%*d %s", digits, share.Clicks, bar), " ")
		rows = append(rows, row("  "+share.Name, cell))
	}
	return rows
}

// divideUp returns a divided by b, rounded up. Charts round up so that even a single click is visible.
func divideUp[T int | int64](a, b T) T {
	return (a + b - 1) / b
}
