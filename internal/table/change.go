package table

import (
	"fmt"
	"slices"

	"shortring/internal/audit"
	"shortring/internal/format"
	"shortring/ring"
)

// maxChangeParts bounds the rows and ranges that one change may name. Changes that routers make name a few.
const maxChangeParts = 10_000

// Change is a set of writes that a shard makes together or not at all. All of its rows must be of one prefix.
//
// The shard refuses the change unless Expect and AtMost hold. Sending a change again is harmless:
// if all that it asks for is already so, the shard reports success, and stores no row and no audit event.
type Change struct {
	// Expect holds rows that must be stored with just these values. An empty value means that the row must be absent.
	Expect []Row
	// AtMost holds bounds on the number of rows, as they are before the change.
	AtMost []Count

	// Clear holds ranges to remove, each given as the start of a key. Every row whose key begins that way is removed,
	// unless the row is in Write.
	Clear []string
	// EraseUser is a user's id. Every row about that user is removed, and later purged from the stores' files.
	EraseUser string
	// Write holds the rows to store, and with empty values the rows to remove.
	Write []Row
	// Audit holds the events that go into the audit log if the change is made.
	Audit []audit.Event
}

// Count says how many rows may have keys that begin with Start.
type Count struct {
	Start string
	Rows  int
}

// Keys returns every key and every start of keys that the change names.
func (c Change) Keys() []string {
	keys := append([]string(nil), c.Clear...)
	for _, row := range c.Expect {
		keys = append(keys, row.Key)
	}
	for _, count := range c.AtMost {
		keys = append(keys, count.Start)
	}
	for _, row := range c.Write {
		keys = append(keys, row.Key)
	}
	return keys
}

// Validate returns ErrMalformed unless the change is well formed, or format.ErrTooNew if it names an unknown table.
// It must pass before Prefix or Format is called.
func (c Change) Validate() error {
	keys := c.Keys()
	if len(keys) > maxChangeParts {
		return fmt.Errorf("%w: a change names more than %d rows", ErrMalformed, maxChangeParts)
	}
	for _, key := range keys {
		if err := ValidateKey(key); err != nil {
			return err
		}
	}
	for _, key := range keys {
		if Of(key).PrefixOf(key) != c.Prefix() {
			return fmt.Errorf("%w: a change names rows of several prefixes", ErrMalformed)
		}
	}
	starts := slices.Clone(c.Clear)
	for _, count := range c.AtMost {
		starts = append(starts, count.Start)
	}
	for _, start := range starts {
		if Of(start).Placement == WithPrefix {
			return fmt.Errorf("%w: a range of %s holds rows of several prefixes", ErrMalformed, Of(start).Name)
		}
	}
	for _, row := range c.Write {
		if len(row.Value) == 0 {
			continue
		}
		if err := Validate(row); err != nil {
			return err
		}
	}
	return nil
}

// Prefix returns the prefix whose shard must make the change.
func (c Change) Prefix() byte {
	keys := c.Keys()
	if c.EraseUser != "" || len(keys) == 0 {
		return ring.Alphabet[0]
	}
	return Of(keys[0]).PrefixOf(keys[0])
}

// Format returns the format that the cluster must have for the change to be made.
func (c Change) Format() format.Number {
	needed := format.Tables
	for _, key := range c.Keys() {
		needed = max(needed, Of(key).Format)
	}
	return needed
}
