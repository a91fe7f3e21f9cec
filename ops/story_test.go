package ops

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"shortring/internal/testkit"
	"shortring/internal/testkit/proctest"
)

const consoleBlock = "(?s)```console\n(.*?)```"

// onlyLooks matches the manual's commands that change nothing. The test repeats such a command until it prints what the
// manual shows.
var onlyLooks = regexp.MustCompile(`^(for [^;]*; do )?(curl|promtool query|shortring status|shortring prefix list)\b`)

// step is a command of the manual, and what the manual says it prints.
type step struct {
	command string
	shown   []string
}

func TestTheStoryOfMorePrefixes(t *testing.T) {
	t.Parallel()
	for _, program := range []string{"curl", "prometheus", "promtool"} {
		testkit.Program(t, program)
	}
	r := newReader(t)
	copyConfig(t, r.dir, r.block)
	r.typeCommands(chapter(t, "More prefixes"))
	testkit.Equal(t, "the story leaves no node running", r.block.free(), true)
}

func TestEveryCommandOfTheManualIsInAChapterThatIsRun(t *testing.T) {
	t.Parallel()
	inChapters := 0
	for _, title := range []string{"Three boxes", "Upkeep", "Disasters", "More prefixes"} {
		inChapters += len(captures(consoleBlock, chapter(t, title)))
	}
	testkit.Equal(t, "blocks that are run", inChapters, len(captures(consoleBlock, manual(t, "operations")+manual(t, "monitoring"))))
}

// chapter returns the text under a second-level heading of docs/operations.md.
func chapter(t *testing.T, title string) string {
	t.Helper()
	_, text, found := strings.Cut(manual(t, "operations"), "\n## "+title+"\n")
	testkit.Equal(t, "the manual has "+title, found, true)
	text, _, _ = strings.Cut(text, "\n## ")
	return text
}

// reader runs the manual's commands as a person who reads it would, in a folder and on ports of its own.
type reader struct {
	t      *testing.T
	sh     *shell
	block  *ports
	dir    string
	latest string
}

func newReader(t *testing.T) *reader {
	t.Helper()
	r := &reader{t: t, block: reservePorts(t), dir: testkit.Dir(t)}
	r.sh = startShell(t, r.dir)
	t.Cleanup(func() {
		if t.Failed() {
			logs, _ := filepath.Glob(filepath.Join(r.dir, "*.log"))
			for _, log := range logs {
				t.Logf("%s:\n%s", filepath.Base(log), readFile(t, log))
			}
			t.Log(r.latest)
		}
	})
	return r
}

// typeCommands runs the console blocks of a text, and checks what they print. A command must succeed unless the manual
// shows its error.
func (r *reader) typeCommands(text string) {
	r.t.Helper()
	steps := stepsOf(r.block.remap(strings.Join(captures(consoleBlock, text), "")))
	if len(steps) == 0 {
		r.t.Fatal("the text has no commands")
	}
	for _, s := range steps {
		asShown := func() bool {
			printed, succeeded := r.sh.run(s.command)
			r.latest = fmt.Sprintf("$ %s\n%s(succeeded: %v) The manual shows:\n%s", s.command, printed, succeeded, strings.Join(s.shown, "\n"))
			return s.matches(printed) && succeeded != (len(s.shown) > 0 && strings.HasPrefix(s.shown[0], "shortring: "))
		}
		if onlyLooks.MatchString(s.command) {
			poll(r.t, "the output is as the manual shows", asShown)
		} else if !asShown() {
			r.t.Fatal("the output is not as the manual shows")
		}
	}
}

func stepsOf(transcript string) (steps []step) {
	for line := range strings.Lines(strings.ReplaceAll(transcript, "\\\n", "")) {
		if typed, found := strings.CutPrefix(strings.TrimSpace(line), "$ "); found {
			steps = append(steps, step{command: typed})
		} else {
			last := &steps[len(steps)-1]
			last.shown = append(last.shown, strings.TrimSpace(line))
		}
	}
	return steps
}

// matches reports whether a command printed what the manual shows, ignoring the width of columns. In the manual, an
// ellipsis stands for part of a line, or for any number of lines if it is alone on its line.
func (s step) matches(printed string) bool {
	pattern := "^"
	for _, line := range s.shown {
		if line == "…" {
			pattern += `(.*\n)*`
		} else {
			pattern += strings.ReplaceAll(regexp.QuoteMeta(strings.Join(strings.Fields(line), " ")), "…", ".+") + `\n`
		}
	}
	return regexp.MustCompile(pattern + "$").MatchString(regexp.MustCompile(` +`).ReplaceAllString(printed, " "))
}

// shell is a bash that keeps running between commands, so that its variables and jobs last.
type shell struct {
	*proctest.Process
	keyboard io.Writer
	dir      string
	count    int
}

func startShell(t *testing.T, dir string) *shell {
	t.Helper()
	cmd := command(t, dir, testkit.Program(t, "bash"))
	keyboard, err := cmd.StdinPipe()
	testkit.Must(t, err)
	sh := &shell{Process: proctest.StartGroup(t, cmd), keyboard: keyboard, dir: t.TempDir()}
	// The shell's jobs must have ended before their folder is removed.
	sh.run("trap wait EXIT")
	return sh
}

func (sh *shell) run(line string) (printed string, succeeded bool) {
	sh.TB.Helper()
	sh.count++
	output := filepath.Join(sh.dir, fmt.Sprint(sh.count))
	_, err := fmt.Fprintf(sh.keyboard, "{ %s\n} </dev/null >%q 2>&1; echo $? >%q\n", line, output, output+".status")
	testkit.Must(sh.TB, err)
	var status []byte
	testkit.Eventually(sh.TB, "this ends: "+line, func() bool {
		status, _ = os.ReadFile(output + ".status")
		return len(status) > 0
	})
	// bash reports a killed job during whichever command comes next.
	return regexp.MustCompile(`(?m)^.*line \d+: +\d+ Killed.*\n`).ReplaceAllString(readFile(sh.TB, output), ""), string(status) == "0\n"
}
