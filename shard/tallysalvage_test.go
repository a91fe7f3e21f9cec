package shard

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"shortring/internal/clicks"
	"shortring/internal/disk"
	"shortring/internal/link"
	"shortring/internal/testkit"
	"shortring/internal/wire"
	"shortring/shard/internal/powercut"
	"shortring/shard/internal/state"
)

const (
	clickedLinks = 2000
	// linksInABlock is more than the number of links that share a block of tallies.
	linksInABlock = 300
	salvagingDir  = clicksDir + ".salvaging"
)

// clickMany gives each of many links some clicks in one batch, which it returns.
func (g *group) clickMany(keys []string) clicks.Batch {
	g.t.Helper()
	g.batches++
	batch := clicks.Batch{Prefix: 'k', Sender: 1, Sequence: g.batches, Made: thisHour}
	for i, key := range keys {
		count := int64(1 + i%5)
		batch.Add(key, thisHour, (&clicks.Tally{Summary: clicks.Summary{Clicks: count}}).AppendTo(nil))
		g.clicked[key] += count
	}
	g.tally(batch)
	return batch
}

// clickedGroup is a group with many clicked links. Its replica m has their clicks in two tables, and in no log entry.
type clickedGroup struct {
	*group
	m         *member
	keys      []string
	lastBatch clicks.Batch
}

func startClickedGroup(t *testing.T, voters int, configure func(*member, *Config)) clickedGroup {
	t.Helper()
	g := clickedGroup{group: startGroup(t, voters, configure), keys: numbered("k", clickedLinks)}
	slices.Sort(g.keys)
	g.m = g.members[voters-1]
	for range 2 {
		g.lastBatch = g.clickMany(g.keys)
		g.awaitInSync()
		testkit.Must(t, g.m.state.Checkpoint())
	}
	g.m.stop()
	return g
}

func (m *member) clickFiles(pattern string) []string {
	m.group.t.Helper()
	paths, err := filepath.Glob(filepath.Join(m.dir, clicksDir, pattern))
	testkit.Must(m.group.t, err)
	if len(paths) == 0 {
		m.group.t.Fatal("the clicks have no file " + pattern)
	}
	return paths
}

// lastTableOfClicks returns the newest table that holds more than the store's state.
func (m *member) lastTableOfClicks() string {
	return slices.Max(slices.DeleteFunc(m.clickFiles("*.sst"), func(path string) bool {
		file, err := os.Stat(path)
		return err != nil || file.Size() < 2*clickedLinks
	}))
}

func (m *member) rewrite(path string, change func(content []byte) []byte) {
	m.group.t.Helper()
	content, err := os.ReadFile(path)
	testkit.Must(m.group.t, err)
	testkit.Must(m.group.t, os.WriteFile(path, change(content), 0o600))
}

func (m *member) flipBit(path string, place func(size int) int) {
	m.group.t.Helper()
	m.rewrite(path, func(content []byte) []byte {
		content[place(len(content))] ^= 2
		return content
	})
}

// harmHours damages a block of hourly tallies, which a start does not read.
func (m *member) harmHours() {
	m.flipBit(m.lastTableOfClicks(), func(size int) int { return size / 4 })
}

func (m *member) harmManifestOfClicks() {
	m.flipBit(slices.Max(m.clickFiles("MANIFEST-*")), func(size int) int { return size / 2 })
}

// addBadRow writes a tally that does not decode, as a bug or bad memory would. Its checksum is right.
func (m *member) addBadRow() {
	t := m.group.t
	options := disk.StoreOptions{Disk: &disk.Real{}, Logger: testkit.Logger(t), GuardManifest: true, SpareManifest: true}
	store, err := options.Open(filepath.Join(m.dir, clicksDir), "clicks")
	testkit.Must(t, err)
	rows, err := store.NewIter(nil)
	testkit.Must(t, err)
	rows.SeekGE([]byte("h"))
	testkit.Must(t, errors.Join(store.Merge(rows.Key(), []byte{0xff}, pebble.NoSync), rows.Close(), store.Flush(), store.Close()))
}

