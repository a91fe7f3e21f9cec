// Package shard is the daemon of one prefix: its log, its records and its indexes.
//
// Every write goes through the log and is acknowledged only once it is durable
// there. Reads go straight to the store, and go on when the log cannot; but
// only a shard that has applied its whole log calls a key absent.
package shard

import (
	"cmp"
	"context"
	"errors"
	"log/slog"

	"github.com/prometheus/client_golang/prometheus"

	"shortring/fsstore"
	"shortring/internal/cluster"
	"shortring/shard/internal/journal"
	"shortring/shard/internal/meta"
)

// defaultCheckpointBytes is about 50,000 links: a second or two of replay.
const defaultCheckpointBytes = 12 << 20

// Config is what a shard needs to run.
type Config struct {
	Folder  *cluster.Folder
	Logger  *slog.Logger
	Metrics prometheus.Registerer
	// CheckpointBytes is how much log may gather before it is cut. 0 picks the default.
	CheckpointBytes int64
}

// Shard implements the calls that routers make. It is safe for concurrent use.
type Shard struct {
	logger  *slog.Logger
	store   *fsstore.Store
	meta    *meta.DB
	journal *journal.Journal
	locks   keyLocks
}

// Open opens the shard in a folder that has an identity. It returns when the
// log has been replayed, and the shard takes writes.
func Open(ctx context.Context, config Config) (*Shard, error) {
	s := &Shard{logger: config.Logger}
	if err := s.open(ctx, config); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	s.registerMetrics(config.Metrics)
	return s, nil
}

func (s *Shard) open(ctx context.Context, config Config) (err error) {
	if s.store, err = fsstore.Open(config.Folder.Path(".")); err != nil {
		return err
	}
	if s.meta, err = meta.Open(config.Folder.Path("meta"), s.logger); err != nil {
		return err
	}
	machine := &machine{store: s.store, meta: s.meta, logger: s.logger}
	_, catalogErr := s.store.Get(cluster.CatalogKey)
	s.journal, err = journal.Open(journal.Config{
		Dir:             config.Folder.Path("log"),
		Node:            config.Folder.Identity.Node,
		Machine:         machine,
		Fresh:           s.meta.Totals().Index == 0 && errors.Is(catalogErr, fsstore.ErrAbsent),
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
	return machine.rebuildLostMeta(ctx, s.journal.Applied())
}

// Fresh reports whether the shard has never stored anything.
func (s *Shard) Fresh() bool {
	return s.journal.Applied() == 0
}

// Close stops the shard. No other call may be under way.
func (s *Shard) Close() error {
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
