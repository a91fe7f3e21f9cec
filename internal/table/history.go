package table

import (
	"errors"
	"fmt"

	"shortring/internal/format"
	"shortring/internal/link"
)

// RevisionsKept is how many revisions of a link its history has. The newest is the link's record, and needs no row.
const RevisionsKept = 100

// History holds the earlier revisions of links. A row is a record's stored form as it was just before an edit replaced
// it, so a link that was never edited has none. Only a shard's leader writes these rows, along with the edit.
var History = Declare(Table{
	ID: historyTableID, Name: "the history of links", Format: format.Tables, Placement: WithLink,
	Validate: func(row Row) error {
		_, err := RevisionIn(row)
		return err
	},
})

const historyTableID = 'H'

// HistoryKey returns the key of the row that holds one edition of a link. The edition's bits are inverted, so a link's
// rows come newest first.
func HistoryKey(linkKey string, edition uint64) string {
	return fmt.Sprintf("%c%s%s%016x", historyTableID, linkKey, separator, ^edition)
}

// RevisionIn decodes a row of the history.
func RevisionIn(row Row) (link.Record, error) {
	record, err := link.Decode(LinkOf(row.Key), row.Value)
	if err == nil && row.Key != HistoryKey(record.Key, record.Edition()) {
		return link.Record{}, errors.New("a revision is stored under the number of another")
	}
	return record, err
}
