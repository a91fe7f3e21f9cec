package cache

import (
	"context"
	"hash/maphash"
	"math"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"

	"shortring/internal/link"
	"shortring/internal/testkit"
	"shortring/internal/testkit/shardtest"
	"shortring/internal/wire"
)

// slowShard holds back the answer to its first read until it is released.
type slowShard struct {
	wire.Shard
	reads         atomic.Int32
	read, release chan struct{}
}

func (s *slowShard) Peek(ctx context.Context, keys []string) ([]wire.Result, error) {
	results, err := s.Shard.Peek(ctx, keys)
	if s.reads.Add(1) == 1 {
		close(s.read)
		<-s.release
	}
	return results, err
}

func (s *slowShard) StreamID(byte) uint64 {
	return 1
}

func start(t *testing.T) (*Cache, *slowShard) {
	t.Helper()
	shard := &slowShard{Shard: shardtest.Start(t), read: make(chan struct{}), release: make(chan struct{})}
	c, err := New(shard, 1<<20, prometheus.NewRegistry())
	testkit.Must(t, err)
	t.Cleanup(c.Close)
	return c, shard
}

func write(t *testing.T, c *Cache, url string, revision uint64) {
	t.Helper()
	_, err := wire.Put(t.Context(), c.source.(wire.Records), link.Record{Key: "k", URL: url, Revision: revision, State: link.Active})
	testkit.Must(t, err)
	c.Invalidate("k", revision)
}

func fetch(t *testing.T, c *Cache) string {
	t.Helper()
	entry, err := c.Fetch("k")
	if err != nil {
		t.Error(err)
		return ""
	}
	return entry.Location
}

// oneLink answers every read with one record, without the goroutines of a real shard.
type oneLink struct {
	wire.Shard
	url string
}

func (oneLink) StreamID(byte) uint64 { return 1 }

func (l oneLink) Peek(context.Context, []string) ([]wire.Result, error) {
	data, err := link.Record{URL: l.url, Revision: 1, State: link.Active}.Encode()
	return []wire.Result{{Data: data}}, err
}

func TestConcurrentMissesShareOneRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const visitors = 50
		shard := &slowShard{Shard: oneLink{url: "https://example.com/"}, read: make(chan struct{}), release: make(chan struct{})}
		c, err := New(shard, 1<<20, prometheus.NewRegistry())
		testkit.Must(t, err)
		defer c.Close()
		var group sync.WaitGroup
		for range visitors {
			group.Go(func() { testkit.Equal(t, "location", fetch(t, c), "https://example.com/") })
		}
		synctest.Wait() // A miss is counted before its visitor joins the read, so counting them would not do.
		close(shard.release)
		group.Wait()
		testkit.Equal(t, "misses", testutil.ToFloat64(c.misses), visitors)
		testkit.Equal(t, "reads", shard.reads.Load(), 1)
	})
}

func TestWriteInvalidatesAFetchUnderWay(t *testing.T) {
	for name, revision := range map[string]uint64{"create": 1, "edit": 2} {
		t.Run(name, func(t *testing.T) {
			c, shard := start(t)
			if revision == 2 {
				write(t, c, "https://example.com/old", 1)
			}
			var early sync.WaitGroup
			early.Go(func() { fetch(t, c) })
			<-shard.read
			write(t, c, "https://example.com/new", revision)
			testkit.Equal(t, "a later visit", fetch(t, c), "https://example.com/new")

			c.entries.Wait()
			close(shard.release) // The old answer is cached after the new one.
			early.Wait()
			c.entries.Wait()
			if entry := c.Peek([]byte("k")); entry != nil && entry.Location != "https://example.com/new" {
				t.Errorf("the cache holds %+v", entry)
			}
		})
	}
}

func TestCreatesDoNotInvalidateCachedLinks(t *testing.T) {
	c, shard := start(t)
	close(shard.release)
	write(t, c, "https://example.com/", 1)
	fetch(t, c)
	c.entries.Wait()
	c.Invalidate("k", 1) // A create of another key on the same stripe would do this.
	testkit.Equal(t, "cached", c.Peek([]byte("k")) != nil, true)
}

func TestAbsenceIsCachedForAWhileOnly(t *testing.T) {
	c, shard := start(t)
	close(shard.release)
	fetch(t, c)
	c.entries.Wait()
	if ttl, cached := c.entries.GetTTL(maphash.String(c.seed, "k")); !cached || ttl == 0 || ttl > absentTTL {
		t.Errorf("cached: %v, for %v", cached, ttl)
	}
}

func TestKeysWithOneHashAreToldApart(t *testing.T) {
	c, _ := start(t)
	c.entries.Set(maphash.String(c.seed, "k"), &Entry{key: "other", State: link.Active}, 1)
	c.entries.Wait()
	testkit.Equal(t, "entry", c.Peek([]byte("k")), nil)
}

func TestEditsOnOtherPrefixesInvalidateNothing(t *testing.T) {
	c, shard := start(t)
	close(shard.release)
	write(t, c, "https://example.com/", 1)
	fetch(t, c)
	c.entries.Wait()
	for i := range 20 * stripes {
		c.Invalidate("a"+strconv.Itoa(i), 2)
	}
	testkit.Equal(t, "cached", c.Peek([]byte("k")) != nil, true)
}

// inRistretto reports whether ristretto has an entry for the key, once it has done all that it was told.
func inRistretto(c *Cache, key string) bool {
	c.entries.Wait()
	_, found := c.entries.GetTTL(maphash.String(c.seed, key))
	return found
}

func TestPlainLinkIsCachedAtOnceAndReachesRistrettoWhenHot(t *testing.T) {
	c, shard := start(t)
	close(shard.release)
	write(t, c, "https://example.com/old", 1)
	fetch(t, c)
	key := []byte("k")
	for range hitsToBeHot {
		testkit.Equal(t, "in ristretto too early", inRistretto(c, "k"), false)
		testkit.Equal(t, "cached", c.Peek(key) != nil, true)
	}
	testkit.Equal(t, "in ristretto", inRistretto(c, "k"), true)
	testkit.Equal(t, "each hit gets the same entry", c.Peek(key), c.Peek(key))

	write(t, c, "https://example.com/new", 2)
	testkit.Equal(t, "the entry after an edit", c.Peek(key), nil)
	fetched, err := c.Fetch("k")
	testkit.Must(t, err)
	testkit.Equal(t, "it stays hot", c.Peek(key), fetched)
}

func TestScanLeavesHotLinksCached(t *testing.T) {
	const hot = 100
	c := cacheOfURLs(t, 1<<20, 100)
	heat(t, c, hot)
	for number := range 60_000 { // This is about seven times what the flat tier holds.
		visitNumber(t, c, hot+number)
	}
	for number := range hot {
		testkit.Equal(t, "a hot link is cached", peekNumber(c, number), true)
	}
}

func TestCounterThatHasGrownLargeStillInvalidates(t *testing.T) {
	c := cacheOfURLs(t, 64<<10, 100)
	edits := &c.stripe("k", maphash.String(c.seed, "k")).edits
	edits.Store(math.MaxUint32)
	for _, raise := range []uint32{1, 1 << 7, 1 << 8, 1 << 16, 1 << 24, 1 << 31} {
		fetch(t, c)
		testkit.Equal(t, "cached", c.Peek([]byte("k")) != nil, true)
		edits.Add(raise)
		testkit.Equal(t, "the entry", c.Peek([]byte("k")), nil)
	}
}
