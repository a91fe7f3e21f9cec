package main

import (
	"bytes"
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"shortring/internal/api"
	"shortring/internal/testkit"
)

func TestSurvivorOfThreeRecoversAndGetsNewReplicas(t *testing.T) {
	t.Parallel()
	c, book := startTrio(t), &ledger{}
	book.park(t, c.clientOf(c.running()), 40)
	leader, followers := c.awaitHealthy()
	survivor, lost := followers[0], []*process{leader, followers[1]}
	survivor.beside("recover", "--yes").says(t, exitFailure, "stop that node first")
	for _, box := range c.boxes {
		box.Kill()
	}

	survivor.beside("recover").says(t, exitFailure, "It leaves behind", lost[0].Node, lost[1].Node, "nothing was changed")
	survivor.Start()
	_, err := c.clientOf(survivor).CreateLink(t.Context(), api.NewLink{LongURL: "https://example.com/"}, "")
	testkit.Equal(t, "a write before it is recovered", problemStatus(err), http.StatusServiceUnavailable)
	survivor.Stop()

	survivor.beside("recover", "--yes").says(t, 0, "Recovered", "replica add a NODE")
	survivor.Start()
	book.add(t, c.clientOf(survivor), "alone")
	// The two lost boxes come back. Together they are a majority of the old raft group.
	for _, box := range lost {
		box.Start()
		box.awaitLogged(replacedWords)
	}
	book.add(t, c.clientOf(lost[0]), "through-an-old-box")

	c.boxes = []*process{survivor}
	for _, box := range lost {
		box.Stop()
		c.addReplica(c.startBox(), false)
	}
	c.awaitHealthy()
	survivor.Kill()
	book.add(t, c.clientOf(c.running()), "without-the-survivor")
	book.servedBy(t, c.running(), c.token)
}

func TestRecoveryIsRefusedForGoodWhileTheGroupRuns(t *testing.T) {
	t.Parallel()
	c, book := startTrio(t), &ledger{}
	leader, followers := c.awaitHealthy()
	hasty := followers[0]
	hasty.Stop()
	hasty.beside("recover", "--yes").says(t, 0)
	book.add(t, c.clientOf(leader), "meanwhile")
	hasty.Spawn()
	wantFailedStart(t, hasty, "the prefix is still running")

	leader.Kill()
	followers[1].Kill()
	hasty.Start()
	hasty.awaitLogged(replacedWords)
	leader.Start()
	followers[1].Start()
	book.add(t, c.clientOf(hasty), "afterwards")
	book.servedBy(t, hasty, c.token)
}

// spoilEach damages every copy of a text in a file.
func spoilEach(tb testing.TB, name, text string) {
	tb.Helper()
	content := []byte(readFile(tb, name))
	testkit.Equal(tb, name+" holds "+text, bytes.Contains(content, []byte(text)), true)
	writeFile(tb, name, string(bytes.ReplaceAll(content, []byte(text), []byte("#"+text[1:]))))
}

func TestLoneNodeRecoversFromTheLossOfItsLog(t *testing.T) {
	t.Parallel()
	remove := func(tb testing.TB, path string) {
		tb.Helper()
		testkit.Must(tb, os.Remove(path))
	}
	truncate := func(tb testing.TB, path string) {
		tb.Helper()
		testkit.Must(tb, os.Truncate(path, 3000))
	}
	spoil := func(text string) func(testing.TB, string) {
		return func(tb testing.TB, path string) {
			tb.Helper()
			spoilEach(tb, path, text)
		}
	}
	for name, test := range map[string]struct {
		// files is a pattern for the names of the log's files that are spoiled.
		files         string
		spoil         func(tb testing.TB, path string)
		found, warned string
	}{
		"deleted":            {"*", remove, "the log is missing", "no log that can be read"},
		"deleted segment":    {"segment-*", remove, "its files are damaged", "log's files are damaged"},
		"truncated":          {"segment-*", truncate, "its files are damaged", "log's files are damaged"},
		"damaged state":      {"manifest-*", spoil(`"values"`), "its files are damaged", "no log that can be read"},
		"damaged entry":      {"segment-*", spoil("example.com/middle"), "the entry fails its check", "log that are damaged: 1"},
		"damaged last entry": {"segment-*", spoil("example.com/last"), "the entry fails its check", "log that are damaged: 1"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if name != "damaged entry" {
				useShippedBinary(t)
			}
			box, book := startDaemon(t, "serve"), &ledger{}
			book.park(t, box.Client(), 20)
			book.add(t, box.Client(), "first", "middle", "last")
			box.Kill()
			paths, err := filepath.Glob(box.Path("data/log/" + test.files))
			testkit.Must(t, err)
			for _, path := range paths {
				test.spoil(t, path)
			}
			box.beside("check", "--repair").says(t, exitFailure, test.found, "run shortring recover")
			box.beside("recover").says(t, exitFailure, test.warned, "nothing was changed")
			box.beside("check").says(t, exitFailure, test.found)
			box.beside("recover", "--yes", "--json").says(t, 0, `"recovered": true`)
			box.beside("check").says(t, 0)
			box.Start()
			_, err = book.create(t, box.Client(), "afterwards")
			testkit.Must(t, err)
			book.servedBy(t, box, box.AdminToken())
		})
	}
}

func TestOfTwoSurvivorsThatAreRecoveredOnlyOneTakesThePrefix(t *testing.T) {
	t.Parallel()
	c, book := startTrio(t), &ledger{}
	book.add(t, c.clientOf(c.running()), "before")
	_, rivals := c.awaitHealthy()
	for _, box := range c.boxes {
		box.Kill()
	}
	for _, box := range rivals {
		box.beside("recover", "--yes").says(t, 0)
		box.Env = append(box.Env, freezable...)
	}
	// The second node starts when the first has found no rival, and is about to write the catalog.
	rivals[0].freezeAt(1, "claim: no rival")
	rivals[0].Spawn("--json")
	rivals[0].awaitFrozen()
	rivals[1].Start()
	rivals[1].awaitLogged("has taken its prefix's place")
	rivals[0].runOn()
	rivals[0].awaitLogged("has taken its prefix's place")

	var winner *process
	testkit.Eventually(t, "one is replaced", func() bool {
		winner = rivals[1]
		if strings.Contains(winner.Logs(), replacedWords) {
			winner = rivals[0]
			return true
		}
		return strings.Contains(rivals[0].Logs(), replacedWords)
	})
	winner.Await("it announces itself", func() bool { return json.Unmarshal([]byte(winner.Stdout()), winner) == nil })
	book.add(t, c.clientOf(winner), "after")
	book.servedBy(t, rivals[1], c.token)
}
