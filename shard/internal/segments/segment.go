package segments

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hashicorp/raft"
)

// A segment's file is a row of records, one for each entry, followed by zeros. These are the offsets of a record's
// fields, whose numbers are big-endian. The record begins with the segment's tag, which no user can know, so a reader
// can find the next record after damage. The checksum covers all that follows it.
const (
	checksumAt = 8
	lengthAt   = checksumAt + 4
	indexAt    = lengthAt + 4
	termAt     = indexAt + 8
	// earlierAt holds how many entries came before this one in the same append. Any before those had been synced.
	earlierAt = termAt + 8
	typeAt    = earlierAt + 4
	dataAt    = typeAt + 1
)

const (
	// A file grows ahead of its records, by as much as it holds within these limits. An append then usually overwrites
	// blocks that exist, and its sync need not wait for the filesystem's journal. Space from fallocate would not do,
	// since the first write to each such block changes metadata too.
	minGrowthBytes = 32 << 10
	maxGrowthBytes = 1 << 20

	// zeroingBytes is how many zeros are written in one call. Larger writes get larger pages in the kernel's cache, and
	// each later append to such a page takes more CPU.
	zeroingBytes = 16 << 10

	// maxKeptBufferBytes limits the buffer that is kept from one append to the next.
	maxKeptBufferBytes = 256 << 10
)

// segment is one open file of entries.
type segment struct {
	file vfs.File
	tag  uint64
	// base is the index of the first entry that was written to the file.
	base uint64
	// size is the length of the file. It is known only for a segment that this process has begun.
	size int64

	mu sync.Mutex
	// scanned is true once places is filled in. A closed segment is scanned only when it is first read.
	scanned bool
	// places says where the record of each index from base on lies. It is zero for one that was not found.
	places []place
}

type place struct{ at, length uint32 }

func appendRecord(to []byte, tag uint64, entry *raft.Log, earlier int) []byte {
	start := len(to)
	to = binary.BigEndian.AppendUint64(to, tag)
	to = binary.BigEndian.AppendUint32(to, 0)
	to = binary.BigEndian.AppendUint32(to, uint32(len(entry.Data)))
	to = binary.BigEndian.AppendUint64(to, entry.Index)
	to = binary.BigEndian.AppendUint64(to, entry.Term)
	to = binary.BigEndian.AppendUint32(to, uint32(earlier))
	to = append(to, byte(entry.Type))
	to = append(to, entry.Data...)
	binary.BigEndian.PutUint32(to[start+checksumAt:], crc32.Checksum(to[start+lengthAt:], castagnoli))
	return to
}

// parseRecord decodes the record with which stored begins, and reports whether it is intact.
func parseRecord(stored []byte) (entry raft.Log, intact bool) {
	if len(stored) < dataAt {
		return entry, false
	}
	end := dataAt + int64(binary.BigEndian.Uint32(stored[lengthAt:]))
	if end > int64(len(stored)) || crc32.Checksum(stored[lengthAt:end], castagnoli) != binary.BigEndian.Uint32(stored[checksumAt:]) {
		return entry, false
	}
	return raft.Log{
		Index: binary.BigEndian.Uint64(stored[indexAt:]), Term: binary.BigEndian.Uint64(stored[termAt:]),
		Type: raft.LogType(stored[typeAt]), Data: stored[dataAt:end],
	}, true
}

