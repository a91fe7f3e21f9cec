// Runtests is what `make test` runs. It passes its arguments to go test, prints what go test would,
// and ends with the tests that failed and those that were skipped, which go test does not mention.
package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
)

func main() {
	os.Exit(run(os.Args[1:], os.Stdout, os.Stderr))
}

// run runs go test with the arguments, prints the report, and returns the exit code of go test.
func run(args []string, stdout, stderr io.Writer) int {
	results := newReport(stdout, hasFlag(args, "v") || hasFlag(args, "bench") || hasFlag(args, "fuzz"))
	test := exec.Command("go", append([]string{"test", "-json"}, args...)...)
	test.Stdout, test.Stderr = results, stderr
	if hasFlag(args, "json") {
		test.Stdout = stdout // The caller asked for JSON, which another program will read.
	}
	err := test.Run()
	results.finish()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() > 0 {
		return exit.ExitCode()
	}
	if err != nil {
		fmt.Fprintln(stderr, "go test:", err)
		return 1
	}
	return 0
}

func hasFlag(args []string, name string) bool {
	return slices.ContainsFunc(args, func(arg string) bool {
		flag, value, _ := strings.Cut(arg, "=")
		return (flag == "-"+name || flag == "--"+name) && value != "false"
	})
}
