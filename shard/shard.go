// Package shard is the daemon of one prefix: its log, its records and its indexes.
//
// Every write goes through the log and is acknowledged only once it is durable
// there. Reads go straight to the store, and go on when the log cannot; but
// only a shard that has applied its whole log, and that the catalog names for
// the key's prefix, calls a key absent.
package shard

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/semaphore"

	"shortring/fsstore"
	"shortring/internal/cluster"
	"shortring/internal/disk"
	"shortring/internal/wire"
	"shortring/shard/internal/journal"
	"shortring/shard/internal/meta"
)

const (
	// defaultCheckpointBytes is about 50,000 links: a second or two of replay.
	defaultCheckpointBytes = 12 << 20

	defaultCacheBytes = 64 << 20
	defaultCapacity   = 1_000_000_000
	defaultOpenNextAt = 0.8
)

// Config is what a shard needs to run.
type Config struct {
	Folder  *cluster.Folder
	Catalog *cluster.Copy
	Logger  *slog.Logger
	Metrics prometheus.Registerer

	// The rest have defaults.

	// Capacity is the number of records at which the fill ratio is 1.
	Capacity int64
	// OpenNextAt is the fill ratio at which the root opens the next prefix.
	OpenNextAt float64
	// ReserveBytes is the free space below which new links are refused.
	ReserveBytes int64
	// LooseLimit is how many links may be files, or fsstore.NeverPack. If it is nil, the volume decides.
	LooseLimit *int64
	// CacheBytes bounds the memory for blocks of the pack and the indexes.
	CacheBytes int64
	// CheckpointBytes is how much log may gather before it is cut.
	CheckpointBytes int64
}

// Shard implements the calls that routers make. It is safe for concurrent use.
type Shard struct {
	node       string
	prefix     byte
	founder    bool
	capacity   int64
	openNextAt float64
	looseLimit int64

	logger  *slog.Logger
	catalog *cluster.Copy
	store   *fsstore.Store
	meta    *meta.DB
	journal *journal.Journal
	volume  volume
	gate    *semaphore.Weighted
	locks   keyLocks
	changes changeFeed
	// searching is held by the one list that is passing over many links.
	searching chan struct{}
	packing   packing

	joinError atomic.Pointer[string]
	running   context.Context
	stop      context.CancelFunc
	duties    sync.WaitGroup
}

// Open opens the shard in a folder that has an identity. It returns when the
// log has been replayed, and the shard takes writes.
func Open(ctx context.Context, config Config) (*Shard, error) {
	identity := config.Folder.Identity
	s := &Shard{
		node: identity.Node, prefix: identity.Prefix[0], founder: identity.Founder,
		capacity: cmp.Or(config.Capacity, defaultCapacity), openNextAt: cmp.Or(config.OpenNextAt, defaultOpenNextAt),
		logger: config.Logger, catalog: config.Catalog, gate: semaphore.NewWeighted(wholeGate), searching: make(chan struct{}, 1),
		volume: volume{dir: config.Folder.Path("."), reserveBytes: config.ReserveBytes},
	}
	s.running, s.stop = context.WithCancel(context.Background())
	if err := s.open(ctx, config); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	config.Metrics.MustRegister(collector{s})
	return s, nil
}

func (s *Shard) open(ctx context.Context, config Config) (err error) {
	if s.looseLimit, err = looseLimit(config); err != nil {
		return err
	}
	cacheBytes := cmp.Or(config.CacheBytes, defaultCacheBytes)
	if s.store, err = openStore(config.Folder, fsstore.Options{
		LooseLimit: s.looseLimit, CacheBytes: cacheBytes * 3 / 4, HasRoom: s.volume.hasRoomToPack, Logger: s.logger,
	}); err != nil {
		return err
	}
	if s.meta, err = meta.Open(config.Folder.Path("meta"), meta.Options{Disk: &disk.Real{}, CacheBytes: cacheBytes / 4, Logger: s.logger}); err != nil {
		return err
	}
	machine := &machine{store: s.store, meta: s.meta, logger: s.logger, catalog: s.catalog, feed: &s.changes}
	_, catalogErr := s.store.Get(cluster.CatalogKey)
	named := s.catalog.Current() != nil && s.catalog.Current().PrefixOn(s.node) != 0
	s.journal, err = journal.Open(journal.Config{
		Dir:             config.Folder.Path("log"),
		Node:            config.Folder.Identity.Node,
		Machine:         machine,
		Fresh:           s.meta.Totals().Index == 0 && errors.Is(catalogErr, fsstore.ErrAbsent) && !named,
		CheckpointBytes: cmp.Or(config.CheckpointBytes, defaultCheckpointBytes),
		Logger:          s.logger,
	})
	if err != nil {
		return err
	}
	machine.metaLost = s.meta.Totals().Index < s.journal.Applied()
	if err := s.journal.Start(); err != nil {
		return err
	}
	if err := s.journal.AwaitLead(ctx); err != nil {
		return err
	}
	machine.replayed.Store(true)
	return machine.rebuildLostMeta(ctx, s.journal.Applied())
}

// BeginDuties starts the work that involves other nodes: the handover of parked
// keys, and on the root the opening of prefixes. It goes on until Close.
func (s *Shard) BeginDuties(nodes *wire.Directory) {
	ctx := s.running
	if !s.founder {
		s.duties.Go(func() {
			s.followCatalog(ctx, func(catalog *cluster.Catalog) error { return s.takeOver(ctx, nodes, catalog) })
		})
		return
	}
	s.duties.Go(func() {
		s.followCatalog(ctx, func(catalog *cluster.Catalog) error {
			return errors.Join(s.catchUpCatalog(ctx, catalog), s.dropHandedOver(ctx, catalog))
		})
	})
	s.duties.Go(func() { s.succeedFullPrefixes(ctx, nodes) })
}

// Fresh reports whether the shard has never stored anything.
func (s *Shard) Fresh() bool {
	return s.journal.Applied() == 0
}

// Close stops the shard. No other call may be under way.
func (s *Shard) Close() error {
	s.stop()
	s.duties.Wait()
	var err error
	if s.journal != nil {
		err = s.journal.Close() // first, since it applies to the others
	}
	if s.meta != nil {
		err = errors.Join(err, s.meta.Close())
	}
	if s.store != nil {
		err = errors.Join(err, s.store.Close())
	}
	return err
}
