package disk

import (
	"errors"
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"
)

// LiveTable is one of the tables that make up an open store. A table's content never changes.
type LiveTable struct {
	// ID identifies the content. It is a hash of more than the table's number, since a store that is put back from an
	// older copy gives the later numbers to other tables.
	ID    uint64
	Bytes int64
	name  string
}

// LiveTables lists the store's tables. Together they hold every key that has been flushed and not deleted.
func (s *Store) LiveTables() ([]LiveTable, error) {
	levels, err := s.SSTables()
	var tables []LiveTable
	for _, info := range slices.Concat(levels...) {
		description := fmt.Sprintf("%d %d %d %d %q %q",
			info.FileNum, info.Size, info.SmallestSeqNum, info.LargestSeqNum, info.Smallest.UserKey, info.Largest.UserKey)
		tables = append(tables, LiveTable{
			ID: xxhash.Sum64String(description), Bytes: int64(info.Size), name: info.BackingSSTNum.String() + tableSuffix,
		})
	}
	return tables, err
}

// ScanTables calls visit with the key of each entry in those live tables that wanted accepts, and stops at the first
// error. It reads past the block cache. If a compaction ends just as the scan begins, a table may be gone when its turn
// comes, and the error then wraps fs.ErrNotExist.
func (s *Store) ScanTables(wanted func(LiveTable) bool, visit func(key []byte) error) (err error) {
	// An open iterator keeps compactions from removing the files of the present tables.
	pin, err := s.NewIter(nil)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, pin.Close()) }()
	tables, err := s.LiveTables()
	for i := 0; i < len(tables) && err == nil; i++ {
		if wanted(tables[i]) {
			err = s.scanTable(tables[i], visit)
		}
	}
	return err
}

func (s *Store) scanTable(live LiveTable, visit func(key []byte) error) error {
	t, err := openTable(s.files, s.files.PathJoin(s.dir, live.name), openIntact)
	if err != nil {
		return err
	}
	for err == nil && t.key != nil {
		if err = visit(t.key); err == nil {
			err = t.advance()
		}
	}
	return errors.Join(err, t.close())
}
