package shard

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"shortring/internal/cluster"
	"shortring/internal/link"
	"shortring/internal/wire"
	"shortring/ring"
	"shortring/shard/internal/tallies"
)

// A prefix's keys are parked on the root until it has nodes. Then:
//
//  1. The catalog marks it joining. The root has by then finished every write to
//     its keys, and refuses more, but goes on serving them.
//  2. Its group copies them and their tallies through its own log.
//  3. That group marks it standby, which moves all traffic at one stroke.
//  4. The root drops its copy.
//
// The catalog says which step is due and each can be repeated, so after a crash
// either side just carries on.

const (
	handoverBatchRecords = 256
	handoverBatchBytes   = 1 << 20
)

var errJoinEnded = errors.New("the root's catalog has no such join")

// followCatalog calls step for each catalog, and again after a failure.
func (s *replica) followCatalog(ctx context.Context, step func(*cluster.Catalog) error) {
	lastFailure := ""
	defer s.joinError.Store(nil)
	for {
		catalog, changed := s.catalog.Watch()
		var retry <-chan time.Time
		if catalog != nil && s.rightful() {
			failure := ""
			if err := step(catalog); err != nil && ctx.Err() == nil {
				failure, retry = err.Error(), time.After(retryInterval)
			}
			if failure != "" && failure != lastFailure {
				s.logger.Warn("handover: a step failed, and will be tried again", "cause", failure)
			}
			lastFailure = failure
			s.joinError.Store(&failure)
		}
		select {
		case <-ctx.Done():
			return
		case <-changed:
		case <-retry:
		}
	}
}

// takeOver does steps 2 and 3, if the catalog asks that of this group.
func (s *replica) takeOver(ctx context.Context, catalog *cluster.Catalog) error {
	entry := catalog.Prefix(s.prefix)
	if entry.State != cluster.Joining || entry.Group != s.state().Group {
		return nil
	}
	// All vote first, so that the keys are never on fewer disks than were asked for.
	for members := s.members(); !entry.Matches(members.Voters, members.Others); members = s.members() {
		if !pause(ctx, steerInterval) || s.catalog.Current() != catalog {
			return nil
		}
	}
	root, err := s.nodes.Leader(ctx, catalog.Prefix(cluster.Root))
	if err != nil {
		return fmt.Errorf("copy the parked keys: %w", err)
	}
	s.logger.Info("handover: copying the parked keys")
	count, err := s.copyParked(ctx, root, wire.DumpRequest{Parked: s.prefix, Group: entry.Group})
	if err != nil {
		return fmt.Errorf("copy the parked keys: %w", err)
	}
	s.logger.Info("handover: copied", "keys", count)

	err = s.changeCatalog(ctx, func(catalog *cluster.Catalog) error {
		if latest := catalog.Prefix(s.prefix); latest.Group != entry.Group {
			return errJoinEnded
		} else if latest.State == cluster.Joining { // else an earlier try got through
			catalog.SetState(s.prefix, cluster.Standby, time.Now())
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("mark the prefix standby: %w", err)
	}
	s.logger.Info("handover: the prefix is on this node")
	return nil
}

func (s *replica) copyParked(ctx context.Context, root wire.Shard, request wire.DumpRequest) (count int, err error) {
	parked := batch{flush: func(keys []string, records [][]byte) error {
		if s.headroom() < 1 {
			return wire.ErrFull
		}
		defer s.logger.Debug("handover: stored a batch")
		return s.setRecords(ctx, keys, records, count > copiedFiles)
	}}
	err = s.readTallies(ctx, func(ctx context.Context, held *tallies.Reader) error {
		rows := parkedTallies{rowCommands: rowCommands{shard: s, limit: handoverBatchRecords}, held: held}
		_, err := wire.Pull(ctx, root, request, wire.DumpSink{
			Begin: func(header wire.DumpHeader) error {
				s.inheritLoss(ctx, s.stateOfDump(header).LostAt.Time())
				return nil
			},
			Tally: func(key string, data []byte) error { return rows.take(ctx, []byte(key), data) },
			Add: func(key string, data []byte) error {
				if count++; len(data) == 0 {
					// Leaving it out would make its key free again.
					return fmt.Errorf("on the root, %s is a damaged record", ring.Path(key))
				}
				return parked.add(key, data)
			},
		})
		if err != nil {
			return err
		}
		return errors.Join(rows.end(ctx), parked.end())
	})
	return count, err
}

// stillFrozen fails unless the root holds the parked keys still for this very join.
func (s *replica) stillFrozen(request wire.DumpRequest) error {
	catalog := s.catalog.Current()
	if catalog == nil || !s.holds(catalog, request.Parked) {
		return errJoinEnded
	}
	if entry := catalog.Prefix(request.Parked); entry.State != cluster.Joining || entry.Group != request.Group {
		return errJoinEnded
	}
	return nil
}

// handedOver returns the prefixes whose keys the root may still have, but holds no more.
func (s *replica) handedOver(catalog *cluster.Catalog) string {
	if s.prefix != cluster.Root {
		return ""
	}
	return string(slices.DeleteFunc(catalog.Owners(), func(prefix byte) bool { return prefix == cluster.Root }))
}

// dropHandedOver does step 4. A prefix that is done costs one empty directory to check.
func (s *replica) dropHandedOver(ctx context.Context, catalog *cluster.Catalog) error {
	for _, prefix := range []byte(s.handedOver(catalog)) {
		count := 0
		stale := batch{flush: func(keys []string, _ [][]byte) error {
			s.logger.Debug("handover: dropping a batch")
			count += len(keys)
			return s.setRecords(ctx, keys, make([][]byte, len(keys)), false)
		}}
		// The log entry carries each record that it drops, so they count towards the batch's size.
		err := s.store.Walk(prefix, func(key string, data []byte, _ error) error { return stale.add(key, data) })
		if err == nil {
			err = stale.end()
		}
		if err != nil {
			return fmt.Errorf("drop the keys of prefix %c: %w", prefix, err)
		}
		if count > 0 {
			s.logger.Info("handover: dropped the root's copy", "prefix", string(prefix), "keys", count)
		}
	}
	return s.dropTallies(ctx, s.handedOver(catalog))
}

// setRecords stores records as they are, unless one as new is there. A nil record removes its key.
func (s *replica) setRecords(ctx context.Context, keys []string, records [][]byte, inBulk bool) (failure error) {
	err := s.commit(ctx, keys, func() (commands []byte) {
		for i, key := range keys {
			stored, _ := s.read(key) // one that is damaged is replaced
			held, heldErr := decodeSide(key, stored)
			if heldErr != nil {
				stored, held = nil, link.Record{}
			}
			record, err := decodeSide(key, records[i])
			if err != nil {
				failure = err
				return nil
			}
			if records[i] == nil || record.Revision > held.Revision {
				commands = appendWrite(commands, key, stored, records[i], inBulk)
			}
		}
		return commands
	})
	return errors.Join(err, failure)
}

// batch gathers records, so that many share one log entry.
type batch struct {
	flush   func(keys []string, records [][]byte) error
	keys    []string
	records [][]byte
	bytes   int
}

func (b *batch) add(key string, record []byte) error {
	b.keys, b.records, b.bytes = append(b.keys, key), append(b.records, record), b.bytes+len(record)
	if len(b.keys) < handoverBatchRecords && b.bytes < handoverBatchBytes {
		return nil
	}
	return b.end()
}

func (b *batch) end() error {
	keys, records := b.keys, b.records
	if *b = (batch{flush: b.flush}); len(keys) == 0 {
		return nil
	}
	return b.flush(keys, records)
}
