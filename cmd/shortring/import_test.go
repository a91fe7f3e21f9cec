package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"reflect"
	"strings"
	"testing"
	"time"

	"shortring/internal/api"
	"shortring/internal/testkit"
)

// clientCommand prepares a client command that calls this daemon, and runs in the daemon's working folder.
func (p *process) clientCommand(stdin string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(p.TB.Context(), p.Program, append(args, "--server", p.URL, "--token="+p.AdminToken())...)
	cmd.Dir = p.Dir
	cmd.Env = p.Env
	cmd.Stdin = strings.NewReader(stdin)
	return cmd
}

// runClient runs a client command against this daemon, and returns its stdout. It fails the test unless the command
// exits with the code.
func (p *process) runClient(code int, stdin string, args ...string) string {
	p.TB.Helper()
	var stderr bytes.Buffer
	cmd := p.clientCommand(stdin, args...)
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if cmd.ProcessState.ExitCode() != code {
		p.TB.Fatalf("shortring %q: got %v, want exit status %d\n%s%s", args, err, code, stdout, &stderr)
	}
	return string(stdout)
}

func (p *process) addDomains(hosts ...string) {
	p.TB.Helper()
	for _, host := range hosts {
		_, err := p.Client().AddDomain(p.TB.Context(), api.NewDomain{Host: host})
		testkit.Must(p.TB, err)
	}
}

func decodeLines[T any](tb testing.TB, text string) (all []T) {
	tb.Helper()
	for line := range strings.Lines(text) {
		var one T
		testkit.Must(tb, json.Unmarshal([]byte(line), &one))
		all = append(all, one)
	}
	return all
}

// exported returns every link that the daemon exports, by DOMAIN/KEY.
func (p *process) exported() map[string]api.LinkData {
	p.TB.Helper()
	links := map[string]api.LinkData{}
	for _, l := range decodeLines[api.LinkData](p.TB, p.runClient(0, "", "export", "--format", "jsonl")) {
		links[l.Domain+"/"+l.Key] = l
	}
	return links
}

// visitHost visits a path on a host. It sends a browser's User-Agent, because a link with a limit of clicks does not
// redirect bots.
func visitHost(tb testing.TB, url, host, path string) answer {
	tb.Helper()
	return dial(tb, url).ask(strings.Replace(getRequest(path), "localhost", host+"\r\nUser-Agent: "+browserAgent, 1))
}

func TestImportOfEachProductsExport(t *testing.T) {
	t.Parallel()
	var expected map[string][]api.LinkData
	testkit.Must(t, json.Unmarshal(testkit.Corpus(t, "exports/expected.json"), &expected))
	testkit.Equal(t, "samples", len(expected), 9)
	for name, rows := range expected {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			node, file := startDaemon(t, "serve"), string(testkit.Corpus(t, "exports/"+name))
			node.addDomains("go.example.org")
			args := []string{"import", "-", "--domain", "s.example.com=default"}
			if name == "dub.csv" || name == "rebrandly.csv" {
				node.runClient(1, file, args...)
				testkit.Equal(t, "links without --assume-public", len(node.exported()), 0)
				args = append(args, "--assume-public")
			}
			node.runClient(0, file, args...)
			stored, links := node.exported(), 0
			for _, row := range rows {
				if row.Key != "" {
					links++
				}
				checkImported(t, node, name, row, stored)
			}
			testkit.Equal(t, "links", len(stored), links)
			if again := node.runClient(0, file, args...); !strings.Contains(again, fmt.Sprintf(" 0 created, 0 updated, %d unchanged", len(rows))) {
				t.Errorf("a second import said %q", again)
			}
		})
	}
}

