package backup

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"
	"github.com/dustin/go-humanize"

	"shortring/internal/audit"
	"shortring/internal/clicks"
	"shortring/internal/link"
	"shortring/internal/wire"
	"shortring/ring"
)

// Within one cluster a key is never removed, and neither its revision nor its number of clicks ever decreases. So if a
// new backup lacks something that an older backup has, the cluster has lost that data, whatever the cause was.

// maxNamedLosses limits how many keys a comparison lists by name for each kind of loss. The rest are only counted.
const maxNamedLosses = 10

// These are the kinds of item. The values of clicksItem and eventItem are also the first byte of the key of the
// corresponding row in a dump.
const (
	recordItem = 'k'
	clicksItem = 'l'
	eventItem  = 'n'
)

// eventKeyBytes is the length of the key of an audit event's row: one byte for the kind, and eight for the event's id.
const eventKeyBytes = 1 + 8

// ErrNotIntact means that the older of two backups is cut short or damaged, so that nothing can be restored from it.
var ErrNotIntact = errors.New("it is not a whole backup")

// Compare returns one sentence for each kind of data that the older of two backups of a cluster has and the newer
// lacks. It reads both files from their start. While it runs, it stores a few dozen bytes for each key in unlinked
// temporary files in scratchDir.
func Compare(ctx context.Context, older, newer *os.File, scratchDir string) (missing []string, err error) {
	info, err := older.Stat()
	if err != nil {
		return nil, err
	}
	return compareInPartitions(ctx, fromStart(older), fromStart(newer), scratchDir, partitionsFor(info.Size()))
}

// compareInPartitions does the work of Compare with a given number of partitions.
func compareInPartitions(ctx context.Context, older, newer io.Reader, scratchDir string, partitions int) ([]string, error) {
	items, err := newPartitionFiles(scratchDir, partitions)
	if err != nil {
		return nil, err
	}
	defer items.close()
	before, err := collectItems(ctx, older, false, items)
	if errors.Is(err, errDamaged) || errors.Is(err, errNotABackup) {
		return nil, fmt.Errorf("%w: %w", ErrNotIntact, err)
	}
	if err != nil {
		return nil, err
	}
	after, err := collectItems(ctx, newer, true, items)
	if err != nil {
		return nil, err
	}
	result := comparison{older: before.Summary, newer: after}
	for partition := range partitions {
		if err := cmp.Or(ctx.Err(), result.comparePartition(items, partition)); err != nil {
			return nil, err
		}
	}
	return result.sentences(), nil
}

// fromStart returns a reader of a file's content from offset 0. It neither uses nor moves the file's own offset.
func fromStart(file *os.File) io.Reader {
	const toTheEnd = 1 << 62
	return io.NewSectionReader(file, 0, toTheEnd)
}

// backupInfo is what a comparison knows about a backup besides its items.
type backupInfo struct {
	Summary
	// oldestEvent holds, for each prefix, the row key of its oldest audit event.
	oldestEvent map[byte]string
}

// collectItems reads a backup to its end, and adds an item for each record, each link's total of clicks and each audit
// event. newer says which of the two backups this is.
func collectItems(ctx context.Context, from io.Reader, newer bool, items *partitionFiles) (backupInfo, error) {
	r, err := newReader(from)
	if err != nil {
		return backupInfo{}, err
	}
	read := backupInfo{oldestEvent: map[byte]string{}}
	read.Summary, err = r.readDumps(func(string, int) bool { return true }, wire.DumpSink{
		Begin: func(wire.DumpHeader) error { return nil },
		Add: func(key string, data []byte) error {
			record, _ := link.Decode(key, data) // A damaged record is compared as revision 0.
			value := itemValue{
				Newer:  newer,
				Erased: record.State == link.Erased,
				Count:  record.Revision,
				Hash:   xxhash.Sum64(data),
			}
			return cmp.Or(ctx.Err(), items.add(item{kind: recordItem, key: key, itemValue: value}))
		},
		Row: func(row string, data []byte) error {
			found, isItem := itemOfRow(row, data)
			if !isItem {
				return ctx.Err()
			}
			prefix := wire.RowPrefix(row)
			oldest := read.oldestEvent[prefix]
			if found.kind == eventItem && (oldest == "" || row < oldest) {
				read.oldestEvent[prefix] = row
			}
			found.Newer = newer
			return items.add(found)
		},
	})
	return read, err
}

