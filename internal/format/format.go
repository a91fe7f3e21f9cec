// Package format numbers the forms in which shortring stores and sends its data.
//
// One number covers everything: the data folder, the dumps in a backup, and what nodes send each other. A release
// reads every format up to its own, which is Latest.
//
// A node raises its own folder to Latest at its first start. The cluster's format is in the catalog, and rises only
// when every node reads the next one. Until then no node sends anything that the cluster's format lacks. From then
// on, a node that does not read it is refused.
package format

import (
	"errors"
	"fmt"
)

// Number names a format. A later format has a higher number.
type Number int

const (
	// First is the format of the first release. Data that names no format has this one.
	First Number = 1

	// Tables is the format that added rows in tables, and moved users and tokens from the catalog into them.
	Tables Number = 2

	// Latest is the format that this release writes.
	Latest = Tables
)

// ErrTooNew means that data has a later format than this release reads. Such data is never treated as damaged.
var ErrTooNew = errors.New("upgrade shortring")

// OrFirst returns the number, or First if the number is missing.
func (n Number) OrFirst() Number {
	return max(n, First)
}

// CheckReadable returns ErrTooNew, with the name of the thing, if this release does not read the format.
func (n Number) CheckReadable(thing string) error {
	if n <= Latest {
		return nil
	}
	return fmt.Errorf("%s has format %d, and this shortring reads formats up to %d; %w", thing, n, Latest, ErrTooNew)
}
