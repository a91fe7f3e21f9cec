package fsstore

import (
	"bytes"
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/cockroachdb/pebble/v2"
)

// probedBytes is how much of a key is varied in the search for the end of a damaged stretch.
const probedBytes = 16

// SalvagePack copies all that can be read of a damaged pack to a new one in dir, and changes
// nothing else. Each key that known names, and whose value cannot be read, gets the value lost.
func (s *Store) SalvagePack(ctx context.Context, dir string, known func(visit func(key string) error) error, lost []byte) (err error) {
	s.packer.copying.RLock()
	defer s.packer.copying.RUnlock()
	fresh, err := openPack(dir, Options{Disk: s.options.Disk, Logger: s.options.Logger})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, fresh.close()) }()
	keep := func(key string, value []byte) error { return errors.Join(fresh.put(key, value), ctx.Err()) }
	if err := s.pack.readable(keep); err != nil {
		return err
	}
	// A lookup passes over the tables that lack its key, and so gets further than an iterator.
	return known(func(key string) error {
		if _, err := fresh.get(key); !errors.Is(err, ErrAbsent) {
			return errors.Join(err, ctx.Err())
		}
		switch value, err := s.pack.get(key); {
		case err == nil:
			return keep(key, value)
		case errors.Is(err, ErrAbsent):
			return nil
		case !errors.Is(err, ErrDamaged):
			return err
		}
		if loose, err := s.tree.has(key); loose || err != nil {
			return err
		}
		return keep(key, lost)
	})
}

// readable visits the keys on both sides of each damaged stretch.
func (p *pack) readable(visit func(key string, value []byte) error) error {
	last, err := p.scan([]byte{0}, nil, visit)
	for errors.Is(err, ErrDamaged) {
		before := last
		for probe := range probesAfter(before) {
			if last, err = p.scan(probe, nil, visit); errors.Is(err, ErrDamaged) && bytes.Equal(last, probe) {
				continue
			}
			if _, backErr := p.scan(probe, before, visit); backErr != nil && !errors.Is(backErr, ErrDamaged) {
				return backErr
			}
			break
		}
		if bytes.Compare(last, before) <= 0 {
			return nil
		}
	}
	return err
}

// scan visits the keys from one on; or, if floor is set, those before it and down to that. It returns the last that it met.
func (p *pack) scan(from, floor []byte, visit func(key string, value []byte) error) (last []byte, err error) {
	keys, err := p.db.NewIter(&pebble.IterOptions{LowerBound: floor})
	if err != nil {
		return from, packError("salvage", err)
	}
	seek, step := keys.SeekGE, keys.Next
	if floor != nil {
		seek, step = keys.SeekLT, keys.Prev
	}
	last = bytes.Clone(from)
	for more := seek(from); more && err == nil; more = step() {
		last = append(last[:0], keys.Key()...)
		value, unreadable := keys.ValueAndErr()
		if unreadable != nil {
			break
		}
		err = visit(string(last), value)
	}
	if closeErr := packError("salvage", keys.Close()); err == nil {
		err = closeErr
	}
	return last, err
}

// probesAfter yields keys that are ever further past one. The last is past all keys, which are UTF-8.
func probesAfter(key []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for at := min(len(key), probedBytes) - 1; at >= 0; at-- {
			for step := 1; int(key[at])+step < 0xff; step *= 2 {
				if !yield(append(slices.Clone(key[:at]), key[at]+byte(step))) {
					return
				}
			}
		}
		yield([]byte{0xff})
	}
}