// shortLinks returns how many links have fewer clicks than were acknowledged, in their totals or in their tallies.
// It fails the test if any has more.
func (m *member) shortLinks() (short int) {
	t := m.group.t
	t.Helper()
	for key, want := range m.group.clicked {
		results, err := m.Summaries(t.Context(), []string{key})
		testkit.Must(t, err)
		summary, _, err := clicks.CutSummary(results[0].Data)
		testkit.Must(t, err)
		tallied := stats(t, m.replica, wire.StatsQuery{Key: key, Edges: allTime}).Series[0].Clicks
		if summary.Clicks > want || tallied > want {
			t.Fatalf("%s has %d clicks in all and %d in its tallies, want %d", key, summary.Clicks, tallied, want)
		}
		if summary.Clicks < want || tallied < want {
			short++
		}
	}
	return short
}

func scrubbing(_ *member, config *Config) {
	config.ScrubInterval = time.Hour
}

// clickHarms holds each kind of damage, with the least and the most links that it may cost some clicks.
var clickHarms = map[string]struct {
	do          func(m *member)
	least, most int
}{
	"a data block":    {(*member).harmHours, 1, linksInABlock},
	"the first block": {func(m *member) { m.flipBit(m.lastTableOfClicks(), func(int) int { return 10 }) }, 1, linksInABlock},
	"the footer":      {func(m *member) { m.flipBit(m.lastTableOfClicks(), func(size int) int { return size - 20 }) }, 0, 0},
	"a table cut short": {func(m *member) {
		m.rewrite(m.lastTableOfClicks(), func(content []byte) []byte { return content[:len(content)*3/4] })
	}, 0, 0},
	"a table removed": {func(m *member) { testkit.Must(m.group.t, os.Remove(m.lastTableOfClicks())) }, 0, clickedLinks},
	"a row":           {(*member).addBadRow, 0, 0},
	"the manifest":    {(*member).harmManifestOfClicks, 0, 0},
	"the options": {func(m *member) {
		m.rewrite(slices.Max(m.clickFiles("OPTIONS-*")), func(content []byte) []byte {
			return []byte(strings.Replace(string(content), "comparer=l", "comparer=m", 1))
		})
	}, 0, 0},
}

func TestOnlyReplicaLosesOnlyTheClicksThatTheDamageHit(t *testing.T) {
	t.Parallel()
	for name, harm := range clickHarms {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := startClickedGroup(t, 1, scrubbing)
			harm.do(g.m)
			g.m.start()
			g.m.awaitLoss()
			g.tally(g.lastBatch)
			g.clickMany(g.keys)
			short := g.m.shortLinks()
			if short < harm.least || short > harm.most {
				t.Errorf("%d links lack clicks, want %d to %d", short, harm.least, harm.most)
			}
			g.m.acceptLoss()
			g.m.stop()
			testkit.Equal(t, "findings", len(g.m.findings()), 0)
			left, _ := filepath.Glob(filepath.Join(g.m.dir, clicksDir+".*"))
			testkit.Equal(t, "folders that are left over", len(left), 0)
		})
	}
}

func TestReplicaSalvagesItsClicksAndThenCopiesThemAll(t *testing.T) {
	t.Parallel()
	for name, harm := range clickHarms {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := startClickedGroup(t, 3, scrubbing)
			harm.do(g.m)
			// Until it can see that the others have all tallies, it goes on with its own.
			g.m.blind.Store(true)
			g.m.start()
			g.m.awaitLoss()
			g.awaitInSync()
			testkit.Equal(t, "few links lack clicks", g.m.shortLinks() <= harm.most, true)
			g.m.blind.Store(false)
			g.m.supervisor.wake.Ring()
			g.clickMany(g.keys)
			testkit.Eventually(t, "it has copied the tallies", func() bool { return !g.m.state.Health().LacksTallies() })
			g.awaitInSync()
			testkit.Equal(t, "links that lack clicks", g.m.shortLinks(), 0)
		})
	}
}

