package fsstore

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"

	"shortring/internal/disk"
	"shortring/ring"
)

const (
	// packDir is the pack's directory in the store's folder.
	packDir = "pack"

	defaultCacheBytes = 8 << 20
	bloomBitsPerKey   = 10

	// bytesPerFilterByte is for values of about 125 bytes when compressed.
	bytesPerFilterByte = 100
)

// pack holds keys and values as they are, in Pebble, whose blocks have checksums.
// It keeps no log: a write is durable once sync has flushed it.
type pack struct {
	db         *disk.Store
	cacheBytes int64
	diskBytes  func() int64
	readOnly   bool
	filtersFit atomic.Bool
}

func openPack(dir string, options Options) (*pack, error) {
	cacheBytes := cmp.Or(options.CacheBytes, defaultCacheBytes)
	shared := disk.StoreOptions{Disk: options.Disk, CacheBytes: cacheBytes, ReadOnly: options.ReadOnly, Logger: options.Logger, Halted: options.Halted}
	shared.GuardManifest = true
	db, err := shared.OpenWith(dir, "pack", func(settings *pebble.Options) {
		settings.ErrorIfNotExists = options.MustHavePack
		settings.Levels[0].FilterPolicy = bloom.FilterPolicy(bloomBitsPerKey) // every create looks up an absent key
	})
	if errors.Is(err, pebble.ErrDBDoesNotExist) {
		return nil, errors.New("its pack is missing; put that back, since links are in it alone; if it is lost, replace the node or restore its prefix")
	}
	if err != nil {
		return nil, fmt.Errorf("open the pack: %w", err)
	}
	p := &pack{db: db, cacheBytes: cacheBytes, readOnly: options.ReadOnly, diskBytes: func() int64 { return disk.DirBytes(options.Disk.Pebble(), dir) }}
	p.weighFilters()
	return p, nil
}

func (p *pack) get(key string) ([]byte, error) {
	reader := packReader{pack: p}
	defer reader.close()
	return reader.get(key)
}

// packReader sees the pack as it was at its first read, or at the first after a failure.
type packReader struct {
	*pack
	keys *pebble.Iterator
}

func (r *packReader) get(key string) (value []byte, err error) {
	if r.keys == nil {
		// Not DB.Get, which ignores the filters of the lowest level, where most keys are.
		if r.keys, err = r.db.NewIter(&pebble.IterOptions{UseL6Filters: r.filtersFit.Load()}); err != nil {
			return nil, packError("read", err)
		}
	}
	found := r.keys.SeekPrefixGE([]byte(key))
	if found {
		value, err = r.keys.ValueAndErr()
	}
	switch err = cmp.Or(err, r.keys.Error()); {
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
		_ = r.keys.Close() // it only repeats a read's error
		r.keys = nil
	}
}

// weighFilters notes whether all filters can stay in the cache. One that must be
// read again costs far more than the block that it would have saved.
func (p *pack) weighFilters() {
	p.filtersFit.Store(p.diskBytes()/bytesPerFilterByte < p.cacheBytes/2)
}

func (p *pack) put(key string, value []byte) error {
	if err := p.db.Err(); err != nil {
		return err
	}
	return packError("write", p.db.Set([]byte(key), value, pebble.NoSync))
}

func (p *pack) delete(key string) error {
	if err := p.db.Err(); err != nil {
		return err
	}
	return packError("delete", p.db.Delete([]byte(key), pebble.NoSync))
}

// walk visits one prefix as it was at the call. Each value is good until the next.
func (p *pack) walk(prefix byte, visit func(key string, value []byte) error) error {
	keys, err := p.db.NewIter(nil)
	if err != nil {
		return packError("walk", err)
	}
	for first := range 256 {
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
		if keys.Error() != nil { // an iterator that meets damage only stops early
			break
		}
	}
	return packError("walk", keys.Close())
}

func (p *pack) sync() error {
	if p.readOnly {
		return nil
	}
	defer p.weighFilters()
	return packError("sync", p.db.Flush())
}

func (p *pack) close() error {
	return errors.Join(p.sync(), p.db.Close())
}

func packError(step string, err error) error {
	switch {
	case err == nil:
		return nil
	case pebble.IsCorruptionError(err):
		return fmt.Errorf("pack: %s: %w: %w", step, ErrDamaged, err)
	}
	return fmt.Errorf("pack: %s: %w", step, err)
}
