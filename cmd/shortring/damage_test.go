package main

import (
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"shortring/internal/testkit"
)

func damageFound(t *testing.T, node *process) float64 {
	t.Helper()
	return scrape(t, node)[`shortring_damage_found_total{prefix="a"}`]
}

// flipBytes damages two bytes near the start of a file, in place.
func flipBytes(t *testing.T, name string) {
	t.Helper()
	flipBytesAt(t, name, 20)
}

// flipBytesAt damages two bytes at an offset in a file, in place.
func flipBytesAt(t *testing.T, name string, offset int) {
	t.Helper()
	content := readFile(t, name)
	file, err := os.OpenFile(name, os.O_WRONLY, 0)
	testkit.Must(t, err)
	_, err = file.WriteAt([]byte{content[offset] ^ 1, content[offset+1] ^ 1}, int64(offset))
	testkit.Must(t, errors.Join(err, file.Close()))
}

// flipIndexes damages the first block of each table in a node's store of indexes.
func flipIndexes(t *testing.T, node *process) {
	t.Helper()
	tables, err := filepath.Glob(node.Path("data/meta/*.sst"))
	if err != nil || len(tables) == 0 {
		t.Fatalf("the indexes have no table (%v)", err)
	}
	for _, table := range tables {
		flipBytes(t, table)
	}
}

// flipPackedLinks damages a block in the middle of the links, in each table of a node's pack. The first blocks hold
// rows, such as the accounts and the audit log, which a node reads as it starts and a visit does not read at all.
func flipPackedLinks(t *testing.T, node *process) {
	t.Helper()
	tables, err := filepath.Glob(node.Path("data/pack/*.sst"))
	testkit.Must(t, err)
	flipped := false
	for _, table := range tables {
		const inEveryLink = "https://example.com/"
		content := readFile(t, table)
		first, last := strings.Index(content, inEveryLink), strings.LastIndex(content, inEveryLink)
		if first >= 0 {
			flipBytesAt(t, table, (first+last)/2)
			flipped = true
		}
	}
	if !flipped {
		t.Fatal("no table of the pack holds a link")
	}
}

// awaitRepaired waits until the node has found more damage than foundBefore, and has repaired all of it.
func awaitRepaired(t *testing.T, node *process, foundBefore float64) {
	t.Helper()
	node.Await("the damage is found and repaired", func() bool {
		time.Sleep(trafficPause)
		metrics := scrape(t, node)
		return metrics[`shortring_damage_found_total{prefix="a"}`] > foundBefore && metrics[`shortring_damaged{prefix="a"}`] == 0
	})
}

// awaitIndexes waits until the node's indexes count all the links.
func awaitIndexes(t *testing.T, node *process, book *ledger) {
	t.Helper()
	node.Await("it counts every link", func() bool {
		time.Sleep(trafficPause)
		return scrape(t, node)[`shortring_links{prefix="a"}`] == float64(book.size())
	})
}

// fileHarms are the ways to damage a link's file.
var fileHarms = []struct {
	name string
	do   func(t *testing.T, file string)
}{
	{"flipped", flipBytes},
	{"truncated", func(t *testing.T, file string) {
		t.Helper()
		testkit.Must(t, os.Truncate(file, 30))
	}},
	{"emptied", func(t *testing.T, file string) {
		t.Helper()
		testkit.Must(t, os.Truncate(file, 0))
	}},
	{"deleted", func(t *testing.T, file string) {
		t.Helper()
		testkit.Must(t, os.Remove(file))
	}},
}

func TestDamagedFileIsServedAndRepairedFromAnotherReplica(t *testing.T) {
	t.Parallel()
	c, front := startFronted(t, "--scrub-interval", "1s")
	book := &traffic{edge: front}
	for _, harm := range fileHarms {
		links := book.makeLinks(harm.name, 2)
		leader, followers := c.awaitHealthy()
		// The router reads from the leader, so on a follower only the scrub finds the damage.
		for i, box := range []*process{leader, followers[0]} {
			before := damageFound(t, box)
			harm.do(t, fileOfKey(box, links[i].Key))
			testkit.Must(t, book.visitOnce(links[i]))
			awaitRepaired(t, box, before)
			testkit.Equal(t, "the repaired file", readFile(t, fileOfKey(box, links[i].Key)), readFile(t, fileOfKey(followers[1], links[i].Key)))
		}
	}
	book.checkAt(t, front.router, front.admin)
}

