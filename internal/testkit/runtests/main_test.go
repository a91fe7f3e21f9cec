package main

import (
	"strings"
	"testing"

	"shortring/internal/testkit"
)

// runSample runs tests of testdata/sample with the real go command.
func runSample(t *testing.T, wantCode int, args ...string) string {
	t.Helper()
	var printed strings.Builder
	code := run(append(args, "-count=1", "./testdata/sample"), &printed, t.Output())
	if code != wantCode {
		t.Errorf("the exit code is %d, want %d, after:\n%s", code, wantCode, &printed)
	}
	return printed.String()
}

func wantWords(t *testing.T, printed string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(printed, word) {
			t.Errorf("%q is not in:\n%s", word, printed)
		}
	}
}

func TestARunEndsWithWhatItSkippedAndHowToGetIt(t *testing.T) {
	printed := runSample(t, 0, "-run=Passes|Skips")
	wantWords(t, printed, "ok  \tshortring/internal/testkit/runtests/testdata/sample",
		"  zbarimg is not on the PATH: apt-get install zbar-tools\n      TestSkipsForAProgram\n      TestSkipsItsCases (2 cases)\n",
		"  outside data is missing from ../shared/nowhere: see")
	for _, noise := range []string{"chatter", "=== RUN", "PASS", "failed"} {
		testkit.Equal(t, "it prints "+noise, strings.Contains(printed, noise), false)
	}
}

func TestAFailureIsShownAndFailsTheRun(t *testing.T) {
	printed := runSample(t, 1, "-run=Passes|Fails")
	wantWords(t, printed, "--- FAIL: TestFails", "the wrong answer", "These failed:\n      shortring/internal/testkit/runtests/testdata/sample TestFails\n")
	testkit.Equal(t, "it prints a passing test's log", strings.Contains(printed, "chatter"), false)
}

func TestATestThatEndsItsProcessIsShown(t *testing.T) {
	wantWords(t, runSample(t, 1, "-run=Exits"), "TestExits", "last words", "These failed:")
}

func TestFlagsKeepTheirMeaning(t *testing.T) {
	wantWords(t, runSample(t, 0, "-run=Passes", "-v"), "=== RUN   TestPasses", "chatter")
	wantWords(t, runSample(t, 0, "-run=Passes", "-json"), `"Action":"pass"`)
}

func TestCodeThatDoesNotCompileIsShown(t *testing.T) {
	wantWords(t, runSample(t, 1, "-tags=broken", "-run=Passes"), "undefined: nothing", "[build failed]")
}
