// Package clicks holds click events and their tallies. It does no I/O.
//
// Tallies add up in any order, and each has a bounded size whatever is thrown at
// it. Nothing here holds an address: a visitor is a keyed hash.
package clicks

import "time"

// Dimension is one way to break clicks down. Its number is stored, so add only at the end.
type Dimension byte

// The dimensions.
const (
	Country Dimension = iota
	Referrer
	Device
	Browser
	System
	// Branch is which of a link's rules took the visit.
	Branch

	// Dimensions is how many there are.
	Dimensions
)

// Names that no visit can bring.
const (
	// Direct is the referrer of a visit that names none.
	Direct = "(direct)"
	// Other holds the names that were too many to keep apart.
	Other = "(other)"
	// Unknown holds the clicks for which a dimension has no name.
	Unknown = "(unknown)"
)

// Event is one redirect, classified.
type Event struct {
	// Source and Number name the event for good, so that a sink can drop a repeat.
	Source Sender
	Number uint64
	Time   time.Time
	Key    string
	Bot    bool
	// Visitor is 0, and a name is empty, where that is not known or not kept.
	Visitor uint64
	Names   [Dimensions]string
}

// Hour counts hours since 1970.
type Hour uint32

const (
	hoursPerDay = 24

	// HoursKept is how long an hour stays apart from its day.
	HoursKept = 30 * 24 * time.Hour
)

// HourOf returns the hour that a time is in.
func HourOf(t time.Time) Hour {
	return Hour(max(0, t.Unix()) / int64(time.Hour/time.Second))
}

// Start returns when the hour begins.
func (h Hour) Start() time.Time {
	return time.Unix(int64(h)*int64(time.Hour/time.Second), 0).UTC()
}

// Midnight returns the first hour of its day in UTC.
func (h Hour) Midnight() Hour {
	return h - h%hoursPerDay
}

// Noon is where a day's tally stands among hours. In any time zone, it lies in the date that has most of that day.
func (h Hour) Noon() Hour {
	return h.Midnight() + hoursPerDay/2
}
