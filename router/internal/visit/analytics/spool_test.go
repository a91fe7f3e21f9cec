package analytics

import (
	"context"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/valyala/fasthttp"

	"shortring/internal/clicks"
	"shortring/internal/cluster"
	"shortring/internal/testkit"
	"shortring/internal/wire"
	"shortring/router/internal/edge/visitor"
)

// These are the states of a flakyShard. shardStates is their number.
const (
	shardUp = iota
	shardDown
	shardLosesAnswers
	shardStates
)

// flakyShard is a shard that can be down, or can count a batch and lose the answer. Like a real shard, it counts each
// sequence number of a sender only once.
type flakyShard struct {
	mu     sync.Mutex
	state  int
	last   map[string]int64
	clicks int64
}

func newFlakyShard(state int) *flakyShard {
	return &flakyShard{state: state, last: map[string]int64{}}
}

func (s *flakyShard) Tally(_ context.Context, batch clicks.Batch) error {
	time.Sleep(10 * time.Millisecond)
	s.mu.Lock()
	defer s.mu.Unlock()
	senderID := fmt.Sprint(batch.Prefix, batch.Sender)
	if s.state != shardDown && batch.Sequence > s.last[senderID] {
		s.last[senderID] = batch.Sequence
		s.clicks += batch.Events
	}
	if s.state != shardUp {
		return wire.ErrNoLeader
	}
	return nil
}

func (s *flakyShard) setState(state int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.state = state
}

// shardConnection connects one run of a recorder to its shard. Closing cut makes every call fail, which simulates a
// crash of that run.
type shardConnection struct {
	shard Shards
	cut   chan struct{}
}

func (c shardConnection) Tally(ctx context.Context, batch clicks.Batch) error {
	select {
	case <-c.cut:
		return wire.ErrNoLeader
	default:
		return c.shard.Tally(ctx, batch)
	}
}

// spoolRun is one run of a recorder that has a spool. It must be used inside a synctest bubble.
type spoolRun struct {
	*Recorder
	t               *testing.T
	shardConnection shardConnection
}

func startSpoolRun(t *testing.T, shard Shards, dir string, clock func() time.Time) spoolRun {
	t.Helper()
	catalog := &cluster.Copy{}
	catalog.Adopt(cluster.NewCatalog(testkit.NodeID))
	connection := shardConnection{shard: shard, cut: make(chan struct{})}
	return spoolRun{t: t, shardConnection: connection, Recorder: Start(Config{
		Shards: connection, Catalog: catalog, Locator: &visitor.Locator{}, Agents: visitor.NewAgents(),
		Spool:  filepath.Join(dir, cluster.SpoolFile),
		TimeOf: func(*fasthttp.RequestCtx) time.Time { return clock() },
		Clock:  clock, Logger: testkit.Logger(t), Metrics: prometheus.NewRegistry(),
	})}
}

// crash simulates a crash of the run. It returns a copy of the data folder as it is now, and cuts the run off from the
// shard, so that nothing that the run does afterwards has any effect.
func (s spoolRun) crash() (dir string) {
	s.t.Helper()
	synctest.Wait()
	close(s.shardConnection.cut)
	dir = s.t.TempDir()
	testkit.Must(s.t, os.CopyFS(dir, os.DirFS(filepath.Dir(s.config.Spool))))
	s.Close()
	return dir
}

func filesIn(t *testing.T, dir string) []string {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(dir, cluster.SpoolFile+spoolSuffix, "*"))
	testkit.Must(t, err)
	return files
}

// drain runs a recorder on a folder until it has sent all that it can.
func drain(t *testing.T, shard *flakyShard, dir string) SpoolTrouble {
	t.Helper()
	shard.setState(shardUp)
	run := startSpoolRun(t, shard, dir, time.Now)
	time.Sleep(time.Minute)
	run.Close()
	testkit.Equal(t, "files that are left", len(filesIn(t, dir)), 0)
	return run.senders.spool.trouble()
}

