package fsstore

import (
	"bytes"
	"context"
	"errors"
	"iter"
	"math/big"
	"slices"
)

// probedBytes sets the precision of the search for the end of a damaged range. The search finds the first key after the
// range if that key is at most this many bytes longer than the last key before the range.
const probedBytes = 8

// SalvagePack copies everything that can be read from a damaged pack to a new pack in dir, and changes nothing else.
// known lists keys that the caller knows to exist. Each such key whose packed value is damaged, and which has no file,
// gets the value lost in the new pack.
func (s *Store) SalvagePack(
	ctx context.Context, dir string, known func(visit func(key string) error) error, lost []byte,
) (err error) {
	s.packer.copying.RLock()
	defer s.packer.copying.RUnlock()
	fresh, err := openPack(dir, Options{Disk: s.options.Disk, Logger: s.options.Logger})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, fresh.close()) }()
	keep := func(key string, value []byte) error { return errors.Join(fresh.put(key, value), ctx.Err()) }
	if err := s.pack.scanReadable(keep); err != nil {
		return err
	}
	// Look up each known key that the scan missed. A lookup skips the tables that lack its key, so it can succeed where
	// an iterator runs into damage.
	return known(func(key string) error {
		if _, err := fresh.get(key); !errors.Is(err, ErrAbsent) {
			return errors.Join(err, ctx.Err())
		}
		value, err := s.pack.get(key)
		switch {
		case err == nil:
			return keep(key, value)
		case errors.Is(err, ErrAbsent):
			return nil
		case !errors.Is(err, ErrDamaged):
			return err
		}
		loose, err := s.tree.has(key)
		if loose || err != nil {
			return err
		}
		return keep(key, lost)
	})
}

// scanReadable calls visit for each key that an iterator can read. After each damaged range it resumes at the next
// readable key.
func (p *pack) scanReadable(visit func(key string, value []byte) error) error {
	for from := []byte{0}; ; {
		last, err := p.scan(from, visit)
		if !errors.Is(err, ErrDamaged) {
			return err
		}
		from = p.pastDamage(last)
		if from == nil {
			return nil
		}
	}
}

// scan calls visit for each key, starting at from, until the end of the pack or an error. It returns the last key that
// it reached, or from if it reached none.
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
	closeErr := packError("salvage", keys.Close())
	if err == nil {
		err = closeErr
	}
	return last, err
}

// pastDamage returns the first position after key from which a scan meets no damage at once, or nil if there is none.
// It probes ever further ahead until a scan works, and then bisects between the last failed probe and that one.
func (p *pack) pastDamage(key []byte) []byte {
	errRead := errors.New("it has read a key")
	damagedAt := func(position []byte) bool {
		_, err := p.scan(position, func(string, []byte) error { return errRead })
		return errors.Is(err, ErrDamaged)
	}
	bad := key
	width := len(key) + probedBytes
	for good := range probesAfter(key) {
		if damagedAt(good) {
			bad = good
			continue
		}
		for range width * 8 {
			middle := midway(bad, good, width)
			if bytes.Compare(middle, bad) <= 0 || damagedAt(middle) {
				bad = middle
			} else {
				good = middle
			}
		}
		return good
	}
	return nil
}

// midway returns the key halfway between a and b. It treats both as fractions in base 256, with width digits.
func midway(a, b []byte, width int) []byte {
	sum := new(big.Int)
	for _, key := range [][]byte{a, b} {
		padded := make([]byte, width)
		copy(padded, key)
		sum.Add(sum, new(big.Int).SetBytes(padded))
	}
	return bytes.TrimRight(sum.Rsh(sum, 1).FillBytes(make([]byte, width)), "\x00")
}

// probesAfter yields positions that lie ever further after key. The last is 0xff, which sorts after every key because
// keys are UTF-8.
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
