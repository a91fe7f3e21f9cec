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

// output is where a command writes. Results go to stdout and all else to
// stderr, so that $(shortring link add …) is the link and nothing more.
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

// done reports an action that has no result of its own.
func (out *output) done(action, what string) error {
	return show(out, struct {
		Done string `json:"done"`
		Name string `json:"name"`
	}{action, what}, row(action+" "+what))
}

func (out *output) note(format string, args ...any) {
	fmt.Fprintf(out.stderr, format+"\n", args...)
}

// fail reports why a command failed. With --json that is the router's problem
// document, or else one that has only a detail.
func (out *output) fail(err error) {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		server, _, _ := strings.Cut(failed.URL, "/api/v1/")
		err = fmt.Errorf("no answer from %s (%w); start shortring serve, or check --server", server, failed.Err)
	}
	// If stderr fails there is nobody left to tell.
	switch problem, refused := errors.AsType[*api.Problem](err); {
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
