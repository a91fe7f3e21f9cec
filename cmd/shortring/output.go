package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strings"
	"text/tabwriter"
	"time"

	"shortring/internal/api"
)

// output is where a command writes. Results go to stdout and everything else goes to stderr, so that $(shortring link
// add …) yields only the short link.
type output struct {
	stdout, stderr io.Writer
	json           bool
}

// show prints a result: as JSON with --json, and otherwise as rows of aligned columns.
func show[T any](out *output, result T, rows ...[]string) error {
	if out.json {
		return printJSON(out.stdout, result)
	}
	table := tabwriter.NewWriter(out.stdout, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		fmt.Fprintln(table, strings.TrimRight(strings.Join(row, "\t"), "\t"))
	}
	return table.Flush()
}

func row(cells ...string) []string {
	return cells
}

// done prints that an action succeeded, such as "removed NAME". It is for actions that return no result of their own.
func (out *output) done(action, what string) error {
	return show(out, struct {
		Done string `json:"done"`
		Name string `json:"name"`
	}{action, what}, row(action+" "+what))
}

// note prints a line to stderr.
func (out *output) note(format string, args ...any) {
	fmt.Fprintf(out.stderr, format+"\n", args...)
}

// fail prints to stderr why a command failed. With --json it prints the router's problem document, or for any other
// error an object with only a "detail" field.
func (out *output) fail(err error) {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		server, _, _ := strings.Cut(failed.URL, "/api/v1/")
		err = fmt.Errorf("no answer from %s (%w); start shortring serve, or check --server", server, failed.Err)
	}
	problem, refused := errors.AsType[*api.Problem](err)
	// Errors from writing to stderr are ignored, because there is nowhere else to report them.
	switch {
	case !out.json:
		out.note("shortring: %v", err)
	case refused:
		_ = printJSON(out.stderr, problem)
	default:
		_ = printJSON(out.stderr, struct {
			Detail string `json:"detail"`
		}{err.Error()})
	}
}

func printJSON[T any](to io.Writer, value T) error {
	encoder := jsonLines(to)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

func jsonLines(to io.Writer) *json.Encoder {
	encoder := json.NewEncoder(to)
	encoder.SetEscapeHTML(false)
	return encoder
}

func formatTime(t time.Time) string {
	return t.Format(time.RFC3339)
}
