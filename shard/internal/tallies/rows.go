package tallies

import (
	"bytes"
	"encoding/binary"
	"math"

	"shortring/internal/clicks"
	"shortring/ring"
)

// A row's key begins with its kind.
const (
	// A link's summary has the key linkRow, the link's key and a zero byte. Each of its tallies has that key with an
	// hour and a span after it.
	linkRow = 'l'
	// A router's last batch has the key senderRow, a prefix and the router's id as a sender.
	senderRow = 's'
	// A link's rank has the key rankRow, its number of clicks and its key, and no value. Ranks are derived from the
	// summaries, so no dump holds them.
	rankRow = 'r'
)

var stateKey = []byte("=state")

// A tally's span says whether it covers a day or an hour. The tally of a day is stored under the hour of its noon.
const (
	daySpan  = 'd'
	hourSpan = 'h'

	tallySuffixBytes = 4 + 1
)

// visibility says whether a link's clicks count.
type visibility byte

const (
	shown visibility = iota
	// A deleted link is hidden: its clicks are left out of sums over many links.
	hidden
	// An erased link has no tallies, and clicks that arrive for it later are discarded.
	erased
)

// summary is the value of a link's first row.
type summary struct {
	clicks.Summary
	visibility visibility
	// since is the hour in which the link was deleted.
	since clicks.Hour
	// imported is the number of clicks that the link was imported with. It counts only towards the link's rank.
	imported int64
}

func (s summary) appendTo(data []byte) []byte {
	data = s.AppendTo(data)
	if s.visibility != shown || s.imported > 0 {
		data = binary.BigEndian.AppendUint32(append(data, byte(s.visibility)), uint32(s.since))
	}
	if s.imported > 0 {
		data = binary.AppendUvarint(data, uint64(s.imported))
	}
	return data
}

func decodeSummary(data []byte) (s summary, err error) {
	const visibilityBytes = 1 + 4
	var rest []byte
	s.Summary, rest, err = clicks.CutSummary(data)
	if err != nil || len(rest) == 0 {
		return s, err
	}
	if len(rest) < visibilityBytes {
		return s, clicks.ErrDamaged
	}
	s.visibility = visibility(rest[0])
	s.since = clicks.Hour(binary.BigEndian.Uint32(rest[1:]))
	imported, size := binary.Uvarint(rest[visibilityBytes:])
	s.imported = int64(imported)
	if visibilityBytes+size != len(rest) || s.imported < 0 {
		return s, clicks.ErrDamaged
	}
	return s, nil
}

// rank returns the link's counted and imported clicks together. If that is 0, the link has no rank row.
func (s summary) rank() int64 {
	return s.Clicks + s.imported
}

func summaryKey[T string | []byte](to []byte, key T) []byte {
	return append(append(append(to[:0], linkRow), key...), 0)
}

// afterLink returns the first key past all rows of a link.
func afterLink[T string | []byte](to []byte, key T) []byte {
	return append(append(append(to[:0], linkRow), key...), 1)
}

func tallyKey[T string | []byte](to []byte, key T, hour clicks.Hour, span byte) []byte {
	return append(binary.BigEndian.AppendUint32(summaryKey(to, key), uint32(hour)), span)
}

func rankKey[T string | []byte](to []byte, count int64, key T) []byte {
	return append(binary.BigEndian.AppendUint64(append(to[:0], rankRow), uint64(count)), key...)
}

func senderKey(prefix byte, sender clicks.Sender) []byte {
	return binary.BigEndian.AppendUint64([]byte{senderRow, prefix}, uint64(sender))
}

// lastBatch is the value of a sender's row.
type lastBatch struct {
	Sequence int64
	Made     clicks.Hour
}

// row is the key of a link's row, taken apart.
type row struct {
	link []byte
	hour clicks.Hour
	// span is 0 for the summary.
	span byte
}

func parseRow(key []byte) (r row, isOfLink bool) {
	if len(key) < 2 || key[0] != linkRow {
		return r, false
	}
	var suffix []byte
	r.link, suffix, isOfLink = bytes.Cut(key[1:], []byte{0})
	if len(suffix) == tallySuffixBytes {
		r.hour = clicks.Hour(binary.BigEndian.Uint32(suffix))
		r.span = suffix[tallySuffixBytes-1]
	}
	return r, isOfLink && len(r.link) > 0 && (len(suffix) == 0 || r.span == daySpan || r.span == hourSpan)
}

// ranges returns the lower and upper bound of each range of rows that a dump of the prefix holds.
func ranges(prefix byte) (bounds [][2][]byte) {
	for first := 1; first < math.MaxUint8; first++ {
		if ring.Prefix(string([]byte{byte(first)})) != prefix {
			continue
		}
		last := len(bounds) - 1
		if last >= 0 && int(bounds[last][1][1]) == first {
			bounds[last][1][1]++
		} else {
			bounds = append(bounds, [2][]byte{{linkRow, byte(first)}, {linkRow, byte(first + 1)}})
		}
	}
	return append(bounds, [2][]byte{{senderRow, prefix}, {senderRow, prefix + 1}})
}

// Check returns an error if a row from a dump is malformed. If the row is a link's summary, Check also returns the
// link's key and its number of visits. In a dump, a link's summary comes before its tallies.
func Check(key, value []byte) (link string, visits int64, err error) {
	r, isOfLink := parseRow(key)
	switch {
	case isOfLink && r.span == 0:
		s, err := decodeSummary(value)
		return string(r.link), s.Clicks + s.Bots, err
	case isOfLink:
		_, err = new(clicks.Tally).Merge(value)
	case len(key) != len(senderKey(0, 0)) || key[0] != senderRow || len(value) != binary.Size(lastBatch{}):
		err = clicks.ErrDamaged
	}
	return "", 0, err
}

// OfLink reports whether a row is a link's, and not a sender's.
func OfLink(key []byte) bool {
	_, isOfLink := parseRow(key)
	return isOfLink
}

// IsTally reports whether a row is one of a link's tallies.
func IsTally(key []byte) bool {
	r, isOfLink := parseRow(key)
	return isOfLink && r.span != 0
}

// IsKey reports whether a key in the log or in a dump is that of a row of this store, and not of a table.
func IsKey(key []byte) bool {
	return len(key) > 0 && (key[0] == linkRow || key[0] == senderRow)
}
