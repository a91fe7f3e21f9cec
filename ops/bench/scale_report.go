//go:build linux

package main

import (
	"fmt"
	"io"

	"github.com/dustin/go-humanize"
)

var (
	plainCount = unit{}
	byteCount  = unit{" B", 1}
	inSeconds  = unit{" s", 1}
)

// scaleReport prints each row as soon as it is known, because a run is long and may fail near its end.
type scaleReport struct {
	out io.Writer
	// targetsApply is true at the last size. At earlier sizes, the results are shown in parentheses.
	targetsApply bool
}

func (r scaleReport) begin(title string) {
	fmt.Fprintf(r.out, "\n## %s\n\n", title)
	r.line("figure", "shortring", "compared with", "ratio", "target", "result")
	r.line("---", "---", "---", "---", "---", "---")
}

func (r scaleReport) add(figures ...figure) {
	for _, f := range figures {
		theirs, ratio, wanted, result := f.comparisonCells()
		if result != "" && !r.targetsApply {
			result = "(" + result + ")"
		}
		r.line(f.name, f.unit.format(f.ours), theirs, ratio, wanted, result)
	}
}

func (r scaleReport) line(name, ours, theirs, ratio, wanted, result string) {
	fmt.Fprintf(r.out, "| %-68s | %-10s | %-24s | %-6s | %-9s | %-8s |\n", name, ours, theirs, ratio, wanted, result)
}

func comma(count int) string { return humanize.Comma(int64(count)) }
