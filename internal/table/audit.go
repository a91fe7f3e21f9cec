package table

import (
	"encoding/binary"
	"time"

	"shortring/internal/audit"
	"shortring/internal/format"
)

// auditTableID is the first byte of the key of each audit row. The 8 bytes of the event's id come next, so the rows
// sort by time.
const auditTableID = 'n'

// Audit holds the audit log, one row for each event. Format 1 stored these rows with the clicks, but sent them between
// nodes as they are sent now.
var Audit = Declare(Table{
	ID:        auditTableID,
	Name:      "the audit log",
	Format:    format.First,
	Placement: WithPrefix,
	Validate: func(row Row) error {
		_, _, err := AuditEventIn(row)
		return err
	},
	ExpiredBefore: func(now time.Time, keep Retention) string {
		if keep.Audit == 0 {
			return ""
		}
		return AuditKey(audit.NewID(now.Add(-keep.Audit).UnixMicro(), 0))
	},
})

// AuditKey returns the key of the row of the event with this id.
func AuditKey(id audit.ID) string {
	return string(binary.BigEndian.AppendUint64([]byte{auditTableID}, uint64(id)))
}

// AuditEventIn decodes a row of the audit log.
func AuditEventIn(row Row) (audit.ID, audit.Event, error) {
	if len(row.Key) != len(AuditKey(0)) {
		return 0, audit.Event{}, audit.ErrDamaged
	}
	event, err := audit.Decode(row.Value)
	return audit.ID(binary.BigEndian.Uint64([]byte(row.Key[1:]))), event, err
}
