//go:build linux

package main

import (
	"fmt"
	"io"
	"math"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
)

type unit struct {
	suffix   string
	decimals int
}

var (
	perSecond    = unit{}
	milliseconds = unit{" ms", 1}
	microseconds = unit{" µs", 1}
	percent      = unit{"%", 1}
	mebibytes    = unit{" MiB", 0}
)

func (u unit) format(value float64) string {
	if u.decimals == 0 {
		return humanize.Comma(int64(math.Round(value))) + u.suffix
	}
	return fmt.Sprintf("%.*f%s", u.decimals, value, u.suffix)
}

// figure is one row of the report. ours is shortring's value, and theirs is the value that it is compared with, which
// peer names. The comparison and the target are optional.
type figure struct {
	name         string
	unit         unit
	ours, theirs float64
	peer         string
	target       target
}

func compare(name string, u unit, of func(sample) float64, ours, peer *contender, t target) figure {
	return figure{name: name, unit: u, ours: ours.median(of), theirs: peer.median(of), peer: peer.name, target: t}
}

// target describes the value that a figure should reach, and reports whether the figure reaches it. wanted is empty if
// the target is a ratio, and the figure has no peer.
type target func(figure) (wanted string, met bool)

func ratioAtLeast(ratio float64) target {
	return func(f figure) (string, bool) { return f.wantedRatio("≥", ratio), f.ours >= ratio*f.theirs }
}

func ratioAtMost(ratio float64) target {
	return func(f figure) (string, bool) { return f.wantedRatio("≤", ratio), f.ours <= ratio*f.theirs }
}

func (f figure) wantedRatio(sign string, ratio float64) string {
	if f.peer == "" {
		return ""
	}
	return fmt.Sprintf("%s %.3g×", sign, ratio)
}

func equal(f figure) (wanted string, met bool) { return "equal", f.ours == f.theirs }

func atLeast(limit float64) target {
	return func(f figure) (string, bool) { return fmt.Sprintf("≥ %g%s", limit, f.unit.suffix), f.ours >= limit }
}

func atMost(limit float64) target {
	return func(f figure) (string, bool) { return fmt.Sprintf("≤ %g%s", limit, f.unit.suffix), f.ours <= limit }
}

func under(limit float64) target {
	return func(f figure) (string, bool) { return fmt.Sprintf("< %g%s", limit, f.unit.suffix), f.ours < limit }
}

// comparisonCells returns the cells of a report's row that come after the figure's own value. A cell that does not
// apply is empty.
func (f figure) comparisonCells() (theirs, ratio, wanted, result string) {
	if f.peer != "" {
		theirs = f.peer + " " + f.unit.format(f.theirs)
	}
	if f.theirs != 0 {
		ratio = formatRatio(f.ours / f.theirs)
	}
	var met bool
	if f.target != nil {
		wanted, met = f.target(f)
	}
	switch {
	case wanted == "":
	case met:
		result = "met"
	default:
		result = "MISSED"
	}
	return theirs, ratio, wanted, result
}

func formatRatio(ratio float64) string {
	if ratio < 0.1 {
		return fmt.Sprintf("%.3f×", ratio)
	}
	return fmt.Sprintf("%.2f×", ratio)
}

// printReport writes the figures as a Markdown table, which can be read in a terminal or pasted into the docs.
func (b *bench) printReport(out io.Writer, figures []figure) error {
	table := tabwriter.NewWriter(out, 0, 0, 1, ' ', 0)
	fmt.Fprint(table, "\n| figure\t| shortring\t| peer\t| ratio\t| target\t| result\t|\n")
	fmt.Fprint(table, "| ---\t| ---\t| ---\t| ---\t| ---\t| ---\t|\n")
	for _, f := range figures {
		theirs, ratio, wanted, result := f.comparisonCells()
		fmt.Fprintf(table, "| %s\t| %s\t| %s\t| %s\t| %s\t| %s\t|\n", f.name, f.unit.format(f.ours), theirs, ratio, wanted, result)
	}
	fmt.Fprintf(table, "\n%s: %d × %v. %s.\n", b.scenario, b.Rounds, b.Duration, b.machine)
	return table.Flush()
}
