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

// figure is a row of the report. The peer and the target may be left out.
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

// target says what was wanted of a figure, and whether it got there.
type target func(figure) (wanted string, met bool)

func ratioAtLeast(ratio float64) target {
	return func(f figure) (string, bool) { return fmt.Sprintf("≥ %g×", ratio), f.ours >= ratio*f.theirs }
}

func ratioAtMost(ratio float64) target {
	return func(f figure) (string, bool) { return fmt.Sprintf("≤ %g×", ratio), f.ours <= ratio*f.theirs }
}

func atMost(limit float64) target {
	return func(f figure) (string, bool) { return fmt.Sprintf("≤ %g%s", limit, f.unit.suffix), f.ours <= limit }
}

func under(limit float64) target {
	return func(f figure) (string, bool) { return fmt.Sprintf("< %g%s", limit, f.unit.suffix), f.ours < limit }
}

// verdict returns the cells that follow a figure's own value. Those that do not apply are empty.
func (f figure) verdict() (theirs, ratio, wanted, result string) {
	if f.peer != "" {
		theirs, ratio = f.peer+" "+f.unit.format(f.theirs), fmt.Sprintf("%.2f×", f.ours/f.theirs)
	}
	if f.target != nil {
		var met bool
		result = "MISSED"
		if wanted, met = f.target(f); met {
			result = "met"
		}
	}
	return theirs, ratio, wanted, result
}

// printReport writes Markdown, to be read in a terminal or pasted into the docs.
func printReport(out io.Writer, figures []figure, opts options, host machine) error {
	table := tabwriter.NewWriter(out, 0, 0, 1, ' ', 0)
	fmt.Fprint(table, "\n| figure\t| shortring\t| peer\t| ratio\t| target\t| result\t|\n")
	fmt.Fprint(table, "| ---\t| ---\t| ---\t| ---\t| ---\t| ---\t|\n")
	for _, f := range figures {
		theirs, ratio, wanted, result := f.verdict()
		fmt.Fprintf(table, "| %s\t| %s\t| %s\t| %s\t| %s\t| %s\t|\n", f.name, f.unit.format(f.ours), theirs, ratio, wanted, result)
	}
	fmt.Fprintf(table, "\nMedians of %d × %v, with %d clients. %s.\n", opts.Rounds, opts.Duration, clients, host)
	return table.Flush()
}
