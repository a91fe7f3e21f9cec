package state

import (
	"context"
	"errors"
	"sync/atomic"

	"shortring/internal/cluster"
	"shortring/internal/disk"
	"shortring/internal/link"
	"shortring/internal/wire"
	"shortring/shard/internal/journal"
	"shortring/shard/internal/tallies"
)

const (
	// MaxCopiedFiles limits how many records are stored as files when a prefix is copied from a dump. More files would
	// only have to be packed later.
	MaxCopiedFiles = 10_000

	// copySuffix marks the folder of the tallies that are being copied from another replica. The old tallies stay until
	// the copy is complete.
	copySuffix = ".new"
)

// pullProgress counts the records that a pull (a copy of another replica's data) has copied, out of about toCopy.
// toCopy is 0 unless a pull is under way.
type pullProgress struct {
	copied, toCopy atomic.Int64
}

// RequirePull marks the replica's data as incomplete, so that it answers nothing until it has copied (pulled) another
// replica's. With packLost, that copy begins with an empty pack.
func (s *State) RequirePull(packLost bool) error {
	err := s.Log().Update(func(saved *journal.State) {
		saved.Whole = false
		if packLost {
			saved.Index = 0
			saved.PackLost = true
		}
	})
	if err == nil && packLost {
		s.damage.packUnopened.Store(nil)
	}
	return err
}

// Pull replaces the content of the stores by another replica's dump, which read gives to a sink.
// raft then goes on from the dump's index.
func (s *State) Pull(ctx context.Context, read func(wire.DumpSink) (wire.DumpEnd, error)) error {
	s.backlog.records.Store(nil)
	s.pulled.copied.Store(0)
	defer s.pulled.toCopy.Store(0)
	p := &pull{state: s}
	if err := p.clearStores(ctx); err != nil {
		return err
	}
	if err := p.copyDump(read); err != nil {
		return err
	}
	if err := p.replaceTallies(); err != nil {
		return err
	}
	s.logger.Debug("replica: the dump is whole")
	return p.finish()
}

// pull is one try to copy another replica.
type pull struct {
	state  *State
	header wire.DumpHeader
	end    wire.DumpEnd
}

// clearStores removes what a dump would not replace.
func (p *pull) clearStores(ctx context.Context) error {
	s := p.state
	setAside := []string{metaDir}
	if s.Saved().PackLost {
		setAside = append(setAside, packDir)
	}
	if err := s.reopenStores(setAside...); err != nil {
		return err
	}
	if s.indexes == nil {
		return errNoNewIndexes
	}
	s.indexesLost.Store(true)
	// The old pack is kept until the pull is complete, unless the new one might not fit beside it.
	oldPackBytes := disk.DirBytes(s.disk.Pebble(), s.folder.Path(packDir+asideSuffix))
	if s.config.Volume.Latest().FreeBytes < 2*oldPackBytes {
		if err := s.removeAside(packDir); err != nil {
			return err
		}
	}
	// Clear PackLost, or a retry of this pull would set the half-filled new pack aside in place of the old pack.
	if err := s.Log().Update(func(saved *journal.State) { saved.PackLost = false }); err != nil {
		return err
	}
	if s.prefix != cluster.Root {
		return nil
	}
	return s.walk(ctx, s.catalog.Current().HandedOver(), func(key string, _ []byte) error { return s.records.Delete(key) })
}

