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

// scaleReport prints each row when it is known, since a run is long and may fail late.
type scaleReport struct {
	out io.Writer
	// judged says that targets apply at this size.
	judged bool
}

func (r scaleReport) begin(size int) {
	fmt.Fprintf(r.out, "\n## %s links\n\n", comma(size))
	r.line("figure", "shortring", "compared with", "ratio", "target", "result")
	r.line("---", "---", "---", "---", "---", "---")
}

func (r scaleReport) add(figures ...figure) {
	for _, f := range figures {
		theirs, ratio, wanted, result := f.verdict()
		if result != "" && !r.judged {
			result = "(" + result + ")"
		}
		r.line(f.name, f.unit.format(f.ours), theirs, ratio, wanted, result)
	}
}

func (r scaleReport) line(name, ours, theirs, ratio, wanted, result string) {
	fmt.Fprintf(r.out, "| %-56s | %-10s | %-20s | %-5s | %-9s | %-8s |\n", name, ours, theirs, ratio, wanted, result)
}

func comma(count int) string { return humanize.Comma(int64(count)) }
