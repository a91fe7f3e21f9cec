package state

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"shortring/fsstore"
	"shortring/internal/link"
	"shortring/internal/table"
	"shortring/internal/wire"
)

// ReadRows returns the rows that a query asks for, and that exist.
func (v View) ReadRows(query wire.RowQuery) (found []table.Row, err error) {
	if len(query.Keys) > wire.MaxRowsPerRead || query.Limit > wire.MaxRowsPerRead {
		return nil, errors.New("a read asks for too many rows")
	}
	err = v.state.tables().read(func(rows *rowReader) error {
		for _, key := range query.Keys {
			if err := table.ValidateKey(key); err != nil {
				return err
			}
			if table.Of(key).PrefixOf(key) != query.Prefix {
				// Another shard may hold that row, so this one must not say that it is absent.
				return fmt.Errorf("%w: a read names a row of another prefix", table.ErrMalformed)
			}
			value, err := rows.get(key)
			if err != nil {
				return err
			}
			if value != nil {
				found = append(found, table.Row{Key: key, Value: value})
			}
		}
		of := table.Of(query.Start)
		if of == nil || query.Limit <= 0 {
			return nil
		}
		keys := rangeOf(query.Start)
		keys.From = max(keys.From, query.After+"\x00")
		pageBytes := 0
		return rows.scan(keys, false, func(row table.Row) bool {
			if of.PrefixOf(row.Key) == query.Prefix {
				found = append(found, row)
				pageBytes += len(row.Value)
			}
			return len(found) < query.Limit && pageBytes < wire.FullPageBytes
		})
	})
	return found, err
}

// Rows visits the rows whose keys are from one key up to another, in order, and stops at the first error.
func (v View) Rows(from, to string, visit func(table.Row) error) error {
	return v.state.tables().read(func(rows *rowReader) error {
		return rows.each(fsstore.RowRange{From: from, To: to}, visit)
	})
}

// Plan holds the commands that carry out a change of rows, given the rows that are stored.
type Plan struct {
	// Commands is empty if there is nothing to do.
	Commands Commands
	// AltersRows is false if all rows are already as the change wants them. Its audit events are then left out.
	AltersRows bool
	// ChangesMirror says that the change affects the tables of which routers keep a copy, so the caller must add a new
	// version of those tables to the commands.
	ChangesMirror bool
}

// PlanChange checks a valid change's conditions, and works out the rows that it sets and removes. It fails with
// wire.ErrConflict if a condition does not hold. The caller must keep other writers away from those rows.
func (v View) PlanChange(change table.Change) (plan Plan, err error) {
	err = v.state.tables().read(func(rows *rowReader) error {
		writes, err := rows.writesOf(change)
		if err != nil || len(writes) == 0 {
			return err
		}
		if err := rows.checkConditions(change); err != nil {
			return err
		}
		for _, key := range slices.Sorted(maps.Keys(writes)) {
			row := table.Row{Key: key, Value: writes[key]}
			if err := v.checkOwner(row); err != nil {
				return err
			}
			plan.Commands = plan.Commands.SetRow(row)
			plan.ChangesMirror = plan.ChangesMirror || table.Of(key).Mirrored
		}
		return nil
	})
	plan.AltersRows = len(plan.Commands) > 0
	if err != nil || change.EraseUser == "" {
		return plan, err
	}
	// Even if no row is left to remove, the files of the pack and of the routers may still hold the earlier ones.
	plan.ChangesMirror = true
	for _, of := range table.All() {
		if of.User != nil {
			plan.Commands = plan.Commands.with(purgeCommand, of.Key(), nil, nil)
		}
	}
	return plan, nil
}

// checkOwner refuses a row of a link that does not exist or has been erased, since nothing would ever remove that row.
// It also refuses the history of an erased link whose alias has been reclaimed.
func (v View) checkOwner(row table.Row) error {
	if len(row.Value) == 0 || table.Of(row.Key).Placement != table.WithLink {
		return nil
	}
	owner, err := v.state.readRecord(table.LinkOf(row.Key))
	if err == nil && (owner.State == link.Erased || isFromBeforeReclaim(row, &owner)) {
		return wire.ErrAbsent
	}
	return err
}

// writesOf returns, by key, the new value of each row that the change would alter. A row that it removes has nil.
func (r *rowReader) writesOf(change table.Change) (map[string][]byte, error) {
	writes := map[string][]byte{}
	remove := func(row table.Row) bool {
		writes[row.Key] = nil
		return true
	}
	for _, start := range change.Clear {
		if err := r.scan(rangeOf(start), false, remove); err != nil {
			return nil, err
		}
	}
	for _, of := range table.All() {
		if change.EraseUser == "" || of.User == nil {
			continue
		}
		id := []byte(change.EraseUser)
		err := r.scan(rangeOf(of.Key()), false, func(row table.Row) bool {
			// Other changes wait for this scan, so only a row that holds the id somewhere is decoded.
			holdsID := strings.Contains(row.Key, change.EraseUser) || bytes.Contains(row.Value, id)
			return !holdsID || of.User(row) != change.EraseUser || remove(row)
		})
		if err != nil {
			return nil, err
		}
	}
	for _, row := range change.Write {
		stored, err := r.get(row.Key)
		if err != nil {
			return nil, err
		}
		writes[row.Key] = row.Value
		if bytes.Equal(stored, row.Value) {
			delete(writes, row.Key)
		}
	}
	return writes, nil
}

func (r *rowReader) checkConditions(change table.Change) error {
	for _, expected := range change.Expect {
		stored, err := r.get(expected.Key)
		if err != nil {
			return err
		}
		if !bytes.Equal(stored, expected.Value) {
			return wire.ErrConflict
		}
	}
	for _, bound := range change.AtMost {
		count := 0
		err := r.scan(rangeOf(bound.Start), false, func(table.Row) bool {
			count++
			return count <= bound.Rows
		})
		if err != nil {
			return err
		}
		if count > bound.Rows {
			return wire.ErrConflict
		}
	}
	return nil
}
