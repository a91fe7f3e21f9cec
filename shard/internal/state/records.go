package state

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"shortring/fsstore"
	"shortring/internal/cluster"
	"shortring/internal/link"
	"shortring/internal/wire"
	"shortring/ring"
)

// lostRecord stands in for a record that is known to exist, but of which this replica has no intact copy.
// It keeps the key taken. No real record begins with these bytes.
var lostRecord = []byte("damaged")

// isLost reports whether stored bytes are lostRecord, with or without a record after it.
func isLost(data []byte) bool {
	return bytes.HasPrefix(data, lostRecord)
}

// markedAsLost returns bytes that are never served, but in which a person can still read a record that may be old.
func markedAsLost(data []byte) []byte {
	if isLost(data) {
		return data
	}
	return slices.Concat(lostRecord, []byte("\n"), data)
}

// read returns a key's stored bytes, or wire.ErrAbsent or wire.ErrUnreadable.
func (s *State) read(key string) ([]byte, error) {
	data, err := s.records.Get(key)
	return s.classifyRead(key, data, err)
}

func (s *State) readRecord(key string) (link.Record, error) {
	data, err := s.read(key)
	if err != nil {
		return link.Record{}, err
	}
	return link.Decode(key, data)
}

// classifyRead turns the result of reading the record store into the record's bytes, wire.ErrAbsent or
// wire.ErrUnreadable. It notes any damage so that it gets repaired.
func (s *State) classifyRead(key string, data []byte, err error) ([]byte, error) {
	newer := s.backlog.get(key)
	switch {
	case len(newer) > 0:
		return newer, nil
	case errors.Is(err, fsstore.ErrAbsent):
		return nil, wire.ErrAbsent
	case err == nil && !isLost(data):
		return data, nil
	case err == nil:
		err = fsstore.ErrDamaged
	case errors.Is(err, fsstore.ErrGone):
		// A file has vanished, and the pack is sound.
	case errors.Is(err, fsstore.ErrDamaged):
		if loose, looseErr := s.records.Loose(key); !loose && looseErr == nil {
			s.damage.notePack()
		}
	}
	if errors.Is(err, fsstore.ErrBadKey) || s.damage.note(key, s.applied.Load()) {
		s.logger.Error("a record cannot be read", "key", key, "cause", err)
	}
	return nil, wire.ErrUnreadable
}

// write stores a record, or removes the key if there is no data. A bulk write makes no new file.
func (s *State) write(key string, data []byte, bulk bool) error {
	switch {
	case len(data) == 0:
		return s.records.Delete(key)
	case bulk:
		return s.records.PutPacked(key, data)
	}
	return s.records.Put(key, data)
}

// isAsNew reports whether a read found an intact record of the same revision as the given one, or a later one.
func isAsNew(record link.Record, data []byte, err error) bool {
	if err != nil {
		return false
	}
	held, err := link.Decode(record.Key, data)
	return err == nil && held.Revision >= record.Revision
}

// walk visits every record of some prefixes. A record that cannot be read is visited with no data.
func (s *State) walk(ctx context.Context, prefixes string, visit func(key string, data []byte) error) error {
	for _, prefix := range []byte(prefixes) {
		err := s.records.Walk(prefix, func(key string, data []byte, err error) error {
			data, _ = s.classifyRead(key, data, err)
			if err := ctx.Err(); err != nil {
				return err
			}
			return visit(key, data)
		})
		if err != nil {
			return s.damage.classifyPackError(err)
		}
	}
	return nil
}

// hasRecords reports whether the stores hold any data. That tells a replica that has lost its log from one that never
// began to copy.
func (s *State) hasRecords(ctx context.Context) bool {
	errFound := errors.New("found one")
	return s.totals().Index > 0 || s.walk(ctx, cluster.AllPrefixes, func(string, []byte) error { return errFound }) != nil
}

// ownsKey reports whether a key belongs on this replica. It is false for a key that the root has handed over, and so
// may rightly have dropped.
func (s *State) ownsKey(key string) bool {
	catalog := s.catalog.Current()
	return catalog == nil || catalog.Owner(ring.Prefix(key)) == s.prefix
}

func (s *State) storedCatalog() (*cluster.Catalog, error) {
	record, err := s.readRecord(cluster.CatalogKey)
	if err != nil {
		return nil, fmt.Errorf("read the catalog: %w", err)
	}
	return cluster.CatalogIn(record)
}

// loadCatalog puts the catalog in the root's record in force, so that a root which has lost its saved copy can start.
func (s *State) loadCatalog() {
	if s.prefix != cluster.Root || !s.Saved().Whole {
		return
	}
	if catalog, err := s.storedCatalog(); err == nil {
		s.catalog.Adopt(catalog)
	}
}
