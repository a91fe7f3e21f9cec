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

// In one cluster a key never goes, and neither its revision nor its clicks ever fall. So a new backup
// that lacks anything of an older one is of a cluster that has lost it, however that came about.

// maxNamedLosses bounds the keys that a comparison names.
const maxNamedLosses = 10

// The kinds of fact. The last two are also the first bytes of their rows in a dump.
const (
	recordFact = 'k'
	clicksFact = 'l'
	eventFact  = 'n'
)

// eventRowBytes is the length of an audit entry's key: its kind and its id.
const eventRowBytes = 1 + 8

// ErrNotWhole means that the older of two backups is cut short or damaged, so that nothing can be restored from it.
var ErrNotWhole = errors.New("it is not a whole backup")

// Compare says, in a sentence for each, what the older of two backups of a cluster has that the newer lacks.
// It reads both from their start, and keeps a few dozen bytes for each key in nameless files in scratchDir.
func Compare(ctx context.Context, older, newer *os.File, scratchDir string) (missing []string, err error) {
	info, err := older.Stat()
	if err != nil {
		return nil, err
	}
	return compareIn(ctx, fromStart(older), fromStart(newer), scratchDir, partsFor(info.Size()))
}

func compareIn(ctx context.Context, older, newer io.Reader, scratchDir string, parts int) ([]string, error) {
	facts, err := newFactFiles(scratchDir, parts)
	if err != nil {
		return nil, err
	}
	defer facts.close()
	before, err := noteFacts(ctx, older, false, facts)
	if errors.Is(err, errDamaged) || errors.Is(err, errNotABackup) {
		return nil, fmt.Errorf("%w: %w", ErrNotWhole, err)
	}
	if err != nil {
		return nil, err
	}
	after, err := noteFacts(ctx, newer, true, facts)
	if err != nil {
		return nil, err
	}
	found := shortfall{older: before.Summary, newer: after}
	for part := range parts {
		if err := cmp.Or(ctx.Err(), found.addPart(facts, part)); err != nil {
			return nil, err
		}
	}
	return found.sentences(), nil
}

func fromStart(file *os.File) io.Reader {
	const toTheEnd = 1 << 62
	return io.NewSectionReader(file, 0, toTheEnd)
}

// contents is what a comparison knows of a backup as a whole.
type contents struct {
	Summary
	// oldestEvent holds the key of each prefix's oldest audit entry.
	oldestEvent map[byte]string
}

// noteFacts reads a backup through, and adds a fact for each record, each link's clicks and each audit entry.
func noteFacts(ctx context.Context, from io.Reader, newer bool, facts *factFiles) (contents, error) {
	r, err := newReader(from)
	if err != nil {
		return contents{}, err
	}
	read := contents{oldestEvent: map[byte]string{}}
	read.Summary, err = r.readDumps(func(string, int) bool { return true }, wire.DumpSink{
		Begin: func(wire.DumpHeader) error { return nil },
		Add: func(key string, data []byte) error {
			record, _ := link.Decode(key, data) // A damaged record has revision 0.
			value := factValue{Newer: newer, Erased: record.State == link.Erased, Count: record.Revision, Hash: xxhash.Sum64(data)}
			return cmp.Or(ctx.Err(), facts.add(fact{kind: recordFact, key: key, factValue: value}))
		},
		Row: func(row string, data []byte) error {
			found, isFact := factOfRow(row, data)
			if !isFact {
				return ctx.Err()
			}
			prefix := wire.RowPrefix(row)
			oldest := read.oldestEvent[prefix]
			if found.kind == eventFact && (oldest == "" || row < oldest) {
				read.oldestEvent[prefix] = row
			}
			found.Newer = newer
			return facts.add(found)
		},
	})
	return read, err
}

