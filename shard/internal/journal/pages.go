package journal

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"go.etcd.io/bbolt"
)

// The layout of bbolt's pages. A file that may be damaged is read here, since bbolt
// itself would loop for ever on some, and panic on others where nothing can catch that.
const (
	branchPage, leafPage = 1, 2
	bucketElement        = 1

	// A page's header, each of its elements, and a bucket's header are of one size.
	headerBytes = 16
)

var native = binary.NativeEndian

type pages struct {
	file      *os.File
	pageBytes uint64
	used      []bool
	visit     func(bucket string, key, value []byte)
	// lastKey is of the bucket that is being read.
	lastKey []byte
	// damage is the first that was met.
	damage error
}

// readPages visits all that can be read of a bbolt file, and returns the first damage that it passed over.
func readPages(path string, visit func(bucket string, key, value []byte)) error {
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{ReadOnly: true, Timeout: time.Second})
	if err != nil {
		return err
	}
	defer db.Close() //nolint:errcheck // only read
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close() //nolint:errcheck // only read
	return db.View(func(tx *bbolt.Tx) error {
		p := &pages{file: file, pageBytes: uint64(db.Info().PageSize), visit: visit}
		p.used = make([]bool, uint64(tx.Size())/p.pageBytes)
		if info, err := file.Stat(); err != nil || info.Size() < tx.Size() {
			p.damage = cmp.Or(err, errors.New("it is cut short"))
		}
		p.walk("", uint64(tx.Cursor().Bucket().Root()))
		return p.damage
	})
}

func (p *pages) note(id uint64) {
	p.damage = cmp.Or(p.damage, fmt.Errorf("its page %d is wrong", id))
}

// walk reads a page and those under it, each once at most, and returns its first key.
func (p *pages) walk(bucket string, id uint64) (firstKey []byte) {
	header := make([]byte, headerBytes)
	if _, err := p.file.ReadAt(header, int64(id*p.pageBytes)); err != nil || id >= uint64(len(p.used)) || p.used[id] {
		p.note(id)
		return nil
	}
	end := id + uint64(native.Uint32(header[12:])) + 1
	if native.Uint64(header) != id || end > uint64(len(p.used)) || slices.Contains(p.used[id:end], true) {
		p.note(id)
		end = id + 1
	}
	for page := id; page < end; page++ {
		p.used[page] = true
	}
	page := make([]byte, (end-id)*p.pageBytes)
	n, _ := p.file.ReadAt(page, int64(id*p.pageBytes)) // what is short shows in the elements
	return p.elements(bucket, id, page[:n])
}

func (p *pages) elements(bucket string, id uint64, page []byte) (firstKey []byte) {
	if len(page) < headerBytes {
		p.note(id)
		return nil
	}
	kind, count := native.Uint16(page[8:]), int(native.Uint16(page[10:]))
	if kind != leafPage && (kind != branchPage || count == 0) || len(page) < (1+count)*headerBytes {
		p.note(id)
		return nil
	}
	for i := range count {
		element := page[(1+i)*headerBytes:]
		var key []byte
		if kind == leafPage {
			key = p.leaf(bucket, id, element)
		} else {
			key = p.walk(bucket, native.Uint64(element[8:]))
			if key == nil || !bytes.Equal(key, within(element, uint64(native.Uint32(element)), native.Uint32(element[4:]))) {
				p.note(id)
			}
		}
		if i == 0 {
			firstKey = key
		}
	}
	return firstKey
}

func (p *pages) leaf(bucket string, id uint64, element []byte) (key []byte) {
	isBucket, keyAt := native.Uint32(element)&bucketElement != 0, uint64(native.Uint32(element[4:]))
	key = within(element, keyAt, native.Uint32(element[8:]))
	value := within(element, keyAt+uint64(len(key)), native.Uint32(element[12:]))
	switch {
	case len(key) == 0, value == nil, isBucket != (bucket == ""), isBucket && len(value) < headerBytes:
		p.note(id)
	case !isBucket:
		if bytes.Compare(key, p.lastKey) <= 0 {
			p.note(id)
		}
		p.lastKey = key
		p.visit(bucket, key, value)
	case string(key) != entriesBucket && string(key) != stateBucket:
		p.note(id)
	case native.Uint64(value) == 0: // a small bucket lies within its parent's page
		p.lastKey = nil
		p.elements(string(key), id, value[headerBytes:])
	default:
		p.lastKey = nil
		p.walk(string(key), native.Uint64(value))
	}
	return key
}

// within returns nil for a part that is out of bounds.
func within(data []byte, at uint64, length uint32) []byte {
	if at+uint64(length) > uint64(len(data)) {
		return nil
	}
	return data[at : at+uint64(length)]
}
