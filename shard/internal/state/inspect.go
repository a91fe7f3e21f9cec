package state

import (
	"errors"
	"fmt"
	"time"

	"shortring/internal/link"
	"shortring/internal/pace"
	"shortring/internal/table"
	"shortring/internal/wire"
	"shortring/ring"
	"shortring/shard/internal/meta"
	"shortring/shard/internal/tallies"
)

// Part is a part of a data folder that can be damaged.
type Part string

// The parts of a data folder. The last two can be derived from the others.
const (
	PartRecord Part = "record"
	PartRow    Part = "row"
	PartPack   Part = "pack"
	PartLog    Part = "log"
	PartClicks Part = "clicks"
	PartPath   Part = "path"
	PartIndex  Part = "index"
	PartCount  Part = "count"
)

// Finding is one thing that is wrong with a data folder.
type Finding struct {
	Part Part `json:"part"`
	// Name is a record's key, a table's name, a file's path or a log entry's number.
	Name   string `json:"name,omitempty"`
	Detail string `json:"detail"`
	// Missing says that the record is not there at all.
	Missing  bool `json:"missing,omitempty"`
	Repaired bool `json:"repaired"`
}

// isDerived reports whether a rebuild of the indexes would repair what was found.
func (f Finding) isDerived() bool {
	return f.Part == PartIndex || f.Part == PartCount
}

// inspectionPlace is how far an inspection has come. It can be saved between two steps.
type inspectionPlace struct {
	InIndexes bool       `json:"in_indexes"`
	Records   string     `json:"records"`
	Entry     meta.Entry `json:"entry"`
	Done      bool       `json:"done"`
}

// inspection is one pass over a replica's records and then over its indexes, in steps. Both check and the scrub use it.
type inspection struct {
	state  *State
	report func(Finding)
	place  inspectionPlace

	// pending holds keys that are passed over, since the log has yet to bring their records and indexes into line.
	pending map[string]link.Record
	// counted holds the totals of the records read so far. They are right only if the pass began at the start, met no
	// damage, and saw no write. Otherwise countIsOff is set.
	counted    meta.Totals
	countIsOff bool
	// reportedGone holds recent keys that were reported as gone, so that each is not reported once for every index.
	reportedGone map[string]bool
}

// step inspects the next batch of records or index entries, and returns how many it read.
func (pass *inspection) step() (read int) {
	if pass.place.InIndexes {
		return pass.stepInIndexes()
	}
	s := pass.state
	keys, next, err := s.records.Survey(pass.place.Records)
	if err != nil {
		pass.countIsOff = true
		next = ""
		_ = s.damage.classifyPackError(err) // It is called only to note the damage.
		pass.report(Finding{Part: PartPack, Detail: err.Error()})
	}
	for _, key := range keys {
		if _, isPending := pass.pending[key]; !isPending {
			pass.inspectRecord(key)
		}
		pace.Yield()
	}
	pass.place.Records = next
	pass.place.InIndexes = next == ""
	pass.place.Done = pass.place.InIndexes && s.indexesLost.Load()
	return len(keys)
}

// inspectRecord checks that a record can be read, and is in each index that it belongs in.
func (pass *inspection) inspectRecord(key string) {
	s := pass.state
	s.applying.Lock()
	defer s.applying.Unlock()
	record, err := s.readRecord(key)
	switch {
	case errors.Is(err, wire.ErrAbsent):
		return
	case err != nil && s.fileIsGone(key):
		pass.countIsOff = true
		pass.report(goneFinding(key))
		return
	case err != nil:
		pass.countIsOff = true
		pass.report(Finding{Part: PartRecord, Name: key, Detail: "it fails its check; its file is or would be " + ring.Path(key)})
		return
	}
	pass.counted.Count(record)
	if s.indexesLost.Load() {
		return
	}
	listed, err := s.indexes.Lists(record)
	switch {
	case err != nil:
		pass.report(Finding{Part: PartIndex, Name: key, Detail: err.Error()})
	case !listed:
		pass.report(Finding{Part: PartIndex, Name: key, Detail: "the link is missing from an index"})
	}
}

func (pass *inspection) stepInIndexes() (read int) {
	entries, next, err := pass.state.indexes.Entries(pass.place.Entry)
	if err != nil {
		next = nil
		pass.report(Finding{Part: PartIndex, Detail: err.Error()})
	}
	for _, entry := range entries {
		if _, isPending := pass.pending[entry.Key()]; !isPending {
			pass.inspectEntry(entry)
		}
		pace.Yield()
	}
	pass.place.Entry = next
	pass.place.Done = next == nil
	return len(entries)
}

