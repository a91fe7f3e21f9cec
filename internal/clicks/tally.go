package clicks

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"shortring/internal/varint"
)

const (
	// When a dimension has more than twice keptNames names, it is cut back to the keptNames that have the most clicks.
	// So a name with a real share of the clicks survives any flood of other names, and there is always room for every
	// country. A wide tally uses keptNamesWide instead, and is encoded with at most twice sentNames.
	keptNames     = 128
	keptNamesWide = 8192
	sentNames     = 2048

	// MaxNameBytes limits the length of a name. It is longer than any host name in real use.
	MaxNameBytes = 100
)

// ErrDamaged means that stored or received bytes are not a valid tally or batch.
var ErrDamaged = errors.New("click tallies are damaged")

// Count is the number of clicks that have a given name in one dimension.
type Count struct {
	Name   string
	Clicks int64
}

// Summary holds the totals of some visits, with no breakdown.
type Summary struct {
	Clicks int64 `json:"clicks"`
	Bots   int64 `json:"bots"`
	// Last is the Unix time of the latest click, in seconds, or 0 if there has been none.
	Last int64 `json:"last"`
}

// Add adds another summary to s.
func (s *Summary) Add(other Summary) {
	s.Clicks += other.Clicks
	s.Bots += other.Bots
	s.Last = max(s.Last, other.Last)
}

// LastClick returns the time of the latest click, or nil if there has been none.
func (s Summary) LastClick() *time.Time {
	if s.Last == 0 {
		return nil
	}
	return new(time.Unix(s.Last, 0).UTC())
}

// AppendTo appends the encoded summary to data.
func (s Summary) AppendTo(data []byte) []byte {
	return varint.AppendNumber(varint.AppendNumber(varint.AppendNumber(data, s.Clicks), s.Bots), s.Last)
}

// CutSummary decodes the summary at the start of data, and returns the bytes after it. An encoded tally begins with its
// summary, so data may be a tally.
func CutSummary(data []byte) (summary Summary, rest []byte, err error) {
	r := reader{data: data}
	summary = Summary{Clicks: r.number(), Bots: r.number(), Last: r.number()}
	return summary, r.data, r.err
}

// Tally counts some visits: their totals, their distinct visitors, and their clicks by name in each dimension. Its zero
// value is an empty tally.
type Tally struct {
	Summary
	Visitors Visitors
	// Wide makes the tally keep more names. It is for a sum of many tallies, which is never stored. It may be set only
	// while the tally is empty.
	Wide bool

	// counts holds each dimension's clicks by name, sorted by name, in a narrow tally. That is one that is not Wide. A
	// wide tally has too many names to keep them sorted, and has them in wide instead.
	counts [Dimensions][]Count
	wide   *[Dimensions]wideCounts
}

// Reset empties the tally, and keeps its memory for reuse unless it is wide.
func (t *Tally) Reset() {
	t.Summary = Summary{}
	t.Visitors = Visitors{listed: t.Visitors.listed[:0]}
	for i := range t.counts {
		t.counts[i] = t.counts[i][:0]
	}
	t.wide = nil
}

// Add counts an event. A bot's visit increases only Bots.
func (t *Tally) Add(event *Event) {
	if event.Bot {
		t.Bots++
		return
	}
	t.Summary.Add(Summary{Clicks: 1, Last: event.Time.Unix()})
	if event.Visitor != 0 {
		t.Visitors.add(uint32(event.Visitor))
	}
	for dimension, name := range event.Names {
		if name == "" {
			continue
		}
		if t.Wide {
			t.addWide(dimension, []byte(name), 1)
		} else {
			t.addNarrow(dimension, 0, name, 1)
		}
		t.limitNames(dimension)
	}
}

func (t *Tally) addWide(dimension int, name []byte, clicks int64) {
	if t.wide == nil {
		t.wide = new([Dimensions]wideCounts)
	}
	t.wide[dimension].add(name, clicks)
}

func byName(a, b Count) int {
	return strings.Compare(a.Name, b.Name)
}

// addNarrow adds clicks to a name in a narrow tally, and returns the name's index. It makes a binary search among the
// indexes from from onwards. It tries from itself first, because that is where the name is when two tallies with the
// same names are merged.
func (t *Tally) addNarrow(dimension, from int, name string, clicks int64) int {
	counts := t.counts[dimension]
	for at, end := from, len(counts); from < end; at = (from + end) / 2 {
		order := strings.Compare(counts[at].Name, name)
		switch {
		case order == 0:
			counts[at].Clicks += clicks
			return at
		case order < 0:
			from = at + 1
		default:
			end = at
		}
	}
	t.counts[dimension] = slices.Insert(counts, from, Count{Name: name, Clicks: clicks})
	return from
}

// limitNames drops the least clicked names of a dimension if it has too many, and counts their clicks under Other.
func (t *Tally) limitNames(dimension int) {
	counts := t.counts[dimension]
	switch {
	case len(counts) > 2*keptNames:
		t.counts[dimension] = largest(counts, keptNames)
		slices.SortFunc(t.counts[dimension], byName)
	case t.wide != nil && len(t.wide[dimension].names) > 2*keptNamesWide:
		t.wide[dimension].keepLargest(keptNamesWide)
	}
}