// factOfRow passes over the tallies of hours and days, which age, and the rows of senders.
func factOfRow(row string, data []byte) (found fact, isFact bool) {
	switch {
	case len(row) < 2:
		return fact{}, false
	case row[0] == eventFact:
		return fact{kind: eventFact, key: row}, len(row) == eventRowBytes
	case row[0] == clicksFact && strings.IndexByte(row, 0) == len(row)-1:
		summary, _, err := clicks.CutSummary(data)
		visits := uint64(summary.Clicks + summary.Bots)
		return fact{kind: clicksFact, key: row[1 : len(row)-1], factValue: factValue{Count: visits}}, err == nil && visits > 0
	}
	return fact{}, false
}

// holderOf returns the prefix of a backup that has the keys of another: that prefix itself, or else the root.
func (s Summary) holderOf(prefix byte) Prefix {
	holder, err := s.find(string(prefix))
	if err != nil {
		holder, _ = s.find(root) // Every backup has the root.
	}
	return holder
}

// shortfall gathers what the newer backup lacks.
type shortfall struct {
	older Summary
	newer contents

	records, clicks keyCount
	events          int64
}

// keyCount counts keys, and names the first few.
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

type factName struct {
	kind byte
	key  string
}

// addPart compares one part of the facts. Those of the older backup come first.
func (s *shortfall) addPart(facts *factFiles, part int) error {
	unmatched := map[factName]factValue{}
	err := facts.each(part, func(next fact) {
		name := factName{next.kind, next.key}
		old, known := unmatched[name]
		switch {
		case !next.Newer && (!known || next.Count >= old.Count):
			unmatched[name] = next.factValue
		case next.Newer && (next.Count > old.Count || next.Count == old.Count && next.Hash == old.Hash):
			delete(unmatched, name)
		}
		if next.Newer && next.Erased {
			delete(unmatched, factName{clicksFact, next.key})
		}
	})
	for name := range unmatched {
		s.add(name)
	}
	return err
}

func (s *shortfall) add(name factName) {
	switch {
	case name.kind == recordFact:
		s.records.add(name.key)
	case name.kind == clicksFact && !s.lossIsAccepted(ring.Prefix(name.key)):
		s.clicks.add(name.key)
	case name.kind == eventFact && !s.rowLossIsKnown(wire.RowPrefix(name.key)) && !s.hasAgedOut(name.key):
		s.events++
	}
}

// lossIsAccepted reports whether an admin has given up clicks of a prefix that the older backup may have.
func (s *shortfall) lossIsAccepted(prefix byte) bool {
	now := s.newer.holderOf(prefix)
	return !now.ClicksLost && now.ClicksLostAt.After(s.older.holderOf(prefix).ClicksLostAt)
}

// rowLossIsKnown reports whether a repair that an operator ran has lost rows of a prefix since the older backup.
func (s *shortfall) rowLossIsKnown(prefix byte) bool {
	now := s.newer.holderOf(prefix)
	return !now.ClicksLost && now.RowsLostAt.After(s.older.holderOf(prefix).RowsLostAt)
}

// hasAgedOut reports whether an audit entry, given by its row's key, has passed the retention.
func (s *shortfall) hasAgedOut(row string) bool {
	prefix := wire.RowPrefix(row)
	if from := s.newer.holderOf(prefix).auditFrom; from != nil {
		return audit.ID(binary.BigEndian.Uint64([]byte(row[1:]))).Time().Before(*from)
	}
	// An earlier release does not say. Any entry before all that it has may have aged out.
	oldest := s.newer.oldestEvent[prefix]
	return oldest == "" || row < oldest
}

func (s *shortfall) sentences() (missing []string) {
	slices.Sort(s.records.named)
	slices.Sort(s.clicks.named)
	if s.records.count > 0 {
		missing = append(missing, "records that the new backup lacks, or has only in another or an older form: "+nameSome(s.records.named, s.records.count))
	}
	if s.clicks.count > 0 {
		missing = append(missing, "more clicks of these links: "+nameSome(s.clicks.named, s.clicks.count))
	}
	if s.events > 0 {
		missing = append(missing, "audit entries that the new backup lacks: "+humanize.Comma(s.events))
	}
	return missing
}
