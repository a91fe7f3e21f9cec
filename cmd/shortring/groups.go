package main

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/dustin/go-humanize"

	"shortring/internal/api"
	"shortring/internal/link"
)

// comparison returns the line that gives the totals of the previous range, and how they have changed since.
func comparison(stats api.Stats) string {
	previous := stats.Previous
	return fmt.Sprintf("previously clicks %s (%s since), visitors %s (%s since), bots %s",
		humanize.Comma(previous.Clicks), change(previous.Clicks, stats.Clicks),
		humanize.Comma(previous.Visitors), change(previous.Visitors, stats.Visitors), humanize.Comma(previous.Bots))
}

// change says by how much a count has risen or fallen: in percent, or as a number if it began at 0.
func change(before, now int64) string {
	if before == 0 {
		return fmt.Sprintf("%+d", now)
	}
	return fmt.Sprintf("%+.0f%%", 100*float64(now-before)/float64(before))
}

// groupRows returns the table of a report's groups.
func groupRows(stats api.Stats) [][]string {
	if len(stats.Groups) == 0 {
		return [][]string{row("no " + stats.GroupBy + " has clicks")}
	}
	header := row(strings.ToUpper(stats.GroupBy), "CLICKS", "VISITORS")
	if stats.Previous != nil {
		header = append(header, "PREVIOUS CLICKS", "CHANGE")
	}
	rows := [][]string{header}
	for _, group := range stats.Groups {
		group.ShortURL = link.DisplayURL(group.ShortURL)
		cells := row(printable(group.Label()), strconv.FormatInt(group.Clicks, 10), strconv.FormatInt(group.Visitors, 10))
		if group.PreviousClicks != nil {
			cells = append(cells, strconv.FormatInt(*group.PreviousClicks, 10), change(*group.PreviousClicks, group.Clicks))
		}
		rows = append(rows, cells)
	}
	return rows
}

// printable replaces the control characters in a text from the server, because a terminal would obey them.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}
