package main

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"shortring/internal/api"
	"shortring/internal/testkit"
	"shortring/ring"
	"shortring/shard"
)

// stoppedWithBackup returns a stopped box, a ledger of its links and the file of its backup. The box has links in
// files, a pack of many blocks, and tombstones.
func stoppedWithBackup(t *testing.T) (box *process, book *ledger, file string) {
	t.Helper()
	box = startDaemon(t, "serve")
	book = &ledger{}
	var wanted []api.NewLink
	for i := range 300 {
		wanted = append(wanted, api.NewLink{LongURL: fmt.Sprintf("https://example.com/%x", sha256.Sum256(fmt.Append(nil, i)))})
	}
	for _, link := range createAll(t, box.Client(), wanted, "") {
		book.note(link)
	}
	box.beside("pack").says(t, 0)
	book.park(t, box.Client(), 10)
	file = backUpAt(t, box.URL, box.AdminToken())
	book.add(t, box.Client(), "after-the-backup")
	box.Stop()
	return box, book, file
}

// spoilLargestTable changes a byte in the middle of the largest table of a Pebble store, where the blocks of keys are.
func spoilLargestTable(tb testing.TB, dir string) {
	tb.Helper()
	tables, err := filepath.Glob(filepath.Join(dir, "*.sst"))
	testkit.Must(tb, err)
	largest := tables[0]
	for _, table := range tables {
		if len(readFile(tb, table)) > len(readFile(tb, largest)) {
			largest = table
		}
	}
	flipByteOf(tb, largest, func(content []byte) int { return len(content) / 2 })
}

func TestCheckFindsNothingAfterAStopOrAKill(t *testing.T) {
	t.Parallel()
	box, book, _ := stoppedWithBackup(t)
	box.beside("check").says(t, 0, "311 keys are intact; nothing is wrong")
	box.Start()
	box.beside("check").says(t, exitFailure, "in use", "stop that node first")
	book.add(t, box.Client(), "torn", "unwritten")
	testkit.Must(t, book.edit(t, box.Client(), "b-5", api.LinkEdit{Tags: api.Some([]string{"new"})}))
	box.Kill()
	// A power cut can leave one file torn and another missing. The log still has both links.
	testkit.Must(t, os.Truncate(box.Path("data/"+ring.Path("torn")), 5))
	testkit.Must(t, os.Remove(box.Path("data/"+ring.Path("unwritten"))))
	box.beside("check").says(t, 0, "313 keys are intact; nothing is wrong")
	box.Start()
	book.servedBy(t, box, box.AdminToken())
}

func TestCheckNamesDamageAndRepairsIt(t *testing.T) {
	t.Parallel()
	fileOfKey := "data/" + ring.Path("b-5")
	for name, test := range map[string]struct {
		spoil func(box *process)
		found string
		// derived says that the damaged data can be rebuilt from the records, so --repair needs no backup.
		derived bool
	}{
		"flipped byte in a file": {spoil: func(box *process) { box.spoilRecord(box.TB, "b-5") }, found: "record b-5: it fails its check"},
		"truncated file": {
			spoil: func(box *process) { testkit.Must(box.TB, os.Truncate(box.Path(fileOfKey), 30)) }, found: "record b-5: it fails its check",
		},
		"deleted file": {
			spoil: func(box *process) { testkit.Must(box.TB, os.Remove(box.Path(fileOfKey))) }, found: "record b-5: an index has the link, but its record is gone",
		},
		"flipped byte in the pack": {spoil: func(box *process) { spoilLargestTable(box.TB, box.Path("data/pack")) }, found: "it cannot be read from the pack"},
		"flipped byte in meta":     {spoil: func(box *process) { spoilLargestTable(box.TB, box.Path("data/meta")) }, found: "index", derived: true},
		"deleted meta": {
			spoil: func(box *process) { testkit.Must(box.TB, os.RemoveAll(box.Path("data/meta"))) }, found: "index: meta is missing", derived: true,
		},
		"deleted tombstone": {
			spoil: func(box *process) { testkit.Must(box.TB, os.Remove(box.Path("data/"+ring.Path("b-3")))) }, found: "record b-3: an index has the link, but its record is gone",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if name != "flipped byte in the pack" {
				useShippedBinary(t)
			}
			box, book, file := stoppedWithBackup(t)
			test.spoil(box)
			box.beside("check").says(t, exitFailure, test.found, "--repair")
			if test.derived {
				box.beside("check", "--repair").says(t, 0, "(repaired)")
			} else {
				box.beside("check", "--repair", "--backup", file).says(t, 0, "taken from the backup, and may be old")
			}
			box.beside("check").says(t, 0, "311 keys are intact; nothing is wrong")
			box.Start()
			book.add(t, box.Client(), "after-the-repair")
			book.servedBy(t, box, box.AdminToken())
		})
	}
}