func TestWhateverMeetsDamagedClicksHasThemSalvaged(t *testing.T) {
	t.Parallel()
	for name, meet := range map[string]func(g clickedGroup){
		"a read": func(g clickedGroup) {
			g.m.start()
			var err error
			for i := 0; i < len(g.keys) && err == nil; i++ {
				_, err = g.m.Stats(g.t.Context(), wire.StatsQuery{Key: g.keys[i], Edges: allTime})
			}
			wantError(g.t, "the stats", err, state.ErrNoTallies)
		},
		"a dump": func(g clickedGroup) {
			g.m.start()
			wantError(g.t, "the dump", g.leader().Dump(g.t.Context(), wire.DumpRequest{}, io.Discard), state.ErrNoTallies)
		},
		"a compaction": func(g clickedGroup) {
			g.m.start()
			testkit.Eventually(g.t, "enough tables have been flushed", func() bool {
				g.click(g.keys[0], 1)
				testkit.Must(g.t, g.m.state.Checkpoint())
				return g.m.state.Health().LacksTallies()
			})
		},
		"a check": func(g clickedGroup) {
			findings, err := g.m.runCheck(true)
			testkit.Must(g.t, err)
			testkit.Equal(g.t, "it is repaired, and the loss is named", len(findings) == 2 && findings[0].Repaired && !findings[1].Repaired, true)
			g.m.start()
			testkit.Equal(g.t, "the start finds them broken", g.m.state.Health().TalliesBroken, false)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := startClickedGroup(t, 1, nil)
			g.m.harmHours()
			meet(g)
			g.m.awaitLoss()
			short := g.m.shortLinks()
			testkit.Equal(t, fmt.Sprint("a few links lack clicks, and not ", short), short > 0 && short <= linksInABlock, true)
			testkit.Equal(t, "links that lack clicks after a restore", g.restore(g.backUp()).shortLinks(), short)
		})
	}
}

func TestTableOfClicksThatIsHarmedUnderARunningReplicaIsSalvaged(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"a table cut short", "a table removed"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := startClickedGroup(t, 1, nil)
			g.m.start()
			g.clickMany(g.keys)
			testkit.Must(t, g.m.state.Checkpoint())
			clickHarms[name].do(g.m)
			// A file that Pebble has open can be read even after it is removed, until the next start.
			if _, err := g.m.Stats(t.Context(), wire.StatsQuery{Prefixes: "k", Edges: allTime}); err == nil {
				g.m.stop()
				g.m.start()
			}
			g.m.awaitLoss()
			testkit.Equal(t, "links that lack clicks", g.m.shortLinks() <= clickHarms[name].most, true)
		})
	}
}

// slowSalvage is the real disk, on which a salvage waits for the test before it puts its store in place.
type slowSalvage struct {
	disk.Real
	ctx     context.Context
	reached chan struct{}
	goOn    chan error
}

func newSlowSalvage(ctx context.Context) *slowSalvage {
	return &slowSalvage{ctx: ctx, reached: make(chan struct{}, 1), goOn: make(chan error)}
}

func (d *slowSalvage) Pebble() vfs.FS {
	return errorfs.Wrap(d.Real.Pebble(), errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind != errorfs.OpRename || filepath.Base(op.Path) != salvagingDir {
			return nil
		}
		d.reached <- struct{}{}
		select {
		case err := <-d.goOn:
			return err
		case <-d.ctx.Done():
			return d.ctx.Err()
		}
	}))
}

func TestLinksAndClicksAreTakenDuringASalvage(t *testing.T) {
	t.Parallel()
	device := newSlowSalvage(t.Context())
	g := startClickedGroup(t, 1, func(_ *member, config *Config) {
		config.disk = device
		config.CheckpointBytes = 1
	})
	g.m.harmManifestOfClicks()
	g.m.start()
	<-device.reached
	for i := range 5 {
		g.write(fmt.Sprint("new", i))
		g.tally(g.clickMany(g.keys))
	}
	erased := newRecord(g.keys[0], 1)
	erased.State = link.Erased
	g.putWrites(wire.Write{Record: erased})
	g.clicked[erased.Key] = 0
	wantError(t, "a dump", g.m.Dump(t.Context(), wire.DumpRequest{}, io.Discard), state.ErrNoTallies)
	device.goOn <- nil
	g.m.awaitLoss()
	testkit.Equal(t, "links that lack clicks", g.m.shortLinks(), 0)
}