func TestClicksOlderThanFiveSecondsCountOnceAfterAnyCrashes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		random := rand.New(rand.NewPCG(1, 2))
		shard := newFlakyShard(shardDown)
		dir := t.TempDir()
		var clicked int64
		for range 25 {
			run := startSpoolRun(t, shard, dir, time.Now)
			for range random.IntN(4) {
				shard.setState(random.IntN(shardStates))
				for range random.IntN(6) {
					click(run.Recorder, fmt.Sprint("ab"[random.IntN(2):][:1], random.IntN(3)), 1)
					clicked++
					time.Sleep(time.Duration(random.IntN(900)) * time.Millisecond)
				}
			}
			time.Sleep(5 * time.Second)
			shard.setState(random.IntN(shardStates))
			time.Sleep(time.Duration(random.IntN(300)) * time.Millisecond)
			dir = run.crash()
		}
		testkit.Equal(t, "trouble", drain(t, shard, dir), SpoolTrouble{})
		testkit.Equal(t, "clicks", shard.clicks, clicked)
	})
}

func TestACrashLosesFiveSecondsAtMostWhenSendsAreRarest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shard := newFlakyShard(shardDown)
		run := startSpoolRun(t, shard, t.TempDir(), time.Now)
		const links = int64(maxSendInterval / sendIntervalPerTally)
		for i := range links {
			click(run.Recorder, fmt.Sprint("a", i), 1)
		}
		time.Sleep(5 * time.Second)
		drain(t, shard, run.crash())
		testkit.Equal(t, "clicks", shard.clicks, links)
	})
}

func TestAHealthyRouterWritesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		run := startSpoolRun(t, newFlakyShard(shardUp), dir, time.Now)
		for range 50 {
			click(run.Recorder, "a", 1)
			time.Sleep(200 * time.Millisecond)
		}
		run.Close()
		made, err := os.ReadDir(dir)
		testkit.Must(t, err)
		testkit.Equal(t, "files and folders", len(made), 0)
	})
}

func TestALongOutageIsMergedAndCountedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// The shard counts the first batch but loses the answer, so no merge may include that batch.
		shard := newFlakyShard(shardLosesAnswers)
		run := startSpoolRun(t, shard, t.TempDir(), time.Now)
		const rounds = 3 * mergeAfterBatches
		for range rounds {
			click(run.Recorder, "a", 1)
			time.Sleep(minSendInterval)
		}
		time.Sleep(5 * time.Second)
		dir := run.crash()
		data, err := os.ReadFile(filesIn(t, dir)[0])
		testkit.Must(t, err)
		testkit.Equal(t, "few batches are saved", len(decodeRecords(data).batches) < mergeAfterBatches+10, true)
		drain(t, shard, dir)
		testkit.Equal(t, "clicks", shard.clicks, rounds)
	})
}

func aggregatorOf(keys int, name func(i int) string) *aggregator {
	var made aggregator
	for i := range keys {
		event := clicks.Event{Key: name(i), Time: time.Now()}
		row, _ := made.row(tallyKey{key: event.Key, hour: clicks.HourOf(event.Time)}, true)
		made.addToTally(row, &event)
	}
	return &made
}

func TestWhatALargeBacklogRewritesIsBounded(t *testing.T) {
	config := Config{Spool: filepath.Join(testkit.Dir(t), "spool")}
	waiting := backlog{prefix: 'a', clock: time.Now, spool: &spool{config: config}}
	const rounds, keys = 40, 1000
	rewritten := 0
	for round := range rounds {
		waiting.addAggregator(aggregatorOf(keys, func(i int) string { return fmt.Sprintf("a%099d%0100d", round, i) }))
		if waiting.needsMerge() {
			testkit.Must(t, waiting.merge())
			size := waiting.segments[len(waiting.segments)-1].mergedBytes
			testkit.Equal(t, "one merge is small", size < 2*fullSegmentBytes+mergeAfterBytes, true)
			rewritten += size
		}
		testkit.Must(t, waiting.save())
	}
	testkit.Equal(t, "all merges together rewrite each byte twice at most", rewritten <= 2*waiting.bytes, true)
	testkit.Equal(t, "clicks", waiting.clicks(), rounds*keys)
	for !waiting.empty() {
		waiting.dropFirst()
	}
	testkit.Equal(t, "bytes that are left", waiting.bytes, 0)
}

