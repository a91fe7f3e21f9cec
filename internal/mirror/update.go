// Package mirror keeps a router's copy of the root's mirrored tables, such as those of users and tokens.
//
// The router reads the copy from memory, and saves it in its folder so that it can start while the root is down.
// It brings the copy up to date by asking the root for the changes since the version that it has, so the cost of
// a change does not grow with the size of the tables.
package mirror

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"fmt"

	"shortring/internal/format"
	"shortring/internal/table"
)

// Version names one state of all the mirrored tables. The zero value means that there is none yet.
type Version struct {
	// Epoch is the catalog's epoch at the time of the last change. That counter rises when the root is restored or
	// recovered, so a change on the new root counts as newer than all that the old root went on to write.
	Epoch int64
	// Revision rises with each change.
	Revision uint64
	// Stamp is a random number. It tells apart two states that have the same Epoch and Revision, as after a root's
	// folder is put back from a copy.
	Stamp uint64
}

// Compare orders versions from old to new. It ignores their stamps.
func (v Version) Compare(other Version) int {
	return cmp.Or(cmp.Compare(v.Epoch, other.Epoch), cmp.Compare(v.Revision, other.Revision))
}

// Versions is the table in which the root stores the version, in a single row.
var Versions = table.Declare(table.Table{
	ID:     'V',
	Name:   "the version of the mirrored tables",
	Format: format.Tables,
	Validate: func(row table.Row) error {
		_, err := DecodeVersion(row.Value)
		return err
	},
})

// VersionKey is the key of the only row in the table Versions.
var VersionKey = Versions.Key("version")

// Encode returns the value of the version's row.
func (v Version) Encode() []byte {
	value, _ := binary.Append(nil, binary.BigEndian, v) // It fails only for a type whose size is not fixed.
	return value
}

// DecodeVersion reads what Encode returned. An empty value is the zero version.
func DecodeVersion(value []byte) (version Version, err error) {
	if len(value) == 0 {
		return version, nil
	}
	if len(value) != binary.Size(version) {
		return version, errors.New("a version has the wrong length")
	}
	_, err = binary.Decode(value, binary.BigEndian, &version)
	return version, err
}

// Update holds the rows that take a copy of the mirrored tables from version From to version To. The zero value changes
// nothing.
type Update struct {
	// Full says that Rows are all the rows there are, and that From does not matter.
	Full     bool
	From, To Version
	// Rows are to be written in this order. One with an empty value is to be removed.
	Rows []table.Row
	// Erases says that a user was erased, so no trace of the removed rows may stay in a file.
	Erases bool
}

// Encode returns the form in which an update is sent and saved.
func (u Update) Encode() ([]byte, error) {
	var encoded bytes.Buffer
	if err := gob.NewEncoder(&encoded).Encode(u); err != nil {
		return nil, fmt.Errorf("encode an update of the mirror: %w", err)
	}
	return encoded.Bytes(), nil
}

// DecodeUpdate reads what Encode returned.
func DecodeUpdate(encoded []byte) (update Update, err error) {
	if err := gob.NewDecoder(bytes.NewReader(encoded)).Decode(&update); err != nil {
		return Update{}, fmt.Errorf("decode an update of the mirror: %w", err)
	}
	for _, row := range update.Rows {
		if err := table.ValidateKey(row.Key); err != nil {
			return Update{}, err
		}
		if !table.Of(row.Key).Mirrored {
			return Update{}, fmt.Errorf("%w: it is of no mirrored table", table.ErrMalformed)
		}
	}
	return update, nil
}