func TestRoutersKeepTheirClicksAfterASalvageHasFailed(t *testing.T) {
	t.Parallel()
	device := newSlowSalvage(t.Context())
	g := startClickedGroup(t, 1, func(_ *member, config *Config) { config.disk = device })
	g.m.harmManifestOfClicks()
	g.m.start()
	<-device.reached
	device.goOn <- syscall.EIO
	testkit.Eventually(t, "the salvage has failed", func() bool { return g.m.state.Health().SalvageFailed })
	wantError(t, "a batch", tally(t.Context(), g.m.replica, newBatch(2, 1, "k1", thisHour, 1)), state.ErrNoTallies)
	g.write("new")
	testkit.Must(t, g.m.Dump(t.Context(), wire.DumpRequest{}, io.Discard))
	g.m.stop()
	close(device.goOn)
	g.m.start()
	g.m.awaitLoss()
	g.clickMany(g.keys)
	testkit.Equal(t, "links that lack clicks", g.m.shortLinks(), 0)
}

// The damage costs no click, so any that is missing after a cut is the cut's doing.
func TestPowerCutDuringASalvageLosesNothingMore(t *testing.T) {
	t.Parallel()
	var (
		b       box
		m       *member
		opsLeft atomic.Int64
	)
	random := rand.New(rand.NewPCG(1, 1))
	g := startGroup(t, 1, func(member *member, config *Config) {
		m = member
		if b.disk == nil {
			b.disk = newDiskCutInClicks(t, m.dir, &opsLeft)
		}
		b.plugIn(m, config)
	})
	keys := []string{"k1", "k2", "k3"}
	cuts := 0
	for nth := int64(1); ; nth++ {
		g.clickMany(keys)
		testkit.Must(t, m.state.Checkpoint())
		// These clicks are only in the log.
		g.clickMany(keys)
		b.disk.Cut()
		m.stop()
		testkit.Must(t, b.restore(random))
		removeManifests(t, b.disk.Pebble(), filepath.Join(m.dir, clicksDir))
		opsLeft.Store(nth)
		m.start()
		testkit.Eventually(t, "the salvage ends or is cut", func() bool { return !b.disk.On() || !m.state.Health().TalliesBroken })
		if opsLeft.Swap(0) > 0 {
			break
		}
		cuts++
		m.stop()
		testkit.Must(t, b.restore(random))
		m.start()
		m.awaitLoss()
		testkit.Equal(t, fmt.Sprint("links that lack clicks after a cut at step ", nth), m.shortLinks(), 0)
	}
	testkit.Equal(t, "the salvage was cut at many steps", cuts > 20, true)
}

// newDiskCutInClicks returns a disk that counts opsLeft down at each change to a folder of clicks, other than a write,
// and loses its power when that reaches 0.
func newDiskCutInClicks(t *testing.T, dir string, opsLeft *atomic.Int64) *powercut.Disk {
	t.Helper()
	device, err := powercut.New(dir, func(op powercut.Op) bool {
		counts := op.Kind != powercut.Write && (strings.HasPrefix(op.Path, clicksDir) || op.Path == ".")
		return counts && opsLeft.Add(-1) == 0
	})
	testkit.Must(t, err)
	return device
}

// removeManifests removes a store's manifests, and leaves their spare copies.
func removeManifests(t *testing.T, files vfs.FS, dir string) {
	t.Helper()
	names, err := files.List(dir)
	for _, name := range names {
		if strings.HasPrefix(name, "MANIFEST-") {
			err = errors.Join(err, files.Remove(filepath.Join(dir, name)))
		}
	}
	folder, openErr := files.OpenDir(dir)
	testkit.Must(t, errors.Join(err, openErr))
	testkit.Must(t, errors.Join(folder.Sync(), folder.Close()))
}
