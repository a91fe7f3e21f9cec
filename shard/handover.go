package shard

import (
	"context"
	"errors"
	"fmt"
	"time"

	"shortring/internal/cluster"
	"shortring/internal/link"
	"shortring/internal/wire"
)

// A prefix's keys are parked on the root until it has a node. Then:
//
//  1. The catalog marks it joining. The root has by then finished every write to
//     its keys, and refuses more, but goes on serving them.
//  2. Its node copies them through its own log.
//  3. That node marks it standby, which moves all traffic at one stroke.
//  4. The root drops its copy.
//
// The catalog says which step is due and each can be repeated, so after a crash
// either side just carries on.

const (
	handoverRetryInterval = time.Second

	// handoverSilence is how long the copy may stall before it is begun again.
	handoverSilence = 15 * time.Second

	// handoverFiles is how many keys may arrive as files. More would only have to be packed.
	handoverFiles = 10_000

	handoverBatchRecords = 256
	handoverBatchBytes   = 1 << 20
)

var errJoinEnded = errors.New("the root's catalog has no such join")

// followCatalog calls step for each catalog, and again after a failure.
func (s *Shard) followCatalog(ctx context.Context, step func(*cluster.Catalog) error) {
	lastFailure := ""
	for {
		catalog, changed := s.catalog.Watch()
		var retry <-chan time.Time
		if catalog != nil {
			failure := ""
			if err := step(catalog); err != nil && ctx.Err() == nil {
				failure, retry = err.Error(), time.After(handoverRetryInterval)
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

// takeOver does steps 2 and 3, if the catalog asks that of this node.
func (s *Shard) takeOver(ctx context.Context, nodes *wire.Directory, catalog *cluster.Catalog) error {
	entry := catalog.Prefix(s.prefix)
	if entry.State != cluster.Joining || entry.Node() != s.node {
		return nil
	}
	root := nodes.Shard(catalog.Prefix(cluster.Root).Node())
	s.logger.Info("handover: copying the parked keys")
	count, err := s.copyParked(ctx, root, wire.Join{Prefix: s.prefix, ID: entry.Join})
	if err != nil {
		return fmt.Errorf("copy the parked keys: %w", err)
	}
	s.logger.Info("handover: copied", "keys", count)

	ctx, cancel := context.WithTimeout(ctx, handoverSilence)
	defer cancel()
	flipped, err := wire.ChangeCatalog(ctx, root, func(catalog *cluster.Catalog) error {
		if catalog.Prefix(s.prefix).Join != entry.Join {
			return errJoinEnded
		}
		catalog.SetState(s.prefix, cluster.Standby, time.Now())
		return nil
	})
	if err != nil {
		return fmt.Errorf("mark the prefix standby: %w", err)
	}
	s.logger.Info("handover: the prefix is on this node")
	s.catalog.Adopt(flipped)
	return nil
}

func (s *Shard) copyParked(ctx context.Context, root wire.Shard, join wire.Join) (count int, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	watchdog := time.AfterFunc(handoverSilence, cancel)
	defer watchdog.Stop()

	parked := batch{flush: func(keys []string, records [][]byte) error {
		if s.headroom() < 1 {
			return wire.ErrFull
		}
		defer s.logger.Debug("handover: stored a batch")
		return s.setRecords(ctx, keys, records, count > handoverFiles)
	}}
	err = root.Dump(ctx, join, func(key string, data []byte) error {
		count++
		watchdog.Reset(handoverSilence)
		return parked.add(key, data)
	})
	if err != nil {
		return count, err
	}
	return count, parked.end()
}

// Dump implements wire.Shard.
func (s *Shard) Dump(ctx context.Context, join wire.Join, take func(key string, data []byte) error) error {
	stillFrozen := func() error {
		catalog := s.catalog.Current()
		if !s.holds(catalog, join.Prefix) || catalog == nil || join.ID == "" || catalog.Prefix(join.Prefix).Join != join.ID {
			return errJoinEnded
		}
		return nil
	}
	if _, err := s.journal.Lead(); err != nil {
		return err
	}
	if err := stillFrozen(); err != nil {
		return err
	}
	s.logger.Info("handover: sending the parked keys", "prefix", string(join.Prefix))
	err := s.store.Walk(join.Prefix, func(key string, data []byte, err error) error {
		if err != nil {
			// Leaving it out would make its key free again.
			return fmt.Errorf("on the root, %w", err)
		}
		return errors.Join(take(key, data), ctx.Err())
	})
	if err != nil {
		return err
	}
	return stillFrozen()
}

// dropHandedOver does step 4. A prefix that is done costs one empty directory to check.
func (s *Shard) dropHandedOver(ctx context.Context, catalog *cluster.Catalog) error {
	for _, prefix := range catalog.Owners() {
		if prefix == s.prefix {
			continue
		}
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
	return nil
}

// setRecords stores records as they are, unless one as new is there. A nil record removes its key.
func (s *Shard) setRecords(ctx context.Context, keys []string, records [][]byte, inBulk bool) (failure error) {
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
