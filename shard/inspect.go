package shard

import (
	"errors"
	"fmt"

	"shortring/fsstore"
	"shortring/internal/link"
	"shortring/internal/wire"
	"shortring/ring"
	"shortring/shard/internal/meta"
)

// Part is a part of a data folder that can be damaged.
type Part string

// The parts of a data folder. The last two can be derived from the others.
const (
	PartRecord Part = "record"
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
	// Name is a record's key, a file's path or an entry's number.
	Name   string `json:"name,omitempty"`
	Detail string `json:"detail"`
	// Missing says that the record is not there at all.
	Missing  bool `json:"missing,omitempty"`
	Repaired bool `json:"repaired"`
}

// inspection is one pass over a replica's records and then its indexes, in steps. It can be saved between them.
type inspection struct {
	InIndexes bool       `json:"in_indexes"`
	Records   string     `json:"records"`
	Entry     meta.Entry `json:"entry"`
	Done      bool       `json:"done"`

	// pending holds keys that are passed over, since the log has yet to bring the store and meta into line on them.
	pending map[string]link.Record
	// counted is right only if the pass was never saved, met no damage, and saw no write.
	counted meta.Totals
	unsure  bool
	missed  map[string]bool
}

// firstMiss keeps a record that is gone from being told of once for each index, as far as a bounded memory can.
func (pass *inspection) firstMiss(key string) bool {
	if pass.missed[key] {
		return false
	}
	if pass.missed == nil || len(pass.missed) >= maxDamagedKeys {
		pass.missed = map[string]bool{}
	}
	pass.missed[key] = true
	return true
}

// inspect takes one step, and returns how many records it read.
func (s *replica) inspect(pass *inspection, report func(Finding)) (read int) {
	if pass.InIndexes {
		return s.inspectEntries(pass, report)
	}
	keys, next, err := s.store.Survey(pass.Records)
	if err != nil {
		if pass.unsure, next = true, ""; errors.Is(err, fsstore.ErrDamaged) {
			s.damage.notePack()
		}
		report(Finding{Part: PartPack, Detail: err.Error()})
	}
	for _, key := range keys {
		if _, pending := pass.pending[key]; !pending {
			s.inspectRecord(pass, key, report)
		}
	}
	pass.Records, pass.InIndexes = next, next == ""
	pass.Done = pass.InIndexes && s.metaLost.Load()
	return len(keys)
}

func (s *replica) inspectRecord(pass *inspection, key string, report func(Finding)) {
	s.machine.applying.Lock()
	defer s.machine.applying.Unlock()
	record, err := s.readRecord(key)
	switch {
	case errors.Is(err, wire.ErrAbsent):
		return
	case err != nil && s.fileIsGone(key):
		pass.unsure = true
		report(goneFinding(key))
		return
	case err != nil:
		pass.unsure = true
		report(Finding{Part: PartRecord, Name: key, Detail: "it fails its check; its file is or would be " + ring.Path(key)})
		return
	}
	pass.counted.Count(record)
	if s.metaLost.Load() {
		return
	}
	if listed, err := s.meta.Lists(record); err != nil {
		report(Finding{Part: PartIndex, Name: key, Detail: err.Error()})
	} else if !listed {
		report(Finding{Part: PartIndex, Name: key, Detail: "the link is missing from an index"})
	}
}

func (s *replica) inspectEntries(pass *inspection, report func(Finding)) (read int) {
	entries, next, err := s.meta.Entries(pass.Entry)
	if err != nil {
		next = nil
		report(Finding{Part: PartIndex, Detail: err.Error()})
	}
	for _, entry := range entries {
		if _, pending := pass.pending[entry.Key()]; !pending {
			s.inspectEntry(pass, entry, report)
		}
	}
	pass.Entry, pass.Done = next, next == nil
	return len(entries)
}

func (s *replica) inspectEntry(pass *inspection, entry meta.Entry, report func(Finding)) {
	s.machine.applying.Lock()
	defer s.machine.applying.Unlock()
	key := entry.Key()
	_, known := s.damage.since(key)
	record, err := s.readRecord(key)
	if _, noted := s.damage.since(key); noted && !known && !s.fileIsGone(key) { // a damaged block hides its keys from the survey
		report(Finding{Part: PartRecord, Name: key, Detail: "it cannot be read from the pack"})
	}
	if err == nil && entry.Of(record) || err != nil && !errors.Is(err, wire.ErrAbsent) {
		return // damage was reported with the records
	}
	if still, _ := s.meta.Has(entry); !still {
		return
	}
	if err != nil && s.ownsKey(key) {
		if pass.unsure = true; pass.firstMiss(key) {
			report(goneFinding(key))
		}
	} else {
		report(Finding{Part: PartIndex, Name: key, Detail: "an index has an entry that the link does not call for"})
	}
}

func goneFinding(key string) Finding {
	return Finding{Part: PartRecord, Name: key, Missing: true, Detail: "an index has the link, but its record is gone"}
}

func (s *replica) readRecord(key string) (link.Record, error) {
	data, err := s.read(key)
	if err != nil {
		return link.Record{}, err
	}
	return link.Decode(key, data)
}

// inspectCounts compares meta's counts with those of a pass that is done.
func (s *replica) inspectCounts(pass *inspection, report func(Finding)) {
	for _, record := range pass.pending {
		if record.Revision > 0 {
			pass.counted.Count(record)
		}
	}
	switch totals := s.totals(); {
	case pass.unsure || s.metaLost.Load():
	case totals.Records != pass.counted.Records || totals.Links != pass.counted.Links:
		report(Finding{Part: PartCount, Detail: fmt.Sprintf("meta counts %d keys and %d links, and there are %d and %d",
			totals.Records, totals.Links, pass.counted.Records, pass.counted.Links)})
	case totals.Rings != pass.counted.Rings:
		report(Finding{Part: PartCount, Detail: "meta's counts of the links in each ring are wrong"})
	}
}
