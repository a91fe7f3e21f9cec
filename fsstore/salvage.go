package fsstore

import (
	"bytes"
	"context"
	"errors"
	"iter"
	"math/big"
	"slices"
)

// probedBytes is how much longer than the last key before a damaged stretch the first one after it may be, and still be found by iteration.
const probedBytes = 8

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
	for from := []byte{0}; ; {
		last, err := p.scan(from, visit)
		if !errors.Is(err, ErrDamaged) {
			return err
		}
		if from = p.pastDamage(last); from == nil {
			return nil
		}
	}
}

// scan visits the keys from one on, and returns the last that it met.
func (p *pack) scan(from []byte, visit func(key string, value []byte) error) (last []byte, err error) {
	keys, err := p.db.NewIter(nil)
	if err != nil {
		return from, packError("salvage", err)
	}
	last = bytes.Clone(from)
	for more := keys.SeekGE(from); more && err == nil; more = keys.Next() {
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

// pastDamage returns the first place after a key from which a scan gets going again, or nil. It leaps, then halves.
func (p *pack) pastDamage(key []byte) []byte {
	errRead := errors.New("it has read a key")
	damagedAt := func(place []byte) bool {
		_, err := p.scan(place, func(string, []byte) error { return errRead })
		return errors.Is(err, ErrDamaged)
	}
	bad, width := key, len(key)+probedBytes
	for good := range probesAfter(key) {
		if damagedAt(good) {
			bad = good
			continue
		}
		for range width * 8 {
			if middle := midway(bad, good, width); bytes.Compare(middle, bad) <= 0 || damagedAt(middle) {
				bad = middle
			} else {
				good = middle
			}
		}
		return good
	}
	return nil
}

// midway takes two keys as fractions, to a precision of width bytes.
func midway(a, b []byte, width int) []byte {
	sum := new(big.Int)
	for _, key := range [][]byte{a, b} {
		padded := make([]byte, width)
		copy(padded, key)
		sum.Add(sum, new(big.Int).SetBytes(padded))
	}
	return bytes.TrimRight(sum.Rsh(sum, 1).FillBytes(make([]byte, width)), "\x00")
}

// probesAfter yields keys that are ever further past one. The last is past all keys, which are UTF-8.
func probesAfter(key []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for at := len(key) - 1; at >= 0; at-- {
			for step := 1; int(key[at])+step < 0xff; step *= 2 {
				if !yield(append(slices.Clone(key[:at]), key[at]+byte(step))) {
					return
				}
			}
		}
		yield([]byte{0xff})
	}
}
