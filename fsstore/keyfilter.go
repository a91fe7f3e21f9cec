package fsstore

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/cespare/xxhash/v2"

	"shortring/internal/bell"
	"shortring/internal/disk"
	"shortring/internal/pace"
)

const (
	// filterFile is the saved filter's name in the pack's directory.
	filterFile = "key-filter"

	// A filter doubles whenever it has less than a byte for each key. So the largest serves 33 million keys.
	minFilterBytes = 64 << 10
	maxFilterBytes = 32 << 20

	// A running store saves its filter once the tables that the saved one lacks are saveFactor times the filter's size.
	// That keeps the saving a small part of all writing, and bounds what the start after a crash must read.
	saveFactor = 16
)

var errCrowded = errors.New("the filter is too small")

// keyFilter can prove that the pack lacks a key, without a read of the pack. It leaves out rows and marks.
//
// It must never deny a key that the pack has. A key enters the pack in one of two ways: through store, which adds it to
// the filter first, or in a table that was there before the filter was. Tables never change, and the saved filter names
// those whose keys it has. The filter proves nothing until the keys of all other tables have been added. So it does not
// matter how old the saved filter is, or what has happened to the pack since.
type keyFilter struct {
	db                 *disk.Store
	logger             *slog.Logger
	hasRoom            func() bool
	minBytes, maxBytes int64

	// bits is the latest filter. It has no words if the store is read-only, or has too many keys.
	bits atomic.Pointer[keyBits]
	// earlier is nil, or a complete filter that bits has replaced. It answers, and gets new keys, until bits is complete.
	earlier atomic.Pointer[keyBits]
	// replacing is locked for reading while a key is added and stored, and for writing while bits is replaced.
	replacing sync.RWMutex
	wake      bell.Bell

	// Only the goroutine that calls maintain and save uses these. saved holds the IDs of the tables that the saved filter
	// names, or is nil if bits has been replaced since. replaced says that bits is not the first since the start.
	saved    map[uint64]bool
	replaced bool
}

// openKeyFilter loads the saved filter, or else begins an empty one. Nothing may have been written to db yet.
func openKeyFilter(db *disk.Store, options Options) *keyFilter {
	f := &keyFilter{
		db: db, logger: options.Logger, hasRoom: options.HasRoom, wake: bell.New(),
		minBytes: cmp.Or(options.minFilterBytes, minFilterBytes), maxBytes: cmp.Or(options.maxFilterBytes, maxFilterBytes),
	}
	if options.ReadOnly {
		f.bits.Store(newKeyBits(0))
		return f
	}
	var bits *keyBits
	err := db.ReadSideFile(filterFile, func(content io.Reader, size int64) (err error) {
		bits, f.saved, err = readKeyBits(content, size, f.maxBytes)
		return err
	})
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		f.logger.Warn("the filter of keys cannot be loaded, and is built again", "cause", err)
	}
	if bits == nil {
		bits = newKeyBits(f.minBytes)
	}
	_, unsavedBytes, err := f.listTables()
	bits.complete.Store(bits.bytes() > 0 && unsavedBytes == 0 && err == nil)
	f.bits.Store(bits)
	return f
}

// inUse returns a complete filter, or nil if there is none.
func (f *keyFilter) inUse() *keyBits {
	if bits := f.bits.Load(); bits.complete.Load() {
		return bits
	}
	return f.earlier.Load()
}

// mayHave reports whether the pack may have the key. If it returns false, the pack certainly lacks it.
func (f *keyFilter) mayHave(key string) bool {
	bits := f.inUse()
	return bits == nil || bits.mayHave(xxhash.Sum64String(key))
}

// bytesInUse returns the size of the filter, or 0 while it proves nothing.
func (f *keyFilter) bytesInUse() int64 {
	if bits := f.inUse(); bits != nil {
		return bits.bytes()
	}
	return 0
}

