package journal

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// These constants describe the pages of a bbolt file, which format 1 used for the log. bbolt itself is not used to read
// them, because on some damage it loops for ever, or panics where the panic cannot be recovered.
const (
	branchPage, leafPage = 1, 2
	bucketElement        = 1

	// headerBytes is the size of a page's header, of each element in a page, and of a bucket's header.
	headerBytes = 16

	// Each of the first two pages describes the file as of one transaction. These are the offsets of its fields.
	pageBytesAt, rootAt, pagesAt, transactionAt, checksumAt = 24, 32, 56, 64, 72

	minPageBytes, maxPageBytes = 1 << 10, 1 << 20
)

var native = binary.NativeEndian

// pageReader walks the pages of one bbolt file.
type pageReader struct {
	file      vfs.File
	pageBytes uint64
	used      []bool
	visit     func(bucket string, key, value []byte)
	// lastKey is the previous key in the bucket that is being read. It is used to check that the keys are in order.
	lastKey []byte
	// damage is the first damage that was found, or nil.
	damage error
}

// readPages calls visit for every key and value that can be read from a bbolt file. It skips damaged parts, and returns
// the first damage that it found.
func readPages(files vfs.FS, path string, visit func(bucket string, key, value []byte)) error {
	file, err := files.Open(path)
	if err != nil {
		return err
	}
	defer file.Close() //nolint:errcheck // only read
	info, err := file.Stat()
	if err != nil {
		return err
	}
	head := newestHead(file)
	if head == nil {
		return errors.New("its first pages are wrong")
	}
	p := &pageReader{file: file, pageBytes: uint64(native.Uint32(head[pageBytesAt:])), visit: visit}
	pages := native.Uint64(head[pagesAt:])
	p.used = make([]bool, min(pages, uint64(info.Size())/p.pageBytes))
	if uint64(len(p.used)) < pages {
		p.damage = errors.New("it is cut short")
	}
	p.walk("", native.Uint64(head[rootAt:]))
	return p.damage
}

// newestHead returns the start of the newer of the file's first two pages, or nil if neither passes its checksum. The
// size of a page is not known beforehand, so the second is looked for at each possible size.
func newestHead(file vfs.File) (newest []byte) {
	for at := int64(0); at <= maxPageBytes; at = max(minPageBytes, 2*at) {
		head := make([]byte, checksumAt+8)
		_, err := file.ReadAt(head, at)
		checksum := fnv.New64a()
		_, _ = checksum.Write(head[headerBytes:checksumAt]) // A hash's Write never fails.
		pageBytes := int64(native.Uint32(head[pageBytesAt:]))
		intact := err == nil && checksum.Sum64() == native.Uint64(head[checksumAt:]) &&
			pageBytes >= minPageBytes && (at == 0 || at == pageBytes)
		if intact && (newest == nil || native.Uint64(head[transactionAt:]) > native.Uint64(newest[transactionAt:])) {
			newest = head
		}
	}
	return newest
}

func (p *pageReader) noteDamage(id uint64) {
	p.damage = cmp.Or(p.damage, fmt.Errorf("its page %d is wrong", id))
}

// walk reads a page and the pages below it, and returns the page's first key. No page is read twice, so a damaged
// pointer cannot cause a loop.
func (p *pageReader) walk(bucket string, id uint64) (firstKey []byte) {
	if id >= uint64(len(p.used)) || p.used[id] {
		p.noteDamage(id)
		return nil
	}
	header := make([]byte, headerBytes)
	_, _ = p.file.ReadAt(header, int64(id*p.pageBytes)) // After a failed read, the header has the wrong id.
	end := id + uint64(native.Uint32(header[12:])) + 1
	if native.Uint64(header) != id || end > uint64(len(p.used)) || slices.Contains(p.used[id:end], true) {
		p.noteDamage(id)
		end = id + 1
	}
	for page := id; page < end; page++ {
		p.used[page] = true
	}
	page := make([]byte, (end-id)*p.pageBytes)
	n, _ := p.file.ReadAt(page, int64(id*p.pageBytes)) // After a short read, the bounds checks report the damage.
	return p.readElements(bucket, id, page[:n])
}

// readElements reads each element of a leaf or branch page, and returns the first key.
func (p *pageReader) readElements(bucket string, id uint64, page []byte) (firstKey []byte) {
	if len(page) < headerBytes {
		p.noteDamage(id)
		return nil
	}
	kind, count := native.Uint16(page[8:]), int(native.Uint16(page[10:]))
	if kind != leafPage && (kind != branchPage || count == 0) || len(page) < (1+count)*headerBytes {
		p.noteDamage(id)
		return nil
	}
	for i := range count {
		element := page[(1+i)*headerBytes:]
		var key []byte
		if kind == leafPage {
			key = p.readLeaf(bucket, id, element)
		} else {
			key = p.walk(bucket, native.Uint64(element[8:]))
			if key == nil || !bytes.Equal(key, within(element, uint64(native.Uint32(element)), native.Uint32(element[4:]))) {
				p.noteDamage(id)
			}
		}
		if i == 0 {
			firstKey = key
		}
	}
	return firstKey
}

// readLeaf reads one element of a leaf page, which holds either a value or a bucket, and returns its key.
func (p *pageReader) readLeaf(bucket string, id uint64, element []byte) (key []byte) {
	isBucket := native.Uint32(element)&bucketElement != 0
	keyAt := uint64(native.Uint32(element[4:]))
	key = within(element, keyAt, native.Uint32(element[8:]))
	value := within(element, keyAt+uint64(len(key)), native.Uint32(element[12:]))
	switch {
	case len(key) == 0, value == nil, isBucket != (bucket == ""), isBucket && len(value) < headerBytes:
		p.noteDamage(id)
	case !isBucket:
		if bytes.Compare(key, p.lastKey) <= 0 {
			p.noteDamage(id)
		}
		p.lastKey = key
		p.visit(bucket, key, value)
	case string(key) != entriesBucket && string(key) != valuesBucket:
		p.noteDamage(id)
	case native.Uint64(value) == 0: // A small bucket is stored inline, in its parent's page.
		p.lastKey = nil
		p.readElements(string(key), id, value[headerBytes:])
	default:
		p.lastKey = nil
		p.walk(string(key), native.Uint64(value))
	}
	return key
}

// within returns length bytes of data from offset at, or nil if that range is out of bounds.
func within(data []byte, at uint64, length uint32) []byte {
	if at+uint64(length) > uint64(len(data)) {
		return nil
	}
	return data[at : at+uint64(length)]
}