// batchesOf returns batches of one sender that hold 1, 2, 4… clicks.
func batchesOf(prefixes string) (batches []clicks.Batch) {
	for i, prefix := range []byte(prefixes) {
		batch := clicks.Batch{Prefix: prefix, Sender: 7, Sequence: int64(i + 1), Made: clicks.HourOf(time.Now())}
		tally := clicks.Tally{Summary: clicks.Summary{Clicks: 1 << i}}
		batch.Add(string(prefix), batch.Made, tally.AppendTo(nil))
		batches = append(batches, batch)
	}
	return batches
}

func TestEveryFlippedBitIsNoticedAndCostsOneBatch(t *testing.T) {
	data := encodeRecords(batchesOf("aaa"))
	for bit := range 8 * len(data) {
		data[bit/8] ^= 1 << (bit % 8)
		content := decodeRecords(data)
		data[bit/8] ^= 1 << (bit % 8)
		got := [2]int{len(content.batches), content.damagedBytes}
		testkit.Equal(t, fmt.Sprint("batches and damaged bytes at bit ", bit), got, [2]int{2, len(data) / 3})
	}
	for length := range data {
		content := decodeRecords(data[:length])
		testkit.Equal(t, "batches before a cut", len(content.batches), length/(len(data)/3))
		testkit.Equal(t, "the cut is noticed", content.truncated, length%(len(data)/3) != 0)
	}
}

func TestTheFileOfAnEarlierReleaseIsSentOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		data := append([]byte{1}, wire.EncodeBatches(batchesOf("aab"))...)
		data = binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data))
		shard := newFlakyShard(shardLosesAnswers)
		dir := t.TempDir()
		// The second round simulates a start after a crash that came before the old file was removed.
		for range 2 {
			testkit.Must(t, os.WriteFile(filepath.Join(dir, cluster.SpoolFile), data, 0o600))
			run := startSpoolRun(t, shard, dir, time.Now)
			time.Sleep(time.Second)
			dir = run.crash()
		}
		testkit.Equal(t, "trouble", drain(t, shard, dir), SpoolTrouble{})
		testkit.Equal(t, "clicks", shard.clicks, 7)

		data[5] ^= 1
		testkit.Must(t, os.WriteFile(filepath.Join(dir, cluster.SpoolFile), data, 0o600))
		testkit.Equal(t, "trouble with a damaged one", drain(t, shard, dir), SpoolTrouble{Damaged: true})
	})
}

func TestAStartWithAClockFarAheadLeavesTheSpoolAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shard := newFlakyShard(shardDown)
		dir := t.TempDir()
		run := startSpoolRun(t, shard, dir, time.Now)
		click(run.Recorder, "a", 3)
		run.Close()

		shard.setState(shardUp)
		startSpoolRun(t, shard, dir, func() time.Time { return time.Now().AddDate(1, 0, 0) }).Close()
		testkit.Equal(t, "clicks that seem too old to be recognised as duplicates", shard.clicks, 0)
		drain(t, shard, dir)
		testkit.Equal(t, "clicks once the clock is right", shard.clicks, 3)
	})
}

func TestASpoolThatCannotBeWrittenIsReportedAndTriedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shard := newFlakyShard(shardDown)
		dir := t.TempDir()
		run := startSpoolRun(t, shard, dir, time.Now)
		obstacle := run.senders.spool.dir()
		testkit.Must(t, os.WriteFile(obstacle, nil, 0o600))
		click(run.Recorder, "a", 3)
		time.Sleep(5 * time.Second)
		testkit.Equal(t, "trouble", run.senders.spool.trouble(), SpoolTrouble{Failing: true})

		testkit.Must(t, os.Remove(obstacle))
		time.Sleep(5 * time.Second)
		testkit.Equal(t, "trouble once it is repaired", run.senders.spool.trouble(), SpoolTrouble{})
		drain(t, shard, run.crash())
		testkit.Equal(t, "clicks", shard.clicks, 3)
	})
}
