package shard

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"shortring/fsstore"
	"shortring/internal/cluster"
	"shortring/internal/link"
	"shortring/internal/wire"
	"shortring/ring"
	"shortring/shard/internal/meta"
)

// A command is four fields: its kind, a key, and the key's record before and
// after. It carries both because on a replay the store may be ahead of meta,
// and can no longer say what the indexes must forget.
const (
	commandFields = 4
	writeCommand  = "w"
	// bulkCommand is a write that makes no new file.
	bulkCommand = "b"
)

// writesPerWorker is the least work that is worth another goroutine.
const writesPerWorker = 8

func appendWrite(commands []byte, key string, before, after []byte, inBulk bool) []byte {
	kind := writeCommand
	if inBulk {
		kind = bulkCommand
	}
	commands = wire.AppendField(wire.AppendField(commands, kind), key)
	return wire.AppendField(wire.AppendField(commands, before), after)
}

// decodeSide decodes one side of a write. An empty one is a key with no record.
func decodeSide(key string, data []byte) (link.Record, error) {
	if len(data) == 0 {
		return link.Record{Key: key}, nil
	}
	return link.Decode(key, data)
}

// machine applies the log to the store and to meta.
type machine struct {
	store   *fsstore.Store
	meta    *meta.DB
	logger  *slog.Logger
	catalog *cluster.Copy
	feed    *changeFeed
	// metaLost says that meta lacks entries which the log no longer holds.
	metaLost bool
	// replayed says that the store can no longer be ahead of the entry being applied.
	replayed atomic.Bool
}

// Apply implements journal.Machine.
func (m *machine) Apply(index uint64, entry []byte) error {
	commands, err := wire.Fields(entry, commandFields)
	if err != nil {
		return err
	}
	changes := make([]meta.Change, len(commands))
	stored := make([][]byte, len(commands))
	for i, command := range commands {
		kind, key, before, after := command[0], string(command[1]), command[2], command[3]
		if string(kind) != writeCommand && string(kind) != bulkCommand {
			return fmt.Errorf("unknown command %q", kind)
		}
		var beforeErr, afterErr error
		changes[i].Before, beforeErr = decodeSide(key, before)
		changes[i].After, afterErr = decodeSide(key, after)
		if err := errors.Join(beforeErr, afterErr); err != nil {
			return err
		}
		stored[i], changes[i].After.InBulk = after, string(kind) == bulkCommand
	}
	// Announced even if a write fails, since others of the entry may have been made.
	writeErr := m.writeAll(changes, stored)
	if writeErr == nil {
		writeErr = m.adoptCatalog(changes)
	}
	m.announce(changes)
	if writeErr != nil || m.metaLost {
		return writeErr
	}
	return m.meta.Apply(index, changes)
}

// adoptCatalog puts a new catalog in force before its write is acknowledged.
func (m *machine) adoptCatalog(changes []meta.Change) error {
	for _, change := range changes {
		if change.After.Key == cluster.CatalogKey {
			catalog, err := cluster.CatalogIn(change.After)
			if err != nil {
				return err
			}
			m.catalog.Adopt(catalog)
		}
	}
	return nil
}

func (m *machine) announce(changes []meta.Change) {
	news := make([]wire.Change, 0, len(changes))
	for _, change := range changes {
		if change.After.Revision > 0 { // a key that is dropped lives on elsewhere, unchanged
			news = append(news, wire.Change{Key: change.After.Key, Revision: change.After.Revision})
		}
	}
	m.feed.publish(news)
}

// writeAll shares the files among the cores by ring, which keeps each key's writes in order.
func (m *machine) writeAll(changes []meta.Change, stored [][]byte) error {
	workers := min(runtime.GOMAXPROCS(0), 1+len(changes)/writesPerWorker)
	var group errgroup.Group
	for worker := range workers {
		group.Go(func() error {
			for i, change := range changes {
				if ring.Of(change.After.Key)%workers != worker {
					continue
				}
				if err := m.write(change.After, stored[i]); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

// write stores a record unless an intact one as new is there, so a replay
// mends what a crash tore, and never takes a link back to an older state.
func (m *machine) write(record link.Record, data []byte) error {
	if len(data) == 0 {
		return m.store.Delete(record.Key)
	}
	if !m.replayed.Load() && m.holdsAsNew(record) {
		return nil
	}
	if record.InBulk {
		return m.store.PutPacked(record.Key, data)
	}
	return m.store.Put(record.Key, data)
}

func (m *machine) holdsAsNew(record link.Record) bool {
	data, err := m.store.Get(record.Key)
	if err != nil {
		return false
	}
	held, err := link.Decode(record.Key, data)
	return err == nil && held.Revision >= record.Revision
}

// Checkpoint implements journal.Machine.
func (m *machine) Checkpoint() error {
	return errors.Join(m.store.Sync(), m.meta.Sync())
}

// rebuildLostMeta must run when the store is exactly at index, and nothing writes.
func (m *machine) rebuildLostMeta(ctx context.Context, index uint64) error {
	if !m.metaLost {
		return nil
	}
	m.logger.Warn("the indexes are missing or old; rebuilding them from the links")
	m.metaLost = false
	return m.meta.Rebuild(index, func(add func(link.Record) error) error {
		for _, prefix := range []byte(cluster.AllPrefixes) {
			err := m.store.Walk(prefix, func(key string, data []byte, err error) error {
				var record link.Record
				if err == nil {
					record, err = link.Decode(key, data)
				}
				if err != nil {
					m.logger.Error("a record cannot be read, and is left out of lists", "key", key, "cause", err)
					return nil
				}
				return errors.Join(add(record), ctx.Err())
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
}
