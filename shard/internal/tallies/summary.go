package tallies

import (
	"encoding/binary"

	"shortring/internal/clicks"
)

// visibility says whether a link's clicks count.
type visibility byte

const (
	shown visibility = iota
	// A deleted link is hidden: its clicks are left out of sums over many links.
	hidden
	// An erased link has no clicks. Any tallies that are still stored for it are never read, and are soon removed.
	erased
)

// In an encoded summary, these tags come before the number of unranked clicks and before the start. No visibility has
// their values.
const (
	unrankedTag = 0xff
	startTag    = 0xfe
)

// summary holds a link's totals. It is also the merge operand that adds to them.
type summary struct {
	clicks.Summary
	// unranked is how many of the clicks have come since the link's rank row was written. A dump leaves it out.
	unranked   int64
	visibility visibility
	// since is the hour in which the link was deleted.
	since clicks.Hour
	// imported is the number of clicks that the link was imported with. It counts only towards the link's rank.
	imported int64
	// start is 0 unless the link was made under a reclaimed alias.
	start clicks.Start
}

func (s summary) appendTo(data []byte) []byte {
	data = s.AppendTo(data)
	if s.unranked > 0 {
		data = binary.AppendUvarint(append(data, unrankedTag), uint64(s.unranked))
	}
	if s.start != 0 {
		data = binary.BigEndian.AppendUint64(append(data, startTag), uint64(s.start))
	}
	if s.isMarked() {
		data = binary.BigEndian.AppendUint32(append(data, byte(s.visibility)), uint32(s.since))
	}
	if s.imported > 0 {
		data = binary.AppendUvarint(data, uint64(s.imported))
	}
	return data
}

func decodeSummary(data []byte) (s summary, err error) {
	const (
		startBytes      = 1 + 8
		visibilityBytes = 1 + 4
	)
	var rest []byte
	s.Summary, rest, err = clicks.CutSummary(data)
	if err == nil && len(rest) > 0 && rest[0] == unrankedTag {
		unranked, size := binary.Uvarint(rest[1:])
		if size <= 0 || unranked > uint64(s.Clicks) {
			return s, clicks.ErrDamaged
		}
		s.unranked = int64(unranked)
		rest = rest[1+size:]
	}
	if err != nil || len(rest) == 0 {
		return s, err
	}
	if rest[0] == startTag && len(rest) > startBytes {
		s.start = clicks.Start(binary.BigEndian.Uint64(rest[1:]))
		rest = rest[startBytes:]
	}
	if len(rest) < visibilityBytes {
		return s, clicks.ErrDamaged
	}
	s.visibility = visibility(rest[0])
	s.since = clicks.Hour(binary.BigEndian.Uint32(rest[1:]))
	imported, size := binary.Uvarint(rest[visibilityBytes:])
	s.imported = int64(imported)
	if visibilityBytes+size != len(rest) || s.imported < 0 || s.visibility > erased {
		return s, clicks.ErrDamaged
	}
	return s, nil
}

func (s summary) isMarked() bool {
	return s.visibility != shown || s.imported > 0 || s.start != 0
}

func (s summary) visits() int64 {
	return s.Clicks + s.Bots
}

// rank returns the number of clicks, counted and imported, under which the link's rank row stands. If that is 0, the
// link has no rank row.
func (s summary) rank() int64 {
	return s.Clicks - s.unranked + s.imported
}

// plus returns the sum of two summaries, in either order. Only a summary that was set has a mark, and an operand never
// has, so at most one of the two is marked.
func (s summary) plus(other summary) summary {
	if other.isMarked() {
		s, other = other, s
	}
	if s.visibility != erased {
		s.Add(other.Summary)
		s.unranked += other.unranked
	}
	return s
}
