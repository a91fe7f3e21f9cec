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
	pageNotes = 1024

	// These are about how much memory each takes, with its map's.
	pageBytes   = 16 * pageNotes
	rowBytes    = 128
	traitsBytes = 384
)

type place struct {
	key  string
	hour clicks.Hour
}

// traits are what many events have in common.
type traits struct {
	bot   bool
	names [clicks.Dimensions]string
}

// note is an event in brief. Notes are numbered from 1, and previous is the one before it in its row, or 0.
type note struct {
	visitor        uint64
	previous       int32
	traits, second uint16
}

// row is the events of one place: a chain of notes, and a tally of those that were not noted.
type row struct {
	place
	last  int32
	tally *clicks.Tally
}

// sheet gathers a lane's events from one send to the next. Its zero value is empty.
//
// A tally lies in a dozen pieces of memory, and to make and find those for each of many links costs far more than
// the counting. So events are only noted as they come, and added up at the send, link by link in one tally. Notes
// grow with the events and tallies do not, so a lane that is kept waiting goes over to tallies.
type sheet struct {
	rows     []row
	rowOf    map[place]int
	traits   []traits
	traitsOf map[traits]uint16
	pages    []*[pageNotes]note
	notes    int32
	bytes    int
}

// row returns nil if there is none yet, and no room for one. It is good until the next call.
func (s *sheet) row(at place, room bool) *row {
	if i, found := s.rowOf[at]; found {
		return &s.rows[i]
	}
	if !room {
		return nil
	}
	if s.rowOf == nil {
		s.rowOf, s.traitsOf = map[place]int{}, map[traits]uint16{}
	}
	at.key = strings.Clone(at.key) // or it would keep the link's URL in memory too
	s.rowOf[at], s.rows = len(s.rows), append(s.rows, row{place: at})
	s.bytes += rowBytes + len(at.key)
	return &s.rows[len(s.rows)-1]
}

// note reports whether the event could be put in brief.
func (s *sheet) note(r *row, event *clicks.Event) bool {
	own := traits{bot: event.Bot, names: event.Names}
	number, known := s.traitsOf[own]
	if !known {
		if len(s.traits) > math.MaxUint16 {
			return false
		}
		number, s.traits = uint16(len(s.traits)), append(s.traits, own)
		s.traitsOf[own], s.bytes = number, s.bytes+traitsBytes
	}
	if s.notes%pageNotes == 0 {
		s.pages, s.bytes = append(s.pages, new([pageNotes]note)), s.bytes+pageBytes
	}
	s.notes++
	second := event.Time.Unix() - r.hour.Start().Unix()
	*s.noteAt(s.notes) = note{visitor: event.Visitor, previous: r.last, traits: number, second: uint16(second)}
	r.last = s.notes
	return true
}

func (s *sheet) noteAt(number int32) *note {
	return &s.pages[(number-1)/pageNotes][(number-1)%pageNotes]
}

func (s *sheet) tally(r *row, event *clicks.Event) {
	if r.tally == nil {
		r.tally = &clicks.Tally{}
	} else {
		s.bytes -= r.tally.Bytes()
	}
	r.tally.Add(event)
	s.bytes += r.tally.Bytes()
}

// addUp visits the tally of each place, in a batch's order. The sheet is of no use after that.
func (s *sheet) addUp(pacer *pace.Pacer, visit func(place, *clicks.Tally)) {
	slices.SortFunc(s.rows, func(a, b row) int {
		pacer.SmallStep()
		return cmp.Or(strings.Compare(a.key, b.key), cmp.Compare(a.hour, b.hour))
	})
	var scratch clicks.Tally
	for _, r := range s.rows {
		scratch.Reset()
		tally, start := cmp.Or(r.tally, &scratch), r.hour.Start().Unix()
		for number := r.last; number != 0; pacer.SmallStep() {
			n := s.noteAt(number)
			own := &s.traits[n.traits]
			tally.Add(&clicks.Event{Time: time.Unix(start+int64(n.second), 0), Bot: own.bot, Visitor: n.visitor, Names: own.names})
			number = n.previous
		}
		visit(r.place, tally)
		pacer.SmallStep()
	}
}