func TestDamagedFileOnASingleNodeAnswers503(t *testing.T) {
	t.Parallel()
	c := startAlone(t, "--scrub-interval", "200ms")
	node := c.boxes[0]
	front := c.edgeOf(t, node)
	front.create("intact")
	for i, harm := range fileHarms {
		front.create(harm.name)
		harm.do(t, fileOfKey(node, harm.name))
		node.Await("the scrub finds it", func() bool {
			time.Sleep(trafficPause)
			return damageFound(t, node) == float64(i+1)
		})
		front.wantNow(harm.name, sightUnavailable)
		testkit.Equal(t, "the status of a create", problemStatus(front.tryCreate(harm.name, "usurper")), http.StatusServiceUnavailable)
	}
	checkMetrics(t, scrape(t, node), map[string]float64{`shortring_damaged{prefix="a"}`: float64(len(fileHarms))})

	node.Stop()
	node.Start()
	front = c.edgeOf(t, node)
	for _, harm := range fileHarms {
		front.wantNow(harm.name, sightUnavailable)
	}
	front.want("intact", sightOf("intact"))
}

// flush restarts a box, so that the box's Pebble stores have written all their data to tables, and have no table
// cached.
func flush(box *process) {
	box.TB.Helper()
	box.Stop()
	box.Start()
}

func TestDamagedPackIsCopiedAgain(t *testing.T) {
	t.Parallel()
	c := startAlone(t, "--loose-limit", "0")
	victim := c.boxes[0]
	book := &traffic{edge: c.edgeOf(t, victim)}
	// These links fill several blocks, so that the catalog, which a node reads as it starts, is not in the block that
	// gets damaged.
	links := book.makeLinks("0-packed", 300)
	c.addReplica(c.startBox(), false)
	c.addReplica(c.startBox(), false)
	victim.SetFlag("--zone", "here")
	flush(victim)
	book.edge = c.edgeOf(t, c.startRouter("--zone", "here"))
	book.awaitReplicas(3)

	flipPackedLinks(t, victim)
	for _, link := range links {
		testkit.Must(t, book.visitOnce(link))
	}
	awaitRepaired(t, victim, 0)
	c.awaitHealthy()
	book.checkAt(t, book.router, book.admin)

	eachOf(c.boxes[1:], (*process).Kill)
	book.edge = c.edgeOf(t, victim)
	for _, link := range links {
		testkit.Must(t, book.visitOnce(link))
	}
}

func TestDamagedPackOnASingleNodeAnswers503(t *testing.T) {
	t.Parallel()
	c := startAlone(t, "--loose-limit", "0")
	node := c.boxes[0]
	links := (&traffic{edge: c.edgeOf(t, node)}).makeLinks("0-packed", 300)
	flush(node)
	flipPackedLinks(t, node)
	front, lost := c.edgeOf(t, node), 0
	for _, link := range links {
		if got := front.visit(link.Key); got == sightUnavailable {
			lost++
		} else {
			testkit.Equal(t, "a visit to "+link.Key, got, sightOf(link.Key))
		}
	}
	if lost == 0 || lost == len(links) || scrape(t, node)[`shortring_damaged{prefix="a"}`] == 0 {
		t.Errorf("%d of %d links got 503; want those of one block, and the damage in the metrics", lost, len(links))
	}
}

func TestDamagedIndexesAreRebuilt(t *testing.T) {
	t.Parallel()
	c, front := startFronted(t)
	load := startTraffic(front, "")
	_, followers := c.awaitKeepingUp()
	flipped, deleted := followers[0], followers[1]

	flipped.Stop()
	flipIndexes(t, flipped)
	flipped.SetFlag("--scrub-interval", "200ms")
	flipped.Start()
	flipped.Await("it rebuilds", func() bool { return strings.Contains(flipped.Logs(), "rebuilding them") })
	c.awaitKeepingUp()

	testkit.Must(t, os.RemoveAll(deleted.Path("data/meta")))
	awaitRepaired(t, deleted, 0)
	deleted.Await("it rebuilds", func() bool { return strings.Contains(deleted.Logs(), "rebuilding them") })
	load.goesOn()
	c.awaitKeepingUp()

	// The node must be able to stop cleanly even before it has noticed that meta is gone.
	testkit.Must(t, os.RemoveAll(deleted.Path("data/meta")))
	flush(deleted)
	load.end()
	for _, box := range followers {
		awaitIndexes(t, box, &load.ledger)
	}
	load.checkFiles(t, "", c.boxes...)
}
