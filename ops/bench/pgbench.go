//go:build linux

package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"regexp"
	"strconv"
)

//go:embed scripts/insert.sql
var insertScript string

// insertsPerClient is the range of serial numbers that each client has in one round. It is more than a client can use,
// so that no number repeats in a later round.
const insertsPerClient = 10_000_000

var (
	pgbenchProcessed = regexp.MustCompile(`(?m)^number of transactions actually processed: ([1-9]\d*)$`)
	pgbenchFailed    = regexp.MustCompile(`(?m)^number of failed transactions: ([1-9]\d*)`)
	pgbenchRate      = regexp.MustCompile(`(?m)^tps = ([\d.]+) \(without initial connection time\)$`)
)

// maxRepeats limits how often a round is repeated because the disk stalled for all of it.
const maxRepeats = 3

var errNoTransactions = errors.New("no transactions are reported")

// repeatIfStalled wraps a round so that it is repeated if pgbench reports no transactions. It reports each repeat
// through say.
func repeatIfStalled(round func() (sample, error), say func(string)) func() (sample, error) {
	return func() (sample, error) {
		s, err := round()
		for repeat := 1; repeat <= maxRepeats && errors.Is(err, errNoTransactions); repeat++ {
			say(fmt.Sprintf("pgbench reported no transactions, as when the disk stalls; repeating the round (%d of %d)",
				repeat, maxRepeats))
			s, err = round()
		}
		return s, err
	}
}

func (p *postgres) prepareInserts(ctx context.Context) error {
	if _, err := p.query(ctx, "CREATE TABLE links (key text PRIMARY KEY, url text NOT NULL)"); err != nil {
		return err
	}
	return p.writeFile("insert.sql", insertScript)
}

// insert runs one round of single-row inserts. Each round needs its own batch number.
func (p *postgres) insert(ctx context.Context, batch, threads int) (sample, error) {
	printed, err := p.bench.output(ctx, p.tool("pgbench",
		"--no-vacuum", "--protocol=prepared", "--file=insert.sql", "--time="+p.bench.wholeSeconds(),
		fmt.Sprint("--client=", clients), fmt.Sprint("--jobs=", threads), fmt.Sprint("--define=clients=", clients),
		fmt.Sprint("--define=made=", batch*insertsPerClient), "--define=stem="+urlStem(batch), p.connection))
	if err != nil {
		return sample{}, err
	}
	s, err := parsePgbench(printed)
	if err != nil {
		return sample{}, fmt.Errorf("pgbench: %w\n%s", err, printed)
	}
	rows, err := p.query(ctx, fmt.Sprintf("SELECT count(*) FROM links WHERE starts_with(url, '%s')", urlStem(batch)))
	if err == nil && rows != strconv.Itoa(s.requests) {
		err = fmt.Errorf("pgbench counted %d inserts, but the table has %s", s.requests, rows)
	}
	return s, err
}

func parsePgbench(printed string) (sample, error) {
	if failed := pgbenchFailed.FindStringSubmatch(printed); failed != nil {
		return sample{}, fmt.Errorf("%s transactions failed", failed[1])
	}
	processed := pgbenchProcessed.FindStringSubmatch(printed)
	tps := pgbenchRate.FindStringSubmatch(printed)
	if processed == nil || tps == nil {
		return sample{}, errNoTransactions
	}
	requests, countErr := strconv.Atoi(processed[1])
	rate, rateErr := strconv.ParseFloat(tps[1], 64)
	return sample{requests: requests, rate: rate}, errors.Join(countErr, rateErr)
}
