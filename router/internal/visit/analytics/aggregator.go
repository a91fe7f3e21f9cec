package analytics

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"shortring/internal/clicks"
	"shortring/internal/pace"
)

const (
	// pageEvents is how many compactEvents are allocated at a time.
	pageEvents = 1024

	// These constants estimate the memory of one page, one row and one set of attributes, including any entry in a map.
	pageBytes       = 16 * pageEvents
	rowBytes        = 128
	attributesBytes = 384
)

// tallyKey identifies a tally: one link in one hour.
type tallyKey struct {
	key  string
	hour clicks.Hour
}

// attributes are the parts of an event that many events share. An aggregator stores each distinct set once.
type attributes struct {
	bot   bool
	names [clicks.Dimensions]string
}

// compactEvent is an event in 16 bytes. row and attributes are indexes into the aggregator's slices of those names, and
// second counts from the start of the row's hour.
type compactEvent struct {
	visitor            uint64
	row                int32
	attributes, second uint16
}

// row stands for one link in one hour. tally, unless it is nil, holds the events that were not stored as compactEvents.
type row struct {
	tallyKey
	tally *clicks.Tally
	// first and end are where groupByRow has put the row's compactEvents.
	first, end int32
	// spent counts the compactEvents that the row has been allowed since memory became short.
	spent int32
}

// aggregator collects the events of one prefix between two sends. Its zero value is empty and ready for use.
//
// A tally consists of a dozen allocations. Creating and finding those for each of many links costs far more than the
// counting itself. So the aggregator only appends each event as a compactEvent, and adds the events up at the send,
// link by link, in one reused tally. But compactEvents take more memory with every event, and tallies do not. So a
// prefixSender whose clicks pile up switches its busy links to adding events straight to tallies.
type aggregator struct {
	rows            []row
	rowIndex        map[tallyKey]int32
	attributes      []attributes
	attributesIndex map[attributes]uint16
	pages           [][]compactEvent
	bytes           int
}

// row returns the number of the row for a link and hour. If there is none, it creates the row if room is true, and
// otherwise returns false.
func (a *aggregator) row(at tallyKey, room bool) (number int32, ok bool) {
	number, ok = a.rowIndex[at]
	if ok || !room {
		return number, ok
	}
	if a.rowIndex == nil {
		a.rowIndex = map[tallyKey]int32{}
		a.attributesIndex = map[attributes]uint16{}
	}
	// Copy the key, because it shares memory with the link's URL, which would otherwise stay allocated too.
	at.key = strings.Clone(at.key)
	number = int32(len(a.rows))
	a.rowIndex[at] = number
	a.rows = append(a.rows, row{tallyKey: at})
	a.bytes += rowBytes + len(at.key)
	return number, true
}

// addCompact adds the event to a row as a compactEvent. It returns false, and adds nothing, if the event has a new set
// of attributes and the table of attributes is full.
func (a *aggregator) addCompact(row int32, event *clicks.Event) bool {
	attrs := attributes{bot: event.Bot, names: event.Names}
	number, known := a.attributesIndex[attrs]
	if !known {
		if len(a.attributes) > math.MaxUint16 {
			return false
		}
		number = uint16(len(a.attributes))
		a.attributes = append(a.attributes, attrs)
		a.attributesIndex[attrs] = number
		a.bytes += attributesBytes
	}
	if len(a.pages) == 0 || len(a.pages[len(a.pages)-1]) == pageEvents {
		a.pages = append(a.pages, make([]compactEvent, 0, pageEvents))
		a.bytes += pageBytes
	}
	second := event.Time.Unix() - clicks.HourOf(event.Time).Start().Unix()
	page := &a.pages[len(a.pages)-1]
	*page = append(*page, compactEvent{visitor: event.Visitor, row: row, attributes: number, second: uint16(second)})
	return true
}

// spendAllowance is called while memory is short, when each row is allowed only eventsPerTally more compactEvents. It
// uses up one of those for the row, and returns false if none was left.
func (a *aggregator) spendAllowance(row int32) bool {
	r := &a.rows[row]
	if r.spent == eventsPerTally {
		return false
	}
	r.spent++
	return true
}

// addToTally adds the event straight to a row's tally.
func (a *aggregator) addToTally(row int32, event *clicks.Event) {
	r := &a.rows[row]
	if r.tally == nil {
		r.tally = &clicks.Tally{}
	} else {
		a.bytes -= r.tally.Bytes()
	}
	r.tally.Add(event)
	a.bytes += r.tally.Bytes()
}

// groupByRow returns the compactEvents with those of each row side by side, and frees the pages. Two passes in order
// cost less than fetching each row's events from all over the pages, where nearly every one misses the CPU's cache.
func (a *aggregator) groupByRow(pacer *pace.Pacer) []compactEvent {
	next := make([]int32, len(a.rows))
	for _, page := range a.pages {
		for _, event := range page {
			next[event.row]++
		}
		pacer.Step()
	}
	var total int32
	for i, count := range next {
		next[i] = total
		a.rows[i].first = total
		total += count
		a.rows[i].end = total
	}
	grouped := make([]compactEvent, total)
	for _, page := range a.pages {
		for _, event := range page {
			grouped[next[event.row]] = event
			next[event.row]++
		}
		pacer.Step()
	}
	a.pages = nil
	return grouped
}

// aggregate calls visit with the tally of each row, sorted by key and then by hour, as a batch requires. The aggregator
// must not be used afterwards.
func (a *aggregator) aggregate(pacer *pace.Pacer, visit func(tallyKey, *clicks.Tally)) {
	events := a.groupByRow(pacer)
	slices.SortFunc(a.rows, func(x, y row) int {
		pacer.SmallStep()
		return cmp.Or(strings.Compare(x.key, y.key), cmp.Compare(x.hour, y.hour))
	})
	var scratch clicks.Tally
	for _, r := range a.rows {
		scratch.Reset()
		tally := cmp.Or(r.tally, &scratch)
		start := r.hour.Start().Unix()
		for _, event := range events[r.first:r.end] {
			attrs := &a.attributes[event.attributes]
			when := time.Unix(start+int64(event.second), 0)
			tally.Add(&clicks.Event{Time: when, Bot: attrs.bot, Visitor: event.visitor, Names: attrs.names})
			pacer.SmallStep()
		}
		visit(r.tallyKey, tally)
		pacer.SmallStep()
	}
}