// copyDump stores the dump's records and rows in place, indexes the records, and puts the tallies into a new store.
func (p *pull) copyDump(read func(wire.DumpSink) (wire.DumpEnd, error)) (err error) {
	s := p.state
	newClicksPath := s.folder.Path(clicksDir + copySuffix)
	if err := s.disk.Pebble().RemoveAll(newClicksPath); err != nil {
		return err
	}
	newClicks, err := tallies.Open(newClicksPath, s.smallStoreOptions())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, newClicks.Close()) }()
	rows, err := newRowCopy(s.tables())
	if err != nil {
		return err
	}
	defer rows.close()
	clicks := tallyCopy{into: newClicks}
	err = s.indexes.Rebuild(0, func(index func(link.Record) error) (err error) {
		p.end, err = read(wire.DumpSink{
			Begin: p.begin,
			Row:   splitRows(clicks.add, rows.add),
			Add:   func(key string, data []byte) error { return p.storeRecord(key, data, index) },
		})
		return err
	})
	if err == nil {
		err = rows.finish()
	}
	if errors.Is(rows.oldErr, wire.ErrUnreadable) {
		// Every later try would meet the same damaged block of this replica's rows, unless it begins with an empty
		// pack.
		return errors.Join(err, s.RequirePull(true))
	}
	if err != nil {
		return err
	}
	clicksState := s.clicks.stateOfDump(p.header)
	return errors.Join(
		s.tables().setLostAt(rowsLostAtIn(p.header, clicksState)),
		clicks.flush(), newClicks.SetState(clicksState),
	)
}

func (p *pull) begin(header wire.DumpHeader) error {
	p.header = header
	// The dump must reach this replica's own snapshot, since raft never sends again what comes before that.
	saved := p.state.Saved()
	if header.Group != saved.Group || header.Totals == nil || header.Index < saved.MinDumpIndex() {
		return errors.New("it is not as far as this replica must be")
	}
	p.state.pulled.toCopy.Store(max(1, header.Records))
	return nil
}

// storeRecord stores and indexes a dump's record without comparing revisions. The record is at least as new as the log
// entry from which the log is applied afterwards.
func (p *pull) storeRecord(key string, data []byte, index func(link.Record) error) error {
	s := p.state
	bulk := s.pulled.copied.Add(1) > MaxCopiedFiles || s.pulled.toCopy.Load() > MaxCopiedFiles
	if s.config.Volume.Full() {
		return ErrDiskFull
	}
	record, err := link.Decode(key, data)
	if err == nil {
		return errors.Join(s.write(key, data, bulk), index(record))
	}
	// The other replica's record is damaged. The local record may be old, so it is marked as lost and not served. Its
	// bytes are kept, since they may be all that is left.
	ours, _ := s.records.Get(key)
	return s.write(key, markedAsLost(ours), false)
}

// replaceTallies puts the copied tallies in the place of this replica's own.
func (p *pull) replaceTallies() error {
	s := p.state
	// The rows are made durable first, since in a folder of format 1 the old tallies hold the audit log.
	if err := s.records.Sync(); err != nil {
		return err
	}
	s.shortViews.Lock()
	defer s.shortViews.Unlock()
	s.clicks.broken.Store(true)
	_ = s.clicks.close() // They are thrown away.
	if err := errors.Join(s.clicks.forgetSalvage(), s.setAside(clicksDir)); err != nil {
		return err
	}
	path := s.folder.Path(clicksDir)
	if err := errors.Join(s.disk.Pebble().Rename(path+copySuffix, path), s.syncFolder()); err != nil {
		return err
	}
	return errors.Join(s.clicks.open(p.header.Index), s.removeAside(clicksDir))
}

// finish records durably that the replica has a complete copy as of the dump's index.
func (p *pull) finish() error {
	s := p.state
	if err := s.indexes.Adopt(p.header.Totals); err != nil {
		return err
	}
	s.applied.Store(p.header.Index)
	s.aheadUntil.Store(p.end.Ahead)
	s.indexesLost.Store(false)
	s.damage.clear()
	err := s.Log().Update(func(saved *journal.State) {
		saved.Whole = true
		saved.Index = p.header.Index
		saved.Ahead = max(saved.Ahead, p.end.Ahead)
		// The log may hold or yet be sent entries that the dump covers. They are not applied, so no erasure among them
		// would be noticed.
		saved.Erased = max(saved.Erased, p.header.Index)
		markAsLatestFormat(saved)
	})
	if err != nil {
		return err
	}
	s.logger.Info("replica: copied", "records", p.end.Records)
	return errors.Join(s.removeAside(metaDir), s.removeAside(packDir))
}
