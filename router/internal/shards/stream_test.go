package shards_test

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"shortring/internal/cluster"
	"shortring/internal/format"
	"shortring/internal/link"
	"shortring/internal/peers"
	"shortring/internal/testkit"
	"shortring/internal/testkit/shardtest"
	"shortring/internal/wire"
	"shortring/router/internal/shards"
	"shortring/router/internal/visit/cache"
)

const streamKey = "a-link"

// hookedShard is a real shard whose next call a test can take over.
type hookedShard struct {
	wire.Shard
	afterGet   atomic.Pointer[func()]
	takePut    atomic.Pointer[func([]wire.Write)]
	takeStream atomic.Pointer[func(context.Context) error]
}

func (s *hookedShard) Peek(ctx context.Context, keys []string) ([]wire.Result, error) {
	results, err := s.Shard.Peek(ctx, keys)
	if keys[0] == streamKey {
		if hook := s.afterGet.Swap(nil); hook != nil {
			(*hook)()
		}
	}
	return results, err
}

func (s *hookedShard) Put(ctx context.Context, writes []wire.Write) ([]wire.Result, error) {
	if hook := s.takePut.Swap(nil); hook != nil {
		(*hook)(writes)
		return nil, wire.ErrUnavailable
	}
	return s.Shard.Put(ctx, writes)
}

func (s *hookedShard) Watch(ctx context.Context, receive func(wire.News) error) error {
	if hook := s.takeStream.Load(); hook != nil {
		return (*hook)(ctx)
	}
	return s.Shard.Watch(ctx, func(news wire.News) error {
		if s.takeStream.Load() != nil {
			return wire.ErrUnavailable
		}
		return receive(news)
	})
}

// streamRig is a router's cache and its shard, with the cluster's network between them.
type streamRig struct {
	t     *testing.T
	shard *hookedShard
	set   *shards.Set
	cache *cache.Cache
	// received is the last revision of streamKey that the stream brought.
	received atomic.Uint64
}

func startStreamRig(t *testing.T) *streamRig {
	t.Helper()
	r := &streamRig{t: t, shard: &hookedShard{Shard: shardtest.Start(t)}}
	router, copied, _ := startCluster(t, r.shard, format.Latest).startNode("router", func(context.Context, *http.ServeMux) {})

	var err error
	r.set = shards.New(&wire.Directory{Self: router.Self(), Peers: router}, copied, testkit.Logger(t), prometheus.NewRegistry())
	r.cache, err = cache.New(r.set, 1<<20, prometheus.NewRegistry())
	testkit.Must(t, err)
	r.set.Start(func(key string, revision uint64) {
		r.cache.Invalidate(key, revision)
		if key == streamKey {
			r.received.Store(revision)
		}
	})
	t.Cleanup(func() {
		r.set.Close()
		r.cache.Close()
	})
	r.awaitStream(true)
	return r
}

func (r *streamRig) awaitStream(received bool) {
	r.t.Helper()
	testkit.Eventually(r.t, "the stream begins or ends", func() bool { return (r.set.StreamID(cluster.Root) != 0) == received })
}

func streamRecord(revision uint64, url string) link.Record {
	return link.Record{Key: streamKey, URL: url, Revision: revision, State: link.Active}
}

// store writes straight to the shard. It returns when the router has received the change, or knows that it may have
// missed it.
func (r *streamRig) store(record link.Record) {
	r.t.Helper()
	_, err := wire.Put(r.t.Context(), r.shard.Shard, record)
	testkit.Must(r.t, err)
	streamID := r.set.StreamID(cluster.Root)
	testkit.Eventually(r.t, "the router hears", func() bool {
		return r.received.Load() == record.Revision || streamID == 0 || r.set.StreamID(cluster.Root) != streamID
	})
}

// cached visits the key until it is a hit, and returns where that leads.
func (r *streamRig) cached() string {
	r.t.Helper()
	var entry *cache.Entry
	testkit.Eventually(r.t, "the key is cached", func() bool {
		entry = r.cache.Peek([]byte(streamKey))
		if entry == nil {
			_, _ = r.cache.Fetch(streamKey) // A failure is tried again.
		}
		return entry != nil
	})
	return entry.Location
}

func TestFetchThatAnEditOvertakesIsNotKept(t *testing.T) {
	t.Parallel()
	r := startStreamRig(t)
	// The first round overtakes an "absent", and the second a link.
	for i, url := range []string{"https://example.com/first", "https://example.com/second"} {
		read, release, fetched := make(chan struct{}), make(chan struct{}), make(chan struct{})
		r.shard.afterGet.Store(new(func() {
			close(read)
			<-release
		}))
		go func() {
			defer close(fetched)
			for r.shard.afterGet.Load() != nil {
				_, _ = r.cache.Fetch(streamKey) // Either answer would be right.
			}
		}()
		<-read
		r.store(streamRecord(uint64(i+1), url))
		close(release)
		<-fetched
		testkit.Equal(t, "the cached link", r.cached(), url)
	}
}

func TestWriteAppliedAfterItsCallerGaveUpInvalidatesTheCache(t *testing.T) {
	t.Parallel()
	r := startStreamRig(t)
	r.store(streamRecord(1, "https://example.com/old"))
	held := make(chan link.Record, 1)
	r.shard.takePut.Store(new(func(writes []wire.Write) { held <- writes[0].Record }))
	var err error
	testkit.Eventually(t, "the write gets to the shard", func() bool {
		_, err = wire.Put(t.Context(), r.set, streamRecord(2, "https://example.com/late"))
		return !wire.Refused(err)
	})
	testkit.Equal(t, "the write failed", errors.Is(err, wire.ErrUnavailable), true)
	testkit.Equal(t, "the cached link meanwhile", r.cached(), "https://example.com/old")

	r.store(<-held)
	testkit.Equal(t, "the cached link", r.cached(), "https://example.com/late")
}

func TestEditBetweenTwoStreamsShows(t *testing.T) {
	t.Parallel()
	r := startStreamRig(t)
	r.store(streamRecord(1, "https://example.com/old"))
	testkit.Equal(t, "the cached link", r.cached(), "https://example.com/old")

	r.shard.takeStream.Store(new(func(context.Context) error { return wire.ErrUnavailable }))
	r.awaitStream(false)
	r.store(streamRecord(2, "https://example.com/unheard"))
	r.shard.takeStream.Store(nil)
	r.awaitStream(true)
	testkit.Equal(t, "the cached link", r.cached(), "https://example.com/unheard")
}

// Calls to a dead host on a LAN time out, except for a "no route" error every few seconds. If the router took that for
// a sign of life, visits to cached links would wait again.
func TestSilentShardIsSparedCallsUntilItIsHeard(t *testing.T) {
	t.Parallel()
	r := startStreamRig(t)
	var tries atomic.Int32
	r.shard.takeStream.Store(new(func(ctx context.Context) error {
		if tries.Add(1) != 2 {
			<-ctx.Done()
		}
		return wire.ErrUnavailable
	}))
	testkit.Eventually(t, "the router has tried three times", func() bool { return tries.Load() >= 3 })
	_, err := wire.Get(t.Context(), r.set, streamKey)
	testkit.Equal(t, "the call was not made", errors.Is(err, peers.ErrUnreachable), true)

	r.shard.takeStream.Store(nil)
	testkit.Eventually(t, "calls are made again", func() bool {
		_, err := wire.Get(t.Context(), r.set, streamKey)
		return errors.Is(err, wire.ErrAbsent)
	})
}
