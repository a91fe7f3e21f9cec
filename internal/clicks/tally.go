package clicks

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"slices"
	"strings"
	"time"
)

const (
	// A dimension that passes twice its kept names is cut back to the largest. So
	// a name with a real share outlasts any flood, and every country always fits.
	keptNames     = 128
	keptNamesWide = 2048

	// MaxNameBytes is above any host name in real use.
	MaxNameBytes = 100
)

// ErrDamaged means that stored or received bytes are no tally.
var ErrDamaged = errors.New("click tallies are damaged")

// Count is the clicks that have one name in a dimension.
type Count struct {
	Name   string
	Clicks int64
}

// Summary is the plain counts of some visits.
type Summary struct {
	Clicks int64 `json:"clicks"`
	Bots   int64 `json:"bots"`
	// Last is the second of the latest click, or 0.
	Last int64 `json:"last"`
}

// Add adds other visits.
func (s *Summary) Add(other Summary) {
	s.Clicks, s.Bots, s.Last = s.Clicks+other.Clicks, s.Bots+other.Bots, max(s.Last, other.Last)
}

// LastClick returns nil if there has been none.
func (s Summary) LastClick() *time.Time {
	if s.Last == 0 {
		return nil
	}
	return new(time.Unix(s.Last, 0).UTC())
}

// AppendTo appends the summary's stored form.
func (s Summary) AppendTo(data []byte) []byte {
	return appendNumber(appendNumber(appendNumber(data, s.Clicks), s.Bots), s.Last)
}

// CutSummary reads a summary from the start of data. A tally begins with its own.
func CutSummary(data []byte) (summary Summary, rest []byte, err error) {
	r := reader{data: data}
	summary = Summary{Clicks: r.number(), Bots: r.number(), Last: r.number()}
	return summary, r.data, r.err
}

// Tally is what is known of some visits. Its zero value is empty.
type Tally struct {
	Summary
	Visitors Visitors
	// Wide keeps more names apart, for a sum over many tallies that is never stored. Set it while the tally is empty.
	Wide bool

	// counts are each in the order of their names. A wide tally's are too many to search, and are found by places instead.
	counts [Dimensions][]Count
	places [Dimensions]map[string]int
}

// Reset empties the tally, and keeps its memory.
func (t *Tally) Reset() {
	t.Summary, t.Visitors = Summary{}, Visitors{listed: t.Visitors.listed[:0]}
	for i := range t.counts {
		t.counts[i] = t.counts[i][:0]
		clear(t.places[i])
	}
}

// Add counts an event. A bot is only counted.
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
		t.bound(dimension)
	}
}

func (t *Tally) addWide(dimension int, name []byte, clicks int64) {
	if at, found := t.places[dimension][string(name)]; found {
		t.counts[dimension][at].Clicks += clicks
		return
	}
	if t.places[dimension] == nil {
		t.places[dimension] = map[string]int{}
	}
	count := Count{Name: string(name), Clicks: clicks}
	t.places[dimension][count.Name], t.counts[dimension] = len(t.counts[dimension]), append(t.counts[dimension], count)
}

func byName(a, b Count) int {
	return strings.Compare(a.Name, b.Name)
}

