package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// event is one line of the output of go test -json.
type event struct {
	Action, Package, Test, Output string
}

// report turns the output of go test -json back into text, and remembers what failed or was skipped.
type report struct {
	out io.Writer
	// verbose says to print every test's output, as go test -v does.
	verbose bool
	// unfinished is the beginning of a line whose end has not come yet.
	unfinished []byte
	// held keeps the output of each test that has not ended, by package and then by test.
	held map[string]map[string]*strings.Builder
	// skipped lists the names of tests by the reason that they gave.
	skipped map[string][]string
	failed  []string
}

func newReport(out io.Writer, verbose bool) *report {
	return &report{out: out, verbose: verbose, held: map[string]map[string]*strings.Builder{}, skipped: map[string][]string{}}
}

// Write takes the output of go test -json, in pieces of any size.
func (r *report) Write(piece []byte) (int, error) {
	r.unfinished = append(r.unfinished, piece...)
	for {
		line, rest, whole := bytes.Cut(r.unfinished, []byte("\n"))
		if !whole {
			return len(piece), nil
		}
		r.unfinished = rest
		var next event
		switch {
		case json.Unmarshal(line, &next) != nil:
			fmt.Fprintf(r.out, "%s\n", line)
		case next.Test == "":
			r.notePackage(next)
		default:
			r.noteTest(next)
		}
	}
}

func (r *report) notePackage(e event) {
	if strings.HasPrefix(e.Output, "FAIL") || e.Action == "fail" {
		r.printHeld(e.Package)
	}
	if r.verbose || e.Output != "PASS\n" && e.Output != "testing: warning: no tests to run\n" {
		fmt.Fprint(r.out, e.Output)
	}
	namesPackage := func(name string) bool { return strings.HasPrefix(name, e.Package+" ") }
	if e.Action == "fail" && !slices.ContainsFunc(r.failed, namesPackage) {
		r.failed = append(r.failed, e.Package)
	}
}

// printHeld prints the output of a package's tests that had not ended when their process did, as after a panic or a
// timeout.
func (r *report) printHeld(pkg string) {
	for _, test := range slices.Sorted(maps.Keys(r.held[pkg])) {
		output := r.held[pkg][test].String()
		if !r.verbose && output != "" {
			fmt.Fprintf(r.out, "--- UNFINISHED: %s\n%s", test, output)
		}
	}
	delete(r.held, pkg)
}

// progressLine matches the lines about a test's progress that go test prints only with -v.
var progressLine = regexp.MustCompile(`^=== (RUN|PAUSE|CONT|NAME) `)

func (r *report) noteTest(e event) {
	if r.held[e.Package] == nil {
		r.held[e.Package] = map[string]*strings.Builder{}
	}
	held := r.held[e.Package]
	if held[e.Test] == nil {
		held[e.Test] = &strings.Builder{}
	}
	output := held[e.Test]
	switch e.Action {
	case "output":
		if r.verbose {
			fmt.Fprint(r.out, e.Output)
		}
		if !progressLine.MatchString(e.Output) {
			output.WriteString(e.Output)
		}
		return
	case "fail":
		r.failed = append(r.failed, e.Package+" "+e.Test)
		if !r.verbose {
			fmt.Fprint(r.out, verdictFirst(output.String()))
		}
	case "skip":
		r.noteSkip(e.Test, output.String())
	case "pass":
	default:
		return
	}
	delete(held, e.Test)
}

var verdictLine = regexp.MustCompile(`(?m)^ *--- FAIL: .*\n`)

// verdictFirst moves the line "--- FAIL" above a failed test's output, which is where go test puts that line without
// -v.
func verdictFirst(output string) string {
	at := verdictLine.FindStringIndex(output)
	if at == nil {
		return output
	}
	return output[at[0]:at[1]] + output[:at[0]] + output[at[1]:]
}

// loggedLine matches a line that a test logged. The last such line of a skipped test is the reason for the skip.
var loggedLine = regexp.MustCompile(`(?m)^ +\S+\.go:\d+: (.+)$`)

func (r *report) noteSkip(test, output string) {
	reason := "no reason was given"
	logged := loggedLine.FindAllStringSubmatch(output, -1)
	if len(logged) > 0 {
		reason = logged[len(logged)-1][1]
	} else if strings.HasPrefix(test, "Fuzz") {
		return // A fuzz target skips inputs that do not suit it, which is not worth listing.
	}
	r.skipped[reason] = append(r.skipped[reason], test)
}

// finish prints the lists of skipped and of failed tests.
func (r *report) finish() {
	fmt.Fprintf(r.out, "%s", r.unfinished)
	for _, pkg := range slices.Sorted(maps.Keys(r.held)) {
		r.printHeld(pkg)
	}
	if len(r.skipped) > 0 {
		fmt.Fprint(r.out, "\nThese tests were skipped. On Debian, `sudo .ci/run install` gets every program that they need.\n")
	}
	for _, reason := range slices.Sorted(maps.Keys(r.skipped)) {
		fmt.Fprintf(r.out, "\n  %s\n", reason)
		for _, name := range foldSubtests(r.skipped[reason]) {
			fmt.Fprintf(r.out, "      %s\n", name)
		}
	}
	if len(r.failed) > 0 {
		fmt.Fprintf(r.out, "\nThese failed:\n      %s\n", strings.Join(r.failed, "\n      "))
	}
}

// foldSubtests sorts the names of tests, and gives one line to several subtests of the same test.
func foldSubtests(names []string) []string {
	byTest := map[string][]string{}
	for _, name := range names {
		test, _, _ := strings.Cut(name, "/")
		byTest[test] = append(byTest[test], name)
	}
	var lines []string
	for _, test := range slices.Sorted(maps.Keys(byTest)) {
		distinct := slices.Compact(slices.Sorted(slices.Values(byTest[test])))
		if len(distinct) == 1 {
			lines = append(lines, distinct[0])
		} else {
			lines = append(lines, fmt.Sprintf("%s (%d cases)", test, len(distinct)))
		}
	}
	return lines
}
