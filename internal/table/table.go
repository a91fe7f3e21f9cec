// Package table declares the kinds of data that shards store besides links and clicks. It does no I/O.
//
// A table holds rows, which are keys with values, in the order of their keys. To store a new kind of data, add one
// file here that declares its table, as audit.go does. The shards then replicate, back up, hand over, erase, scrub and
// check its rows with no further code. Routers write rows with a Change.
package table

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"shortring/internal/format"
	"shortring/ring"
)

// Placement says which shard stores a table's rows.
type Placement int

const (
	// OnRoot rows belong to the whole cluster, and the root stores them.
	OnRoot Placement = iota
	// WithLink rows belong to the link whose key is the first part of their own. They are stored and handed over
	// with that link, and are erased when it is.
	WithLink
	// WithPrefix rows belong to the prefix that is the last byte of their key, and are handed over with it.
	WithPrefix
)

// Table declares one kind of row.
type Table struct {
	// ID is the first byte of the key of each row. It is stored, so it may never change or be used again.
	ID byte
	// Name is what messages call the table.
	Name string
	// Format is the format that added the table. Writes to it are refused until the cluster has that format.
	Format    format.Number
	Placement Placement
	// Mirrored says that every router keeps a copy of the table, which it can read while the root is down.
	// Only a table on the root can be mirrored, and it must be small enough for a router's memory.
	Mirrored bool

	// Validate returns why a row is malformed, or nil.
	Validate func(Row) error
	// User, if set, returns the id of the user whom a row is about. Erasing that user removes the row. The id must
	// appear verbatim in the row's key or value. Only a table on the root can set User.
	User func(Row) string
	// Terms, if set, returns extra names by which a router can look up a row in its copy of the table, as in a
	// secondary index. No two rows may share a name.
	Terms func(Row) []string
	// ExpiredBefore, if set, returns the key below which rows have passed their retention, or "" if none has.
	ExpiredBefore func(now time.Time, keep Retention) string
}

// Retention holds the operator's settings for how long rows are kept. A duration of 0 means for ever.
type Retention struct {
	Audit time.Duration
}

// Row is a key and its value. The key begins with its table's ID. In a write, an empty value removes the row.
type Row struct {
	Key   string
	Value []byte
}

const (
	// MaxKeyBytes bounds the key of a row.
	MaxKeyBytes = 1 << 10
	// MaxValueBytes bounds the value of a row. The largest values are the audit events of bulk calls.
	MaxValueBytes = 16 << 20

	// separator stands between the parts of a key. No link's key and no id holds it.
	separator = "\x00"

	// reservedIDs holds the bytes that no table may use as its ID. They begin the keys of click tallies, which travel
	// beside rows in the log and in dumps, and the keys under which a replica keeps its own state. 0xff is reserved so
	// that there is a key past all tables.
	reservedIDs = "lrs=\xff"
)

// ErrMalformed means that a row or a change breaks the rules of its table.
var ErrMalformed = errors.New("a row is malformed")

var byID [256]*Table

// Declare adds a table, and must be called while the program initializes. It panics if the declaration is wrong.
func Declare(t Table) *Table {
	switch {
	case byID[t.ID] != nil || isReserved(t.ID):
		panic(fmt.Sprintf("the id %q of the table %q is taken", t.ID, t.Name))
	case t.Format == 0 || t.Validate == nil:
		panic(fmt.Sprintf("the table %q lacks Format or Validate", t.Name))
	case (t.Mirrored || t.User != nil) && t.Placement != OnRoot:
		panic(fmt.Sprintf("the table %q must be on the root", t.Name))
	case t.Mirrored && t.ExpiredBefore != nil:
		panic(fmt.Sprintf("routers would not hear when rows of the table %q expire", t.Name))
	}
	byID[t.ID] = &t
	return &t
}

func isReserved(id byte) bool {
	return strings.IndexByte(reservedIDs, id) >= 0
}

// All returns every table, in the order of their IDs.
func All() (tables []*Table) {
	for _, t := range byID {
		if t != nil {
			tables = append(tables, t)
		}
	}
	return tables
}

// Of returns the table that a key belongs to, or nil if there is none.
func Of(key string) *Table {
	if key == "" {
		return nil
	}
	return byID[key[0]]
}

// Key returns the key of one of the table's rows. With no parts, it returns the start that all its keys share.
func (t *Table) Key(parts ...string) string {
	return string([]byte{t.ID}) + strings.Join(parts, separator)
}

// Under returns the start of every key that has these parts first, and more after them.
func (t *Table) Under(parts ...string) string {
	return t.Key(parts...) + separator
}

// Parts returns the parts from which Key made a key.
func Parts(key string) []string {
	return strings.Split(key[1:], separator)
}

// LinkOf returns the key of the link that a row of a WithLink table belongs to.
func LinkOf(key string) string {
	linkKey, _, _ := strings.Cut(key[1:], separator)
	return linkKey
}

// PrefixOf returns the prefix whose shard stores a valid row of this table.
func (t *Table) PrefixOf(key string) byte {
	switch t.Placement {
	case WithLink:
		return ring.Prefix(LinkOf(key))
	case WithPrefix:
		return key[len(key)-1]
	}
	return ring.Alphabet[0]
}

// ValidateKey returns ErrMalformed unless the key has the form that its table's placement needs.
// It returns format.ErrTooNew for the key of a table that a later release may have added.
func ValidateKey(key string) error {
	t := Of(key)
	switch {
	case key == "" || isReserved(key[0]) || len(key) > MaxKeyBytes:
		return fmt.Errorf("%w: the key %.40q is too long, or is of no table", ErrMalformed, key)
	case t == nil:
		return fmt.Errorf("the table %q is of a later format; %w", key[:1], format.ErrTooNew)
	case t.Placement == WithLink && (LinkOf(key) == "" || !strings.Contains(key, separator)):
		return fmt.Errorf("%w: a key in %s names no link", ErrMalformed, t.Name)
	}
	return nil
}

// Validate returns ErrMalformed or format.ErrTooNew unless the row may be stored.
func Validate(row Row) error {
	if err := ValidateKey(row.Key); err != nil {
		return err
	}
	t := Of(row.Key)
	if len(row.Key) == 1 || t.Placement == WithLink && row.Key == t.Under(LinkOf(row.Key)) {
		return fmt.Errorf("%w: a key in %s is only the start of one", ErrMalformed, t.Name)
	}
	if prefix := t.PrefixOf(row.Key); ring.Prefix(string(prefix)) != prefix {
		// The row belongs to no valid prefix. No dump would include such a row, so a new replica or a backup would lack
		// it.
		return fmt.Errorf("%w: a key in %s does not end with a prefix", ErrMalformed, t.Name)
	}
	if len(row.Value) == 0 || len(row.Value) > MaxValueBytes {
		return fmt.Errorf("%w: a value in %s is empty or too long", ErrMalformed, t.Name)
	}
	if err := t.Validate(row); err != nil {
		return fmt.Errorf("%w: in %s: %w", ErrMalformed, t.Name, err)
	}
	return nil
}

// After returns the first key that is past all keys with this start, or "" if there is none.
func After(start string) string {
	end := []byte(start)
	for last := len(end) - 1; last >= 0; last-- {
		if end[last] < 0xff {
			end[last]++
			return string(end[:last+1])
		}
	}
	return ""
}