// inspectEntry checks that an index entry points to a record that exists and should have that entry.
func (pass *inspection) inspectEntry(entry meta.Entry) {
	s := pass.state
	s.applying.Lock()
	defer s.applying.Unlock()
	key := entry.Key()
	_, knownDamaged := s.damage.foundAt(key)
	record, err := s.readRecord(key)
	// A damaged block hides its keys from the pass over the records, so their damage may first show here.
	if _, damaged := s.damage.foundAt(key); damaged && !knownDamaged && !s.fileIsGone(key) {
		pass.report(Finding{Part: PartRecord, Name: key, Detail: "it cannot be read from the pack"})
	}
	if err == nil && entry.Of(record) || ignore(wire.ErrAbsent, err) != nil {
		return
	}
	if stillThere, _ := s.indexes.Has(entry); !stillThere {
		return
	}
	if err == nil || !s.ownsKey(key) {
		pass.report(Finding{Part: PartIndex, Name: key, Detail: "an index has an entry that the link does not call for"})
		return
	}
	pass.countIsOff = true
	if pass.reportedGone[key] {
		return
	}
	if pass.reportedGone == nil || len(pass.reportedGone) >= maxDamagedKeys {
		pass.reportedGone = map[string]bool{}
	}
	pass.reportedGone[key] = true
	pass.report(goneFinding(key))
}

func goneFinding(key string) Finding {
	return Finding{Part: PartRecord, Name: key, Missing: true, Detail: "an index has the link, but its record is gone"}
}

// compareCounts compares the stored counts with those of a pass that is done.
func (pass *inspection) compareCounts() {
	for _, record := range pass.pending {
		if record.Revision > 0 {
			pass.counted.Count(record)
		}
	}
	totals := pass.state.totals()
	switch {
	case pass.countIsOff || pass.state.indexesLost.Load():
	case totals.Records != pass.counted.Records || totals.Links != pass.counted.Links:
		pass.report(Finding{Part: PartCount, Detail: fmt.Sprintf("meta counts %d keys and %d links, and there are %d and %d",
			totals.Records, totals.Links, pass.counted.Records, pass.counted.Links)})
	case totals.Rings != pass.counted.Rings:
		pass.report(Finding{Part: PartCount, Detail: "meta's counts of the links in each ring are wrong"})
	}
}

// inspectRows reads the rows of every table, and reports each table that has a damaged block or a malformed row.
// It calls progress after each row, and stops at its error.
func inspectRows(s *State, report func(Finding), progress func() error) error {
	const inDamagedBlock = "some of its rows are in a damaged block of the pack"
	return s.tables().read(func(rows *rowReader) error {
		metDamage := false
		for _, of := range table.All() {
			var malformed error
			err := rows.each(rangeOf(of.Key()), func(row table.Row) error {
				if malformed == nil {
					malformed = table.Validate(row)
				}
				return progress()
			})
			switch {
			case errors.Is(err, wire.ErrUnreadable):
				metDamage = true
				report(Finding{Part: PartRow, Name: of.Name, Detail: inDamagedBlock})
			case ignore(ErrNoTallies, err) != nil:
				return err
			case malformed != nil:
				report(Finding{Part: PartRow, Name: of.Name, Detail: malformed.Error()})
			}
		}
		// The replica's own notes may fill a block that no table shares.
		err := rows.each(rangeOf(notesStart), func(table.Row) error { return progress() })
		if errors.Is(err, wire.ErrUnreadable) && !metDamage {
			report(Finding{Part: PartRow, Name: "the replica's own notes", Detail: inDamagedBlock})
		}
		return ignore(wire.ErrUnreadable, err)
	})
}

// inspectTallies reads all tallies, and reports damage or a loss that has not been accepted.
// It calls progress after each row, and stops at its error.
func inspectTallies(s *State, report func(Finding), progress func() error) error {
	var stopErr, err error
	for from := []byte{0}; from != nil && err == nil; {
		err = s.clicks.read(func(clicks *tallies.Reader) (err error) {
			from, err = clicks.Verify(from, func() error {
				stopErr = progress()
				return errors.Join(stopErr, s.clicks.stillUsable())
			})
			return err
		})
	}
	switch {
	case stopErr != nil:
		return stopErr
	case err != nil:
		report(Finding{Part: PartClicks, Detail: "the store of clicks is damaged; --repair or a start keeps all that can be read of it"})
	case s.clicks.partial.Load():
		report(Finding{Part: PartClicks, Detail: fmt.Sprintf("clicks from before %s were lost", s.clicks.lostAt().Format(time.RFC3339))})
	}
	return nil
}