// store adds a key to the filter, and then calls write to put it in the pack.
func (f *keyFilter) store(key string, write func() error) error {
	f.replacing.RLock()
	defer f.replacing.RUnlock()
	if bits := f.bits.Load(); bits.bytes() > 0 && !isRowKey(key) {
		hash := xxhash.Sum64String(key)
		bits.add(hash)
		if earlier := f.earlier.Load(); earlier != nil {
			earlier.add(hash)
		}
		if bits.crowded() {
			f.wake.Ring()
		}
	}
	return write()
}

// run is the filter's goroutine. It is woken by each sync of the pack, and by a filter that has become crowded.
func (f *keyFilter) run(ctx context.Context) {
	for ctx.Err() == nil {
		if err := f.maintain(ctx); err != nil && ctx.Err() == nil {
			f.logger.Warn("the filter of keys cannot be built or saved, and will be tried again", "cause", err)
			pace.Wait(ctx, retryInterval)
			continue
		}
		select {
		case <-ctx.Done():
		case <-f.wake:
		}
	}
}

// maintain makes the filter large enough and complete, and saves it if that is due.
func (f *keyFilter) maintain(ctx context.Context) error {
	for {
		bits := f.bits.Load()
		switch {
		case bits.crowded():
			f.grow(bits)
		case bits.bytes() == 0 || bits.complete.Load():
			return f.save(saveFactor)
		default:
			if err := f.fill(ctx, bits); err != nil && !errors.Is(err, errCrowded) {
				return err
			}
		}
	}
}

// grow replaces the filter by an empty one of twice the size, or past the bound by none.
func (f *keyFilter) grow(old *keyBits) {
	size := 2 * old.bytes()
	earlier := f.inUse()
	if size > f.maxBytes {
		f.logger.Info("the pack has too many keys for a filter in memory, so each new key is looked up in it")
		size = 0
		earlier = nil
	}
	bits := newKeyBits(size)
	f.saved = nil
	f.replaced = true
	f.replacing.Lock()
	defer f.replacing.Unlock()
	f.earlier.Store(earlier)
	f.bits.Store(bits)
}

// fill adds the keys of every table that the filter lacks.
func (f *keyFilter) fill(ctx context.Context, bits *keyBits) error {
	// The keys that only an earlier filter got may not be in a table yet.
	if f.replaced {
		if err := f.db.Flush(); err != nil {
			return err
		}
	}
	pacer := pace.New(pace.Schedule{Work: workSlice, Rest: workSlice})
	err := f.db.ScanTables(func(table disk.LiveTable) bool { return !f.saved[table.ID] }, func(key []byte) error {
		if !bytes.HasPrefix(key, []byte(rowMark)) {
			bits.add(xxhash.Sum64(key))
		}
		if bits.crowded() {
			return errCrowded
		}
		pacer.SmallStep()
		return ctx.Err()
	})
	if err != nil {
		return err
	}
	bits.complete.Store(true)
	f.earlier.Store(nil)
	return nil
}

// listTables returns the IDs of the pack's tables, and the size of those that the saved filter does not name.
func (f *keyFilter) listTables() (ids map[uint64]bool, unsavedBytes int64, err error) {
	tables, err := f.db.LiveTables()
	ids = make(map[uint64]bool, len(tables))
	for _, table := range tables {
		ids[table.ID] = true
		if !f.saved[table.ID] {
			unsavedBytes += table.Bytes
		}
	}
	return ids, unsavedBytes, err
}

// save writes the filter to its file, if the tables that the saved one lacks are more than factor times its size. A
// filter that was given up is saved once, with no words, so that later starts do not try again.
func (f *keyFilter) save(factor int64) error {
	bits := f.bits.Load()
	givenUp := bits.bytes() == 0
	if givenUp && f.saved != nil || !givenUp && !bits.complete.Load() || f.hasRoom != nil && !f.hasRoom() {
		return nil
	}
	// The tables are listed before the bits are read. A key's bits are set before it can be in a table.
	ids, unsavedBytes, err := f.listTables()
	if err != nil || unsavedBytes <= factor*bits.bytes() {
		return err
	}
	if err := f.db.WriteSideFile(filterFile, func(to io.Writer) error { return bits.write(to, ids) }); err != nil {
		return err
	}
	f.saved = ids
	return nil
}