// addNarrow looks for a name from a place on, and returns its place. The first is the likeliest, when two tallies have the same names.
func (t *Tally) addNarrow(dimension, from int, name string, clicks int64) int {
	counts := t.counts[dimension]
	for at, end := from, len(counts); from < end; at = (from + end) / 2 {
		switch order := strings.Compare(counts[at].Name, name); {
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

func (t *Tally) bound(dimension int) {
	switch counts := t.counts[dimension]; {
	case !t.Wide && len(counts) > 2*keptNames:
		t.counts[dimension] = largest(counts, keptNames)
		slices.SortFunc(t.counts[dimension], byName)
	case len(counts) > 2*keptNamesWide:
		t.counts[dimension] = thin(counts, keptNamesWide)
		clear(t.places[dimension])
		for at, count := range t.counts[dimension] {
			t.places[dimension][count.Name] = at
		}
	}
}

// thin is largest without the order, whose sort would be a third of a long sum's time.
func thin(counts []Count, limit int) []Count {
	sizes := make([]int64, len(counts))
	for i, count := range counts {
		sizes[i] = count.Clicks
	}
	slices.Sort(sizes)
	sizes = sizes[len(sizes)-limit:]
	least, other := sizes[0], Count{Name: Other}
	ties, _ := slices.BinarySearch(sizes, least+1)
	kept := counts[:0]
	for _, count := range counts {
		if count.Clicks == least {
			ties--
		}
		if count.Name == Other || count.Clicks < least || count.Clicks == least && ties < 0 {
			other.Clicks += count.Clicks
		} else {
			kept = append(kept, count)
		}
	}
	return append(kept, other)
}

// largest returns the largest counts, in order, and then the rest as Other. It reuses the slice.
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
	if counts = counts[:limit]; other.Clicks > 0 {
		counts = append(counts, other)
	}
	return counts
}

// Top returns a dimension's largest names, then Other and Unknown, which make it
// add up to all clicks. It is empty if the dimension has no name at all.
func (t *Tally) Top(dimension Dimension, limit int) []Count {
	top, unknown := largest(slices.Clone(t.counts[dimension]), limit), t.Clicks
	for _, count := range top {
		unknown -= count.Clicks
	}
	if len(top) > 0 && unknown > 0 {
		top = append(top, Count{Name: Unknown, Clicks: unknown})
	}
	return top
}

// Bytes returns about how much memory the tally takes.
func (t *Tally) Bytes() int {
	const ownBytes, countBytes = 256, 48
	size := ownBytes + hashBytes*cap(t.Visitors.listed)
	if t.Visitors.sketch != nil {
		size += 1 << precision
	}
	for _, counts := range t.counts {
		size += countBytes * cap(counts)
	}
	return size
}

// AppendTo appends the stored form: the summary, the dimensions, and the visitors.
func (t *Tally) AppendTo(data []byte) []byte {
	dimensions := t.counts[:]
	for len(dimensions) > 0 && len(dimensions[len(dimensions)-1]) == 0 {
		dimensions = dimensions[:len(dimensions)-1]
	}
	data = appendNumber(t.Summary.AppendTo(data), int64(len(dimensions)))
	for _, counts := range dimensions {
		if t.Wide {
			counts = slices.SortedFunc(slices.Values(counts), byName)
		}
		data = appendNumber(data, int64(len(counts)))
		for _, count := range counts {
			data = appendNumber(appendText(data, count.Name), count.Clicks)
		}
	}
	return t.Visitors.appendTo(data)
}

// Merge adds a tally that is in its stored form, and returns that one's summary. After an error, t is of no use.
func (t *Tally) Merge(data []byte) (Summary, error) {
	summary, rest, err := CutSummary(data)
	r := reader{data: rest, err: err}
	dimensions := r.number()
	if dimensions > int64(Dimensions) {
		return summary, ErrDamaged
	}
	t.Summary.Add(summary)
	var copied string
	if !t.Wide {
		copied = string(r.data) // one allocation for all new names
	}
	for dimension := range int(dimensions) {
		t.mergeCounts(dimension, &r, copied)
	}
	return summary, cmp.Or(r.err, t.Visitors.merge(r.data))
}

// mergeCounts cuts a narrow tally's names from copied, which ends as the reader's data does.
func (t *Tally) mergeCounts(dimension int, r *reader, copied string) {
	var last []byte
	for left, at := r.number(), 0; left > 0 && r.err == nil; left-- {
		name := r.text()
		end := len(copied) - len(r.data)
		clicks := r.number()
		if left > 2*keptNamesWide || len(name) > MaxNameBytes || bytes.Compare(name, last) <= 0 {
			r.err = ErrDamaged
			break
		}
		if last = name; t.Wide {
			t.addWide(dimension, name, clicks)
			continue
		}
		at = t.addNarrow(dimension, at, copied[end-len(name):end], clicks) + 1
	}
	t.bound(dimension)
}

func appendNumber(data []byte, number int64) []byte {
	return binary.AppendUvarint(data, uint64(number))
}

func appendText[T string | []byte](data []byte, text T) []byte {
	return append(appendNumber(data, int64(len(text))), text...)
}

// reader takes numbers and texts from the start of data. After a failure it gives zeros.
type reader struct {
	data []byte
	err  error
}

func (r *reader) number() int64 {
	if len(r.data) > 0 && r.data[0] < 0x80 && r.err == nil { // most are one byte
		number := r.data[0]
		r.data = r.data[1:]
		return int64(number)
	}
	number, used := binary.Uvarint(r.data)
	if used <= 0 || int64(number) < 0 || r.err != nil {
		r.err = ErrDamaged
		return 0
	}
	r.data = r.data[used:]
	return int64(number)
}

func (r *reader) text() (text []byte) {
	length := r.number()
	if length > int64(len(r.data)) {
		r.err = ErrDamaged
		return nil
	}
	text, r.data = r.data[:length], r.data[length:]
	return text
}
