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

// compactEvent is an event in 16 bytes. An aggregator numbers its compactEvents from 1. previous is the number of the
// preceding event of the same row, or 0 if there is none. attributes is an index into the aggregator's attributes, and
// second counts from the start of the row's hour.
type compactEvent struct {
	visitor            uint64
	previous           int32
	attributes, second uint16
}

// row holds the events of one link in one hour. last is the number of its newest compactEvent, which starts a linked
// list. tally, unless it is nil, holds the events that were not stored as compactEvents.
type row struct {
	tallyKey
	last  int32
	tally *clicks.Tally
}

// aggregator collects the events of one prefix between two sends. Its zero value is empty and ready for use.
//
// A tally consists of a dozen allocations. Creating and finding those for each of many links costs far more than the
// counting itself. So the aggregator only appends each event as a compactEvent, and adds the events up at the send,
// link by link, in one reused tally. But compactEvents take more memory with every event, and tallies do not. So a
// prefixSender whose clicks pile up switches to adding events straight to tallies.
type aggregator struct {
	rows            []row
	rowIndex        map[tallyKey]int
	attributes      []attributes
	attributesIndex map[attributes]uint16
	pages           []*[pageEvents]compactEvent
	eventCount      int32
	bytes           int
}

// row returns the row for a link and hour. If there is none, it creates the row if room is true, and otherwise returns
// nil. The pointer is valid only until the next call.
func (a *aggregator) row(at tallyKey, room bool) *row {
	if i, ok := a.rowIndex[at]; ok {
		return &a.rows[i]
	}
	if !room {
		return nil
	}
	if a.rowIndex == nil {
		a.rowIndex = map[tallyKey]int{}
		a.attributesIndex = map[attributes]uint16{}
	}
	// Copy the key, because it shares memory with the link's URL, which would otherwise stay allocated too.
	at.key = strings.Clone(at.key)
	a.rowIndex[at] = len(a.rows)
	a.rows = append(a.rows, row{tallyKey: at})
	a.bytes += rowBytes + len(at.key)
	return &a.rows[len(a.rows)-1]
}

// addCompact adds the event to the row as a compactEvent. It returns false, and adds nothing, if the event has a new
// set of attributes and the table of attributes is full.
func (a *aggregator) addCompact(r *row, event *clicks.Event) bool {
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
	if a.eventCount%pageEvents == 0 {
		a.pages = append(a.pages, new([pageEvents]compactEvent))
		a.bytes += pageBytes
	}
	a.eventCount++
	second := event.Time.Unix() - r.hour.Start().Unix()
	*a.eventAt(a.eventCount) = compactEvent{
		visitor: event.Visitor, previous: r.last, attributes: number, second: uint16(second),
	}
	r.last = a.eventCount
	return true
}

func (a *aggregator) eventAt(number int32) *compactEvent {
	return &a.pages[(number-1)/pageEvents][(number-1)%pageEvents]
}

// addToTally adds the event straight to the row's tally.
func (a *aggregator) addToTally(r *row, event *clicks.Event) {
	if r.tally == nil {
		r.tally = &clicks.Tally{}
	} else {
		a.bytes -= r.tally.Bytes()
	}
	r.tally.Add(event)
	a.bytes += r.tally.Bytes()
}

// aggregate calls visit with the tally of each row, sorted by key and then by hour, as a batch requires. The aggregator
// must not be used afterwards.
func (a *aggregator) aggregate(visit func(tallyKey, *clicks.Tally)) {
	var pacer pace.Pacer
	slices.SortFunc(a.rows, func(x, y row) int {
		pacer.SmallStep()
		return cmp.Or(strings.Compare(x.key, y.key), cmp.Compare(x.hour, y.hour))
	})
	var scratch clicks.Tally
	for _, r := range a.rows {
		scratch.Reset()
		tally := cmp.Or(r.tally, &scratch)
		start := r.hour.Start().Unix()
		for number := r.last; number != 0; {
			event := a.eventAt(number)
			attrs := &a.attributes[event.attributes]
			when := time.Unix(start+int64(event.second), 0)
			tally.Add(&clicks.Event{Time: when, Bot: attrs.bot, Visitor: event.visitor, Names: attrs.names})
			number = event.previous
			pacer.SmallStep()
		}
		visit(r.tallyKey, tally)
		pacer.SmallStep()
	}
}
