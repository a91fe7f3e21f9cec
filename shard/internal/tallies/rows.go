package tallies

import (
	"bytes"
	"encoding/binary"

	"shortring/internal/clicks"
)

// A row's key begins with its kind.
const (
	// A link's summary has the key linkRow, the link's key and a zero byte.
	linkRow = 'l'
	// A day's tally has the key daySpan, the day, the link's key and a zero byte. An hour's tally has hourSpan in front
	// instead, and the hour of the day at the end. A day is written as the hour of its midnight.
	daySpan  = 'd'
	hourSpan = 'h'
	// A block of the tallies of whole days has the key dayBlock, the day, its last link's key and a zero byte. A block
	// of the tallies of hours has hourBlock in front instead.
	dayBlock  = 'c'
	hourBlock = 'g'
	// A router's last batch has the key senderRow, a prefix and the router's id as a sender.
	senderRow = 's'
	// A copy of each sender's row has spareSenderRow in front instead. Only a salvage reads it. All clicks lie between
	// the two rows, so damage that takes both has taken the clicks of that batch too.
	spareSenderRow = 'b'
	// A link that has a start has the key startRow and its own key, with the start as the value. Its summary has the start
	// too, but these rows can be read into memory without going through all summaries.
	startRow = 'k'
	// A link's rank has the key rankRow, its number of clicks and its key, and no value.
	rankRow = 'r'
	// A list of links that are due to be settled has the key dueRow and a rising number.
	dueRow = 'p'
	// A note for the purge has the key purgeRow and the start of the keys whose removed rows must leave the files.
	purgeRow = 'x'
)

const (
	hoursPerDay = 24

	// dayKeyBytes is the length of the span and the day, with which the key of every tally begins.
	dayKeyBytes = 1 + 4
)

var stateKey = []byte("=state")

func summaryKey[T string | []byte](to []byte, key T) []byte {
	return append(append(append(to[:0], linkRow), key...), 0)
}

// afterLink returns the first key past a link's summary, and past any of its tallies in the layout of format 1.
func afterLink[T string | []byte](to []byte, key T) []byte {
	return append(append(append(to[:0], linkRow), key...), 1)
}

// dayKey returns the start of the keys of one day's tallies.
func dayKey(to []byte, span byte, day clicks.Hour) []byte {
	return binary.BigEndian.AppendUint32(append(to[:0], span), uint32(day))
}

func tallyKey[T string | []byte](to []byte, key T, hour clicks.Hour, span byte) []byte {
	to = append(append(dayKey(to, span, hour.Midnight()), key...), 0)
	if span == daySpan {
		return to
	}
	return append(to, byte(hour-hour.Midnight()))
}

func rankKey[T string | []byte](to []byte, count int64, key T) []byte {
	return append(binary.BigEndian.AppendUint64(append(to[:0], rankRow), uint64(count)), key...)
}

func senderKey(prefix byte, sender clicks.Sender) []byte {
	return binary.BigEndian.AppendUint64([]byte{senderRow, prefix}, uint64(sender))
}

// withKind returns a copy of a key with another kind in front.
func withKind(kind byte, key []byte) []byte {
	return append([]byte{kind}, key[1:]...)
}

// lastBatch is the value of a sender's row.
type lastBatch struct {
	Sequence int64
	Made     clicks.Hour
}

// row is the key of a link's summary or of one of its tallies, taken apart.
type row struct {
	link []byte
	// hour is noon for the tally of a whole day.
	hour clicks.Hour
	// span is 0 for the summary.
	span byte
}

// parseTally takes apart the key under which a tally is stored.
func parseTally(key []byte) (r row, isTally bool) {
	if len(key) <= dayKeyBytes {
		return r, false
	}
	link, suffix, ended := bytes.Cut(key[dayKeyBytes:], []byte{0})
	day := clicks.Hour(binary.BigEndian.Uint32(key[1:]))
	r = row{link: link, hour: day.Noon(), span: key[0]}
	switch {
	case !ended || len(link) == 0 || day != day.Midnight():
		return r, false
	case r.span == hourSpan && len(suffix) == 1:
		r.hour = day + clicks.Hour(suffix[0])
		return r, suffix[0] < hoursPerDay
	}
	return r, r.span == daySpan && len(suffix) == 0
}

// blockKindOf returns the kind of the blocks that hold the tallies of a span.
func blockKindOf(span byte) byte {
	if span == daySpan {
		return dayBlock
	}
	return hourBlock
}

// spanOf returns the span of the tallies that the rows of some kind hold.
func spanOf(kind byte) byte {
	if kind == dayBlock || kind == daySpan {
		return daySpan
	}
	return hourSpan
}

func blockKey(span byte, day clicks.Hour, lastLink []byte) []byte {
	return append(append(dayKey(nil, blockKindOf(span), day), lastLink...), 0)
}

// parseBlock takes apart the key under which a block is stored. The row has its last link, and its day's midnight.
func parseBlock(key []byte) (r row, isBlock bool) {
	if len(key) <= dayKeyBytes+1 || key[0] != dayBlock && key[0] != hourBlock {
		return r, false
	}
	link, ended := bytes.CutSuffix(key[dayKeyBytes:], []byte{0})
	day := clicks.Hour(binary.BigEndian.Uint32(key[1:]))
	return row{link: link, hour: day, span: spanOf(key[0])}, ended && day == day.Midnight()
}

// checkStored returns an error if a row of the store is malformed.
func checkStored(key, value []byte) (err error) {
	at, isOfLink := parseRow(key)
	_, isTally := parseTally(key)
	block, isBlock := parseBlock(key)
	switch {
	case isBlock:
		err = clicks.CheckBlock(block.hour, value, block.link)
	case isOfLink && at.span == 0:
		_, err = decodeSummary(value)
	case isTally:
		_, err = new(clicks.Tally).Merge(value)
	case key[0] == spareSenderRow:
		_, err = Check(withKind(senderRow, key), value)
	case key[0] == startRow:
		_, err = decodeStart(value)
	case key[0] == dueRow:
		_, err = appendDueKeys(nil, string(value))
	case key[0] != rankRow && key[0] != purgeRow && key[0] != auditRow && key[0] != stateKey[0]:
		_, err = Check(key, value)
	}
	return err
}