func checkImported(t *testing.T, node *process, sample string, row api.LinkData, stored map[string]api.LinkData) {
	t.Helper()
	want, host, path := row, "go.example.org", "/"+row.Key
	want.State = "active"
	if row.Domain != host {
		want.Domain = ""
		host = "s.example.com"
	}
	withSettings := strings.HasSuffix(sample, "-api.json")
	switch {
	case sample == "golink.jsonl" && row.Key == "bug":
		want.LongURL = "https://tracker.example.com/issue/{path}"
		want.BareURL = "https://tracker.example.com/"
		row.LongURL = want.BareURL
		want.Template = true
		want.ForwardQuery = true
	case sample == "golink.jsonl":
		want.Key = strings.ToLower(row.Key)
		want.ForwardPath = true
		want.ForwardQuery = true
	case sample == "dub.csv":
		want.Key = strings.ToLower(row.Key)
		want.ForwardQuery = true
	case withSettings && row.Key == "spring-sale":
		want.ExpiresAt = time.Date(2035, 3, 31, 22, 0, 0, 0, time.UTC)
	case withSettings && row.Key == "staff":
		want.State = "disabled"
	case sample == "shlink-api.json" && row.Key == "tokyo":
		want.MaxClicks = 500
		want.ClicksLeft = new(500 - row.Clicks)
	}
	got := stored[want.Domain+"/"+want.Key]
	want.Owner = got.Owner
	if want.CreatedAt.IsZero() {
		want.CreatedAt = got.CreatedAt
	}
	if len(want.Tags) == 0 {
		want.Tags = nil
	}
	want.ForwardQuery = want.ForwardQuery || strings.HasPrefix(sample, "shlink")
	if row.Key != "" && !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
	if want.State != "active" || want.ExpiresAt.Before(time.Now()) && !want.ExpiresAt.IsZero() {
		row.LongURL = ""
	}
	testkit.Equal(t, "where "+host+path+" leads", visitHost(t, node.URL, host, path).location, row.LongURL)
}

func TestImportFieldCases(t *testing.T) {
	t.Parallel()
	type fieldCase struct {
		Kind, Right string
		Input       json.RawMessage
	}
	leadsTo := map[string]string{
		"alpha": "https://example.com/a", "beta": "https://example.com/b", "spring": "https://example.com/spring", "3xKq9Zt": "https://example.com/spring",
	}
	node, roundTrips := startDaemon(t, "serve"), 0
	for _, c := range decodeLines[fieldCase](t, string(testkit.Corpus(t, "field-cases.jsonl"))) {
		if c.Kind != "import" {
			continue
		}
		var input struct {
			CSV   string
			Links json.RawMessage
		}
		testkit.Must(t, json.Unmarshal(c.Input, &input))
		if input.CSV != "" {
			node.runClient(0, input.CSV, "import", "-")
			continue
		}
		node.runClient(0, string(input.Links), "import", "-")
		testkit.Equal(t, "the title", node.exported()["/menu"].Title, `Café, "new" menu`)
		checkRoundTrip(t, node, "csv")
		roundTrips++
	}
	testkit.Equal(t, "round trips", roundTrips, 1)
	for key, want := range leadsTo {
		testkit.Equal(t, key, dial(t, node.URL).get("/"+key).location, want)
	}
}

func TestImportAfterACrashAddsNothingTwice(t *testing.T) {
	t.Parallel()
	const rows = 4000
	var file strings.Builder
	file.WriteString("key,url,clicks\n")
	for i := range rows {
		// Every other row has no key.
		fmt.Fprintf(&file, "%s,https://example.com/%d,3\n", strings.Repeat(fmt.Sprint("k", i), i%2), i)
	}
	node := startDaemon(t, "serve")

	// The test reads only the start of the import's output, so the pipe fills and blocks the import halfway.
	importing := node.clientCommand(file.String(), "import", "-", "--json")
	outcomes, err := importing.StdoutPipe()
	testkit.Must(t, errors.Join(err, importing.Start()))
	_, err = outcomes.Read(make([]byte, 1))
	testkit.Must(t, errors.Join(err, importing.Process.Kill()))
	node.Kill()
	_ = importing.Wait() // The import was killed, so Wait returns an error.
	node.Start()
	before := len(node.exported())
	if before == 0 || before >= rows {
		t.Fatalf("%d of %d links were stored before the crash", before, rows)
	}

	node.runClient(0, file.String(), "import", "-")
	stored, urls := node.exported(), map[string]bool{}
	for _, l := range stored {
		urls[l.LongURL] = true
		testkit.Equal(t, "clicks of "+l.Key, l.Clicks, 3)
	}
	testkit.Equal(t, "links", len(stored), rows)
	testkit.Equal(t, "URLs", len(urls), rows)
}
