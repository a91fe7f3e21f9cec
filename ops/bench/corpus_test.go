//go:build linux

package main

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"shortring/internal/clicks"
	"shortring/internal/link"
	"shortring/internal/testkit"
	"shortring/internal/wire"
	"shortring/ops/backup"
)

func smallCorpus() *corpus {
	return newCorpus(minSize, time.Date(2030, 3, 10, 0, 20, 0, 0, time.UTC))
}

func TestACorpusHasItsClicksInItsDays(t *testing.T) {
	c := smallCorpus()
	var summed, tallied clicks.Summary
	days := map[string]bool{}
	lastKey := ""
	testkit.Must(t, c.eachClickRow(func(key string, value []byte) error {
		testkit.Equal(t, "the rows are in order", key > lastKey, true)
		lastKey = key
		if len(key) == len("l\x00")+keyBytes {
			summary, _, err := clicks.CutSummary(value)
			summed.Add(summary)
			return err
		}
		summary, err := new(clicks.Tally).Merge(value)
		tallied.Add(summary)
		days[summary.LastClick().Format(time.DateOnly)] = true
		return err
	}))
	testkit.Equal(t, "the clicks", summed.Clicks, clicksPerLink*minSize)
	testkit.Equal(t, "the tallies", tallied, summed)
	testkit.Equal(t, "the days", len(days), clickedDays)
	testkit.Equal(t, "the last day has clicks", days["2030-03-10"], true)
	testkit.Equal(t, "a click is after the end", summed.LastClick().After(c.end), false)
}

func TestOnlyTheOldestLinksOfACorpusHaveTheRareWord(t *testing.T) {
	c := smallCorpus()
	found := map[string]bool{}
	testkit.Must(t, c.eachRecord(madeUpURLs(), make([]string, corpusOwners), func(record link.Record) error {
		data, err := record.Encode()
		if strings.Contains(strings.ToLower(string(data)), rareWord) {
			found[record.Key] = true
		}
		return err
	}))
	testkit.Equal(t, "the links that have it", len(found), rareLinks)
	for serial := range rareLinks {
		testkit.Equal(t, "an old link has it", found[c.key(serial)], true)
	}
}

func TestTheBackupOfACorpusIsIntact(t *testing.T) {
	var empty, written bytes.Buffer
	dump := wire.NewDumpWriter(&empty)
	testkit.Must(t, dump.Begin(wire.DumpHeader{Prefix: "a"}))
	testkit.Must(t, dump.End(0))
	of := emptyCluster{id: "cluster", owners: make([]string, corpusOwners), dump: &empty}
	testkit.Must(t, smallCorpus().writeBackup(&written, of, madeUpURLs()))
	summary, err := backup.Verify(&written)
	testkit.Must(t, err)
	testkit.Equal(t, "the records", summary.Prefixes[0].Records, minSize)
}
