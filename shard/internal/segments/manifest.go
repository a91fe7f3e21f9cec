package segments

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	segmentPrefix = "segment-"

	// markName is the file that says how far the open segment has been synced. It is written after each sync, and is
	// not synced itself, so it costs no disk write of its own. It may lag after a power cut, but it is never ahead.
	// It is what tells damage to the last entries from an append that a crash has torn.
	markName = "last"

	// frameBytes is the size of the checksum and the length that come before the content of a manifest or a mark.
	frameBytes = 4 + 4
	markBytes  = 8 + 8 + 8
)

// manifestNames are the manifest's two copies. They are overwritten one after the other, so a crash can tear only one,
// and once a change has returned, damage to either loses nothing. A rename would need free space and a slower sync.
var manifestNames = [2]string{"manifest-1", "manifest-2"}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// manifest says what the log consists of. It is stored as JSON.
type manifest struct {
	// Generation counts the writes of the manifest, and so tells which copy is the newer.
	Generation uint64            `json:"generation"`
	Values     map[string][]byte `json:"values"`
	// Spans lists the segments, oldest first.
	Spans []span `json:"segments"`
	// Open is true if entries may have been appended to the last segment since the manifest was saved.
	Open bool `json:"open"`
	// LastNumber is the highest number that a segment has had.
	LastNumber uint64 `json:"last_number"`
}

// span is what the manifest says of one segment.
type span struct {
	Number uint64 `json:"number"`
	// Tag is a random number with which each of the segment's records begins.
	Tag uint64 `json:"tag"`
	// Base is the first index that was written to the segment. First and Last bound the entries that belong to the log.
	Base  uint64 `json:"base"`
	First uint64 `json:"first"`
	Last  uint64 `json:"last"`
	// Bytes is how much of the file has been synced.
	Bytes int64 `json:"bytes"`
}

func (s span) name() string {
	return fmt.Sprintf("%s%08d", segmentPrefix, s.Number)
}

func (s span) empty() bool {
	return s.Last < s.First
}

// openSpan returns the span of the open segment, or nil if none is open.
func (m manifest) openSpan() *span {
	if !m.Open || len(m.Spans) == 0 {
		return nil
	}
	return &m.Spans[len(m.Spans)-1]
}

func (m manifest) lists(number uint64) bool {
	return slices.ContainsFunc(m.Spans, func(held span) bool { return held.Number == number })
}

// without returns the manifest with the entries from first to last deleted. If the open segment had any of them, it is
// closed.
func (m manifest) without(first, last uint64) (manifest, error) {
	next := m
	next.Spans = nil
	for _, held := range m.Spans {
		switch {
		case held.empty(), first <= held.First && held.Last <= last:
			continue
		case last < held.First, held.Last < first:
		case first <= held.First:
			held.First = last + 1
		case held.Last <= last:
			held.Last = first - 1
		default:
			return m, fmt.Errorf("the entries %d to %d are at neither end of the log", first, last)
		}
		next.Spans = append(next.Spans, held)
	}
	open := m.openSpan()
	next.Open = open != nil && slices.Contains(next.Spans, *open)
	return next, nil
}

// manifestCopies holds the files of the manifest, which are opened when they are first needed.
type manifestCopies struct {
	files [2]vfs.File
	// intact is the copy that is known to be whole and the newest. It is overwritten last.
	intact     int
	generation uint64
}

// readManifest takes the newest copy that is whole, and reports whether there is one.
func (s *Store) readManifest() (found bool, err error) {
	for i, name := range manifestNames {
		stored, readErr := s.readFile(name)
		err = errors.Join(err, readErr)
		var candidate manifest
		if json.Unmarshal(unframe(stored), &candidate) == nil && candidate.Generation > s.manifest.Generation {
			s.manifest = candidate
			s.copies = manifestCopies{intact: i, generation: candidate.Generation}
			found = true
		}
	}
	return found, err
}

func (s *Store) writeManifest(next manifest) error {
	s.copies.generation++
	next.Generation = s.copies.generation
	content, err := json.Marshal(next)
	if err != nil {
		return err
	}
	for range manifestNames {
		other := 1 - s.copies.intact
		file, err := s.manifestFile(other)
		if err == nil {
			_, err = file.WriteAt(frame(content), 0)
		}
		if err == nil {
			err = file.SyncData()
		}
		if err != nil {
			return err
		}
		s.copies.intact = other
	}
	return nil
}

// manifestFile returns the file of one copy. When it first opens the file, it makes its name and content durable.
func (s *Store) manifestFile(which int) (vfs.File, error) {
	if s.copies.files[which] != nil {
		return s.copies.files[which], nil
	}
	file, err := s.openFile(manifestNames[which])
	if err != nil {
		return nil, err
	}
	s.copies.files[which] = file
	return file, errors.Join(file.SyncData(), syncDir(s.fs, s.dir))
}

func writeMark(file vfs.File, open span) error {
	content := binary.BigEndian.AppendUint64(make([]byte, 0, markBytes), open.Tag)
	content = binary.BigEndian.AppendUint64(content, open.Last)
	content = binary.BigEndian.AppendUint64(content, uint64(open.Bytes))
	_, err := file.WriteAt(frame(content), 0)
	return err
}

// advanceToMark extends the span as far as a stored mark says, if that is whole and is about this segment.
func (s *span) advanceToMark(stored []byte) {
	content := unframe(stored)
	if len(content) == markBytes && binary.BigEndian.Uint64(content) == s.Tag {
		s.Last = max(s.Last, binary.BigEndian.Uint64(content[8:]))
		s.Bytes = max(s.Bytes, int64(binary.BigEndian.Uint64(content[16:])))
	}
}

// frame returns content after its checksum and its length.
func frame(content []byte) []byte {
	framed := binary.BigEndian.AppendUint32(make([]byte, 0, frameBytes+len(content)), crc32.Checksum(content, castagnoli))
	framed = binary.BigEndian.AppendUint32(framed, uint32(len(content)))
	return append(framed, content...)
}

// unframe returns the content of the frame with which stored begins, or nil if that is not whole.
func unframe(stored []byte) []byte {
	if len(stored) < frameBytes {
		return nil
	}
	end := frameBytes + int64(binary.BigEndian.Uint32(stored[4:]))
	if end > int64(len(stored)) || crc32.Checksum(stored[frameBytes:end], castagnoli) != binary.BigEndian.Uint32(stored) {
		return nil
	}
	return stored[frameBytes:end]
}
