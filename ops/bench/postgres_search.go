//go:build linux

package main

import (
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"shortring/internal/link"
)

// The table has no index on the time of creation. With one, PostgreSQL could choose to follow it through all rows,
// which is slower than its parallel scan.
const createSearched = `CREATE TABLE searched (created timestamptz NOT NULL, key text NOT NULL, url text NOT NULL, title text,
	tags text, notes text, utm_source text, utm_medium text, utm_campaign text, utm_term text, utm_content text)`

var searchedColumns = strings.Fields("key url title tags notes utm_source utm_medium utm_campaign utm_term utm_content")

// startSearchPeer starts a PostgreSQL that has a row for each link of a node.
func (s *scale) startSearchPeer(ctx context.Context, n *corpusNode) (*postgres, error) {
	s.say(fmt.Sprintf("filling PostgreSQL with %s rows", comma(n.size)))
	p, err := s.startPostgres(ctx)
	if err != nil {
		return nil, err
	}
	path := filepath.Join(p.dir, "links.csv")
	if err := errors.Join(n.writeCSV(path, s.urls), p.chownToUser(path)); err != nil {
		return nil, err
	}
	for _, statement := range []string{createSearched, `\copy searched FROM 'links.csv' CSV`, "VACUUM ANALYZE searched", "CHECKPOINT"} {
		if _, err := p.query(ctx, statement); err != nil {
			return nil, err
		}
	}
	return p, errors.Join(os.Remove(path), flush(s.Dir))
}

func (n *corpusNode) writeCSV(path string, urls *urlMaker) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	rows := csv.NewWriter(file)
	err = n.corpus.eachRecord(urls, n.facts.Owners, func(r link.Record) error {
		utm := r.Options.UTM
		return rows.Write([]string{
			r.Created.Format(time.RFC3339Nano), r.Key, r.URL, r.Title, strings.Join(r.Tags, " "), r.Notes,
			utm.Source, utm.Medium, utm.Campaign, utm.Term, utm.Content,
		})
	})
	rows.Flush()
	return errors.Join(err, rows.Error(), file.Close())
}

// search returns the keys of the newest rows that have a word. The time is psql's own, so it leaves out connecting.
func (p *postgres) search(ctx context.Context, word string) (keys []string, took time.Duration, err error) {
	hasWord := " ILIKE '%" + word + "%'"
	statement := fmt.Sprintf("SELECT key FROM searched WHERE %s ORDER BY created DESC LIMIT %d",
		strings.Join(searchedColumns, hasWord+" OR ")+hasWord, pageLinks)
	printed, err := p.bench.output(ctx, p.tool("psql", "--no-psqlrc", "--quiet", "--tuples-only",
		"--command", `\timing on`, "--command", statement, p.connection))
	if err != nil {
		return nil, 0, err
	}
	rows, timing, _ := strings.Cut(printed, "Time: ")
	millis, _, _ := strings.Cut(timing, " ms")
	took, err = time.ParseDuration(millis + "ms")
	if err != nil {
		return nil, 0, fmt.Errorf("psql printed no time: %w\n%s", err, printed)
	}
	return strings.Fields(rows), took, nil
}
