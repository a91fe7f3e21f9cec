package format1

import (
	"shortring/internal/cluster"
	"shortring/internal/format"
	"shortring/internal/table"
)

// Raise turns a catalog of format 1 into one of format 2, in place.
func Raise(catalog *cluster.Catalog) {
	catalog.Format = format.Tables
}

// Rows returns what a catalog of format 1 holds that format 2 keeps in tables.
func Rows(*cluster.Catalog) ([]table.Row, error) {
	return nil, nil
}