// append writes the records of some entries at an offset, and syncs them.
func (g *segment) append(entries []*raft.Log, records []byte, at int64) error {
	_, err := g.file.WriteAt(records, at)
	end := at + int64(len(records))
	if err == nil && end > g.size {
		g.size = end + min(max(end, minGrowthBytes), maxGrowthBytes)
		err = g.zero(end, g.size)
	}
	if err == nil {
		err = g.file.SyncData()
	}
	if err != nil {
		return err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, entry := range entries {
		length := dataAt + len(entry.Data)
		g.places = append(g.places, place{at: uint32(at), length: uint32(length)})
		at += int64(length)
	}
	return nil
}

func (g *segment) zero(from, to int64) (err error) {
	zeros := make([]byte, zeroingBytes)
	for from < to && err == nil {
		length := min(to-from, zeroingBytes-from%zeroingBytes)
		_, err = g.file.WriteAt(zeros[:length], from)
		from += length
	}
	return err
}

// read returns an entry, and reports whether it is there and intact.
func (g *segment) read(index uint64) (entry raft.Log, intact bool) {
	found := g.placeOf(index)
	stored := make([]byte, found.length)
	n, _ := g.file.ReadAt(stored, int64(found.at)) // After a failed read, the checksum reports the damage.
	entry, intact = parseRecord(stored[:n])
	return entry, intact && entry.Index == index
}

func (g *segment) placeOf(index uint64) place {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.scanned {
		_, _ = g.scan() // Entries that cannot be read count as damaged.
	}
	if index-g.base >= uint64(len(g.places)) {
		return place{}
	}
	return g.places[index-g.base]
}

// scan finds the intact records in the file. It returns the highest index that they prove to have been synced. The
// caller must hold mu, or be the segment's only user.
func (g *segment) scan() (synced uint64, err error) {
	info, err := g.file.Stat()
	if err != nil {
		return 0, err
	}
	content := make([]byte, info.Size())
	n, err := g.file.ReadAt(content, 0)
	if n == len(content) {
		err = nil
	}
	g.scanned = true
	tag := binary.BigEndian.AppendUint64(nil, g.tag)
	for at := 0; ; {
		skipped := bytes.Index(content[at:], tag)
		if skipped < 0 {
			return synced, err
		}
		at += skipped
		entry, intact := parseRecord(content[at:])
		// An entry cannot have more entries before it than fit in the file.
		if !intact || entry.Index-g.base > uint64(at/dataAt) {
			at++
			continue
		}
		for uint64(len(g.places)) <= entry.Index-g.base {
			g.places = append(g.places, place{})
		}
		length := dataAt + len(entry.Data)
		g.places[entry.Index-g.base] = place{at: uint32(at), length: uint32(length)}
		synced = max(synced, entry.Index-1-uint64(binary.BigEndian.Uint32(content[at+earlierAt:])))
		at += length
	}
}

// findEnd extends the span of the open segment over all entries that are known to have been synced, intact or not, and
// over the intact entries that follow those without a gap. Whatever comes after that is left from a torn append.
func (g *segment) findEnd(held *span) error {
	synced, err := g.scan()
	held.Last = max(held.Last, synced)
	for g.placeOf(held.Last+1).length > 0 {
		held.Last++
	}
	last := g.placeOf(held.Last)
	held.Bytes = max(held.Bytes, int64(last.at)+int64(last.length))
	return err
}

// rewrite writes a part of the file again as it is, and syncs it. A sync alone would not do: after one has failed, the
// kernel keeps the pages in its cache but takes them for written.
func (g *segment) rewrite(from, to int64) error {
	if from == to {
		return nil
	}
	content := make([]byte, to-from)
	n, err := g.file.ReadAt(content, from)
	if n < len(content) {
		return err
	}
	_, err = g.file.WriteAt(content, from)
	if err != nil {
		return err
	}
	return g.file.SyncData()
}

// zeroBefore durably overwrites all that lies before the record of an index. If that record cannot be found, it stops
// after the last earlier record that can.
func (g *segment) zeroBefore(index uint64) error {
	end := int64(g.placeOf(index).at)
	for earlier := index - 1; end == 0 && earlier >= g.base; earlier-- {
		found := g.placeOf(earlier)
		end = int64(found.at) + int64(found.length)
	}
	err := g.zero(0, end)
	if err != nil {
		return err
	}
	return g.file.SyncData()
}
