package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"shortring/internal/api"
)

const (
	// A chart and its scale fit in 80 columns.
	chartWidth  = 62
	chartHeight = 4
	barWidth    = 30
)

var eighths = []rune(" ▁▂▃▄▅▆▇█")

func statsRows(stats api.Stats) [][]string {
	headline := fmt.Sprintf("clicks %s, visitors %s, bots %s", humanize.Comma(stats.Clicks), humanize.Comma(stats.Visitors), humanize.Comma(stats.Bots))
	if stats.TotalClicks != nil && *stats.TotalClicks != stats.Clicks {
		headline += fmt.Sprintf(" (clicks of all time %s)", humanize.Comma(*stats.TotalClicks))
	}
	rows := [][]string{row(headline), row()}
	for _, line := range chart(stats) {
		rows = append(rows, row(line))
	}
	for _, breakdown := range stats.Breakdowns() {
		if len(breakdown.Shares) > 0 {
			rows = append(append(rows, row(), row(breakdown.Name)), bars(breakdown.Shares)...)
		}
	}
	return rows
}

// chart draws the series as columns. Where periods are too many, a column adds up several.
func chart(stats api.Stats) []string {
	if len(stats.Series) == 0 {
		return nil
	}
	first, last := stats.PeriodName(stats.Series[0]), stats.PeriodName(stats.Series[len(stats.Series)-1])
	if stats.Clicks == 0 {
		return []string{fmt.Sprintf("no clicks from %s to %s (%s)", first, last, stats.TimeZone)}
	}
	periodsEach, unit := divideUp(len(stats.Series), chartWidth), stats.Interval
	if periodsEach > 1 {
		unit = fmt.Sprintf("%d %ss", periodsEach, unit)
	}
	var columns []int64
	for periods := range slices.Chunk(stats.Series, periodsEach) {
		columns = append(columns, 0)
		for _, period := range periods {
			columns[len(columns)-1] += period.Clicks
		}
	}
	most, columnWidth := max(1, slices.Max(columns)), min(5, chartWidth/len(columns))
	scale, width := humanize.Comma(most), columnWidth*len(columns)
	margin := strings.Repeat(" ", len(scale))

	lines := []string{fmt.Sprintf("clicks by %s (%s)", unit, stats.TimeZone)}
	for level, label := int64(chartHeight-1), scale+" ┤"; level >= 0; level, label = level-1, margin+" │" {
		cells := make([]string, len(columns))
		for i, clicks := range columns {
			height := divideUp(clicks*chartHeight*8, most) - level*8
			cells[i] = strings.Repeat(string(eighths[min(8, max(0, height))]), columnWidth)
		}
		lines = append(lines, strings.TrimRight(label+strings.Join(cells, ""), " "))
	}
	if len(stats.Series) > 1 {
		first += strings.Repeat(" ", max(2, width-len(first)-len(last))) + last
	}
	return append(lines, margin[1:]+"0 └"+strings.Repeat("─", width), margin+"  "+first)
}

func bars(shares []api.Share) (rows [][]string) {
	most := int64(1)
	for _, share := range shares {
		most = max(most, share.Clicks)
	}
	digits := len(strconv.FormatInt(most, 10))
	for _, share := range shares {
		bar := strings.Repeat("█", int(divideUp(share.Clicks*barWidth, most)))
		rows = append(rows, row("  "+share.Name, strings.TrimRight(fmt.Sprintf("%*d %s", digits, share.Clicks, bar), " ")))
	}
	return rows
}

// divideUp rounds up, so that any click shows.
func divideUp[T int | int64](a, b T) T {
	return (a + b - 1) / b
}
