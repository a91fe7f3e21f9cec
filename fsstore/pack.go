package fsstore

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"log/slog"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/sstable"

	"shortring/internal/disk"
	"shortring/ring"
)

const (
	// packDir is the pack's directory in the store's folder.
	packDir = "pack"

	defaultCacheBytes = 8 << 20
	bloomBitsPerKey   = 10
)

// pack is the tier that stores keys and values in Pebble. Values need no trailer, because Pebble's blocks have
// checksums. The pack has no write-ahead log, so a write is durable only once sync has flushed it.
type pack struct {
	db        *disk.Store
	filter    *keyFilter
	diskBytes func() int64
	readOnly  bool
	logger    *slog.Logger
}

func openPack(dir string, options Options) (*pack, error) {
	storeOptions := disk.StoreOptions{
		Disk:          options.Disk,
		CacheBytes:    cmp.Or(options.CacheBytes, defaultCacheBytes),
		ReadOnly:      options.ReadOnly,
		Logger:        options.Logger,
		Halted:        options.Halted,
		GuardManifest: true,
	}
	db, err := storeOptions.OpenWith(dir, "pack", func(settings *pebble.Options) {
		settings.ErrorIfNotExists = options.MustHavePack
		// Most keys are in the lowest level, and Bloom filters let a read pass over the levels above it.
		settings.Levels[0].FilterPolicy = bloom.FilterPolicy(bloomBitsPerKey)
		// This is MinLZ, which packs records 3% smaller than Snappy does, except on arm64, where Snappy is faster.
		settings.Levels[0].Compression = func() *sstable.CompressionProfile { return sstable.FastestCompression }
	})
	if errors.Is(err, pebble.ErrDBDoesNotExist) {
		return nil, errors.New("its pack is missing; put that back, since links are in it alone; " +
			"if it is lost, replace the node or restore its prefix")
	}
	if err != nil {
		return nil, fmt.Errorf("open the pack: %w", err)
	}
	return &pack{
		db:        db,
		filter:    openKeyFilter(db, options),
		diskBytes: func() int64 { return disk.DirBytes(options.Disk.Pebble(), dir) },
		readOnly:  options.ReadOnly,
		logger:    options.Logger,
	}, nil
}

func (p *pack) get(key string) ([]byte, error) {
	if !p.filter.mayHave(key) {
		return nil, ErrAbsent
	}
	return p.lookUp(key)
}

// lookUp is get without the filter, and so also finds rows and marks.
func (p *pack) lookUp(key string) ([]byte, error) {
	value, borrowed, err := p.db.Get([]byte(key))
	if errors.Is(err, pebble.ErrNotFound) {
		return nil, ErrAbsent
	}
	if err == nil {
		value = bytes.Clone(value)
		err = borrowed.Close()
	}
	if err != nil {
		return nil, packError(fmt.Sprintf("read %q", key), err)
	}
	return value, nil
}

// packReader reads many keys through one iterator. It sees the pack as it was at the first read. After a failed read it
// opens a new iterator, and so sees a newer state.
type packReader struct {
	*pack
	keys *pebble.Iterator
}

func (r *packReader) get(key string) (value []byte, err error) {
	if r.keys == nil {
		r.keys, err = r.db.NewIter(nil)
		if err != nil {
			return nil, packError("read", err)
		}
	}
	found := r.keys.SeekPrefixGE([]byte(key))
	if found {
		value, err = r.keys.ValueAndErr()
	}
	err = cmp.Or(err, r.keys.Error())
	switch {
	case err != nil:
		r.close()
		return nil, packError(fmt.Sprintf("read %q", key), err)
	case !found:
		return nil, ErrAbsent
	}
	return bytes.Clone(value), nil
}

func (r *packReader) close() {
	if r.keys != nil {
		_ = r.keys.Close() // Close only repeats an error that a read has already returned.
		r.keys = nil
	}
}

func (p *pack) put(key string, value []byte) error {
	if err := p.db.Err(); err != nil {
		return err
	}
	return packError("write", p.filter.store(key, func() error { return p.db.Set([]byte(key), value, pebble.NoSync) }))
}

func (p *pack) delete(key string) error {
	if err := p.db.Err(); err != nil {
		return err
	}
	return packError("delete", p.db.Delete([]byte(key), pebble.NoSync))
}

// walk calls visit for each key of the prefix, as the pack was when walk was called. A value is valid only until visit
// returns.
func (p *pack) walk(prefix byte, visit func(key string, value []byte) error) error {
	keys, err := p.db.NewIter(nil)
	if err != nil {
		return packError("walk", err)
	}
	for first := int(pastRows[0]); first < 256; first++ {
		if ring.Prefix(string([]byte{byte(first)})) != prefix {
			continue
		}
		for more := keys.SeekGE([]byte{byte(first)}); more && keys.Key()[0] == byte(first); more = keys.Next() {
			value, err := keys.ValueAndErr()
			if err != nil {
				return packError("walk", errors.Join(err, keys.Close()))
			}
			if err := visit(string(keys.Key()), value); err != nil {
				return errors.Join(err, keys.Close())
			}
		}
		// An iterator that meets damage just stops early. Close returns the error below.
		if keys.Error() != nil {
			break
		}
	}
	return packError("walk", keys.Close())
}

func (p *pack) sync() error {
	if p.readOnly {
		return nil
	}
	defer p.filter.wake.Ring()
	return packError("sync", p.db.Flush())
}

// close syncs and closes the pack. The filter's goroutine must have ended.
func (p *pack) close() error {
	err := p.sync()
	if err == nil && !p.readOnly {
		// The filter is saved unless the next start would read less from the tables than from the filter's file.
		if err := p.filter.save(1); err != nil {
			p.logger.Warn("the filter of keys cannot be saved", "cause", err)
		}
	}
	return errors.Join(err, p.db.Close())
}

// packError adds the failed step to an error from Pebble, and marks corruption as ErrDamaged. It returns nil for nil.
func packError(step string, err error) error {
	switch {
	case err == nil:
		return nil
	case pebble.IsCorruptionError(err):
		return fmt.Errorf("pack: %s: %w: %w", step, ErrDamaged, err)
	}
	return fmt.Errorf("pack: %s: %w", step, err)
}