// itemOfRow returns the item for a row that holds an audit event or a link's total of clicks. No other row is compared:
// the tallies of hours and days are removed as they age, and the rows of senders only hold the number of a router's
// last batch.
func itemOfRow(row string, data []byte) (found item, isItem bool) {
	switch {
	case len(row) < 2:
		return item{}, false
	case row[0] == eventItem:
		return item{kind: eventItem, key: row}, len(row) == eventKeyBytes
	case row[0] == clicksItem && strings.IndexByte(row, 0) == len(row)-1:
		summary, _, err := clicks.CutSummary(data)
		visits := uint64(summary.Clicks + summary.Bots)
		linkKey := row[1 : len(row)-1]
		return item{kind: clicksItem, key: linkKey, itemValue: itemValue{Count: visits}}, err == nil && visits > 0
	}
	return item{}, false
}

// holderOf returns the description of the dump that holds a prefix's keys. That is the prefix's own dump if the backup
// has one, and otherwise the root's, where the keys are parked.
func (s Summary) holderOf(prefix byte) Prefix {
	holder, err := s.find(string(prefix))
	if err != nil {
		holder, _ = s.find(root) // Every backup has the root.
	}
	return holder
}

// comparison collects what the older backup has and the newer backup lacks.
type comparison struct {
	older Summary
	newer backupInfo

	records, clicks keyCount
	events          int64
}

// keyCount counts keys, and keeps the first maxNamedLosses of them.
type keyCount struct {
	count int64
	named []string
}

func (c *keyCount) add(key string) {
	c.count++
	if len(c.named) < maxNamedLosses {
		c.named = append(c.named, key)
	}
}

// itemID identifies an item, so that it can be matched between the two backups.
type itemID struct {
	kind byte
	key  string
}

// comparePartition matches the items of one partition, and records each item of the older backup that has no match as a
// loss. It relies on the older backup's items coming first in the partition. An item is matched by one with a higher
// Count, or with the same Count and Hash. The clicks of a link that the newer backup shows as erased are no loss.
func (c *comparison) comparePartition(items *partitionFiles, partition int) error {
	unmatched := map[itemID]itemValue{}
	err := items.each(partition, func(next item) {
		id := itemID{next.kind, next.key}
		old, known := unmatched[id]
		switch {
		case !next.Newer && (!known || next.Count >= old.Count):
			unmatched[id] = next.itemValue
		case next.Newer && (next.Count > old.Count || next.Count == old.Count && next.Hash == old.Hash):
			delete(unmatched, id)
		}
		if next.Newer && next.Erased {
			delete(unmatched, itemID{clicksItem, next.key})
		}
	})
	for id := range unmatched {
		c.addLoss(id)
	}
	return err
}

// addLoss counts an item that the newer backup lacks, unless that loss is known or expected.
func (c *comparison) addLoss(id itemID) {
	switch {
	case id.kind == recordItem:
		c.records.add(id.key)
	case id.kind == clicksItem && !c.lossIsAccepted(ring.Prefix(id.key)):
		c.clicks.add(id.key)
	case id.kind == eventItem && !c.rowLossIsKnown(wire.RowPrefix(id.key)) && !c.hasAgedOut(id.key):
		c.events++
	}
}

// lossIsAccepted reports whether a prefix has lost clicks since the older backup, and an admin has accepted the loss.
func (c *comparison) lossIsAccepted(prefix byte) bool {
	current := c.newer.holderOf(prefix)
	return !current.ClicksLost && current.ClicksLostAt.After(c.older.holderOf(prefix).ClicksLostAt)
}

// rowLossIsKnown reports whether a prefix has lost rows of its tables since the older backup, in a repair that an
// operator ran.
func (c *comparison) rowLossIsKnown(prefix byte) bool {
	current := c.newer.holderOf(prefix)
	return !current.ClicksLost && current.RowsLostAt.After(c.older.holderOf(prefix).RowsLostAt)
}

// hasAgedOut reports whether an audit event was past its retention when the newer backup was taken. row is the key of
// the event's row.
func (c *comparison) hasAgedOut(row string) bool {
	prefix := wire.RowPrefix(row)
	from := c.newer.holderOf(prefix).auditFrom
	if from != nil {
		return audit.ID(binary.BigEndian.Uint64([]byte(row[1:]))).Time().Before(*from)
	}
	// A dump from an earlier release does not say where its retention begins. So any event that is older than all the
	// events in the newer backup may have aged out.
	oldest := c.newer.oldestEvent[prefix]
	return oldest == "" || row < oldest
}

// sentences returns one sentence for each kind of loss that was found.
func (c *comparison) sentences() (missing []string) {
	slices.Sort(c.records.named)
	slices.Sort(c.clicks.named)
	if c.records.count > 0 {
		missing = append(missing, "records that the new backup lacks, or has only in another or an older form: "+
			listKeys(c.records.named, c.records.count))
	}
	if c.clicks.count > 0 {
		missing = append(missing, "more clicks of these links: "+listKeys(c.clicks.named, c.clicks.count))
	}
	if c.events > 0 {
		missing = append(missing, "audit entries that the new backup lacks: "+humanize.Comma(c.events))
	}
	return missing
}