func TestRepairWithoutABackupKeepsLostKeysTaken(t *testing.T) {
	t.Parallel()
	box, book, file := stoppedWithBackup(t)
	spoilLargestTable(t, box.Path("data/pack"))
	testkit.Must(t, os.Remove(box.Path("data/"+ring.Path("b-5"))))
	var result checked
	testkit.Must(t, json.Unmarshal([]byte(box.beside("check", "--repair", "--json").says(t, exitFailure).stdout), &result))
	lost := map[string]bool{}
	for _, finding := range result.Findings {
		if finding.Part == shard.PartRecord {
			lost[finding.Name] = true
		}
	}
	testkit.Equal(t, "a file and one block are lost", lost["b-5"] && len(lost) > 1 && len(lost) < 100, true)

	box.Start()
	visitor := dial(t, box.URL)
	for key, link := range book.links {
		if visit := visitor.get("/" + key); lost[key] && visit.status != http.StatusServiceUnavailable || !lost[key] && !leadsAs(visit, link) {
			t.Fatalf("a visit to %s (lost: %v) got %+v", key, lost[key], visit)
		}
	}
	// A link that is intact must keep this edit, which is newer than the backup.
	testkit.Must(t, book.edit(t, box.Client(), "b-6", api.LinkEdit{LongURL: api.Some("https://example.com/edited")}))
	box.Stop()
	box.beside("check", "--repair", "--backup", file).says(t, 0, "record b-5: it is taken from the backup")
	box.Start()
	book.servedBy(t, box, box.AdminToken())
}

func TestRepairTakesNothingFromAWrongOrDamagedBackup(t *testing.T) {
	t.Parallel()
	useShippedBinary(t)
	box, _, file := stoppedWithBackup(t)
	box.spoilRecord(t, "b-5")
	other := startDaemon(t, "serve")
	(&ledger{}).add(t, other.Client(), "b-5")
	foreign := backUpAt(t, other.URL, other.AdminToken())
	box.beside("check", "--repair", "--backup", foreign).says(t, exitFailure, "and the data folder of another")
	flipByteOf(t, file, func(content []byte) int { return len(content) - 1 })
	box.beside("check", "--repair", "--backup", file).says(t, exitFailure, "cut short or damaged")
	box.beside("check").says(t, exitFailure, "record b-5")
}

func TestCheckNamesAMisplacedFile(t *testing.T) {
	t.Parallel()
	useShippedBinary(t)
	box, _, _ := stoppedWithBackup(t)
	home, astray := box.Path("data/"+ring.Path("b-5")), "b/b-5"
	testkit.Must(t, os.Rename(home, box.Path("data/"+astray)))
	box.beside("check").says(t, exitFailure, "path "+astray+": no key has this path", "record b-5", "0 repaired, 2 left")
	testkit.Must(t, os.MkdirAll(filepath.Dir(home), 0o750))
	testkit.Must(t, os.Rename(box.Path("data/"+astray), home))
	box.beside("check").says(t, 0)
}

func TestReplicaWithPeersIsRepairedByThemAndNotFromABackup(t *testing.T) {
	t.Parallel()
	c, book := startTrio(t), &ledger{}
	book.add(t, c.clientOf(c.running()), "blog")
	file := backUpAt(t, c.running().URL, c.token)
	testkit.Must(t, book.edit(t, c.clientOf(c.running()), "blog", api.LinkEdit{LongURL: api.Some("https://example.com/edited")}))
	_, followers := c.awaitHealthy()
	box, record := followers[0], followers[0].Path("data/"+ring.Path("blog"))
	want := readFile(t, record)
	box.Stop()
	testkit.Must(t, os.Remove(record))
	box.beside("check", "--repair", "--backup", file).says(t, exitFailure, "has other replicas")
	box.beside("check", "--repair").says(t, exitFailure, "its key is taken again", "start the node")
	box.SetFlag("--scrub-interval", "10ms")
	box.Start()
	box.Await("it has repaired the record", func() bool { return readFile(t, record) == want })
}
