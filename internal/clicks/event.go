// Package clicks defines click events, and the tallies that count them. It does no I/O.
//
// Tallies can be merged in any order, and the size of a tally is bounded whatever events it is given. No IP address is
// kept: a visitor is identified by a keyed hash.
package clicks

import "time"

// Dimension is a property by which clicks are broken down. Its number is stored, so add new ones only at the end.
type Dimension byte

// These are the dimensions. The value of a click in a dimension, such as a country's code, is called a name.
const (
	Country Dimension = iota
	Referrer
	Device
	Browser
	System
	// Branch is the rule of the link that chose the visit's destination.
	Branch

	// Dimensions is the number of dimensions.
	Dimensions
)

// These names are reserved. None can be confused with a name that comes from a real visit.
const (
	// Direct is the referrer of a visit that has none.
	Direct = "(direct)"
	// Other counts the clicks of the names that were dropped because there were too many.
	Other = "(other)"
	// Unknown counts the clicks that have no name in a dimension.
	Unknown = "(unknown)"
)

// Event describes one redirect, after its visitor has been classified.
type Event struct {
	// Source and Number together identify the event permanently, so that a sink can drop duplicates.
	Source Sender
	Number uint64
	Time   time.Time
	Key    string
	Bot    bool
	// Visitor is the visitor's keyed hash, and Names holds the event's name in each dimension. Visitor is 0, or a name
	// is empty, if it is unknown or is not collected.
	Visitor uint64
	Names   [Dimensions]string
}

// Hour is a number of hours since the start of 1970 in UTC.
type Hour uint32

const (
	hoursPerDay    = 24
	secondsPerHour = 3600

	// HoursKept is how long hourly tallies are kept before they are merged into one tally for their day.
	HoursKept = 30 * 24 * time.Hour
)

// HourOf returns the hour that a time is in.
func HourOf(t time.Time) Hour {
	return Hour(max(0, t.Unix()) / secondsPerHour)
}

// Start returns when the hour begins.
func (h Hour) Start() time.Time {
	return time.Unix(int64(h)*secondsPerHour, 0).UTC()
}

// Midnight returns the first hour of the UTC day that contains h.
func (h Hour) Midnight() Hour {
	return h - h%hoursPerDay
}

// Noon returns noon of the UTC day that contains h. A day's tally is counted at this hour, because in any time zone it
// falls on the local date that overlaps most of that day.
func (h Hour) Noon() Hour {
	return h.Midnight() + hoursPerDay/2
}