// largest returns up to limit counts, with the most clicks first, followed by the sum of the rest under the name Other.
// It overwrites the slice that it is given.
func largest(counts []Count, limit int) []Count {
	other := Count{Name: Other}
	counts = slices.DeleteFunc(counts, func(count Count) bool {
		if count.Name == Other {
			other.Clicks += count.Clicks
		}
		return count.Name == Other
	})
	slices.SortFunc(counts, func(a, b Count) int { return cmp.Or(cmp.Compare(b.Clicks, a.Clicks), strings.Compare(a.Name, b.Name)) })
	limit = min(limit, len(counts))
	for _, count := range counts[limit:] {
		other.Clicks += count.Clicks
	}
	counts = counts[:limit]
	if other.Clicks > 0 {
		counts = append(counts, other)
	}
	return counts
}

// copyOfCounts returns a dimension's counts, in no stated order.
func (t *Tally) copyOfCounts(dimension Dimension) []Count {
	if t.wide == nil {
		return slices.Clone(t.counts[dimension])
	}
	return t.wide[dimension].all()
}

// Top returns up to limit of a dimension's most clicked names. They are followed by Other and Unknown where needed, so
// that the counts add up to all clicks. The result is empty if no click has a name in the dimension.
func (t *Tally) Top(dimension Dimension, limit int) []Count {
	top := largest(t.copyOfCounts(dimension), limit)
	unknown := t.Clicks
	for _, count := range top {
		unknown -= count.Clicks
	}
	if len(top) > 0 && unknown > 0 {
		top = append(top, Count{Name: Unknown, Clicks: unknown})
	}
	return top
}

// Bytes returns the approximate amount of memory that the tally uses.
func (t *Tally) Bytes() int {
	const ownBytes, countBytes, slotBytes = 256, 48, 16
	size := ownBytes + t.Visitors.bytes()
	for _, counts := range t.counts {
		size += countBytes * cap(counts)
	}
	if t.wide != nil {
		for _, table := range t.wide {
			size += countBytes*cap(table.names) + slotBytes*len(table.slots)
		}
	}
	return size
}

// AppendTo appends the encoded tally to data: first the summary, then the dimensions, and then the visitors.
func (t *Tally) AppendTo(data []byte) []byte {
	all := t.counts
	if t.wide != nil {
		for dimension := range all {
			all[dimension] = t.wide[dimension].toSend()
		}
	}
	dimensions := all[:]
	for len(dimensions) > 0 && len(dimensions[len(dimensions)-1]) == 0 {
		dimensions = dimensions[:len(dimensions)-1]
	}
	data = varint.AppendNumber(t.Summary.AppendTo(data), int64(len(dimensions)))
	for _, counts := range dimensions {
		data = varint.AppendNumber(data, int64(len(counts)))
		for _, count := range counts {
			data = varint.AppendNumber(varint.AppendText(data, count.Name), count.Clicks)
		}
	}
	return t.Visitors.appendTo(data)
}

// Merge adds an encoded tally to t, and returns the summary of the tally that was added. After an error, t may be
// partly updated and must not be used.
func (t *Tally) Merge(data []byte) (Summary, error) {
	added, visitors, err := t.mergeAllButVisitors(data)
	return added, cmp.Or(err, t.Visitors.merge(visitors))
}

// mergeAllButVisitors is like Merge, but only returns the encoded visitors.
func (t *Tally) mergeAllButVisitors(data []byte) (added Summary, visitors []byte, err error) {
	summary, rest, err := CutSummary(data)
	r := reader{data: rest, err: err}
	dimensions := r.number()
	if dimensions > int64(Dimensions) {
		return summary, nil, ErrDamaged
	}
	t.Summary.Add(summary)
	var copied string
	if !t.Wide {
		copied = string(r.data) // All new names share this one allocation.
	}
	for dimension := range int(dimensions) {
		t.mergeCounts(dimension, &r, copied)
	}
	return summary, r.data, r.err
}

// mergeCounts reads one dimension from r and adds it to t. For a narrow tally, copied is a copy of the reader's data
// that ends at the same byte. Names are taken as substrings of it, so that they need no allocation of their own.
func (t *Tally) mergeCounts(dimension int, r *reader, copied string) {
	var last []byte
	at := 0
	for left := r.number(); left > 0 && r.err == nil; left-- {
		name := r.text()
		end := len(copied) - len(r.data)
		clicks := r.number()
		if left > 2*sentNames || len(name) > MaxNameBytes || bytes.Compare(name, last) <= 0 {
			r.err = ErrDamaged
			break
		}
		last = name
		if t.Wide {
			t.addWide(dimension, name, clicks)
			continue
		}
		at = t.addNarrow(dimension, at, copied[end-len(name):end], clicks) + 1
	}
	t.limitNames(dimension)
}
