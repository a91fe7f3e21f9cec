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

const createTable = `CREATE TABLE links (key text PRIMARY KEY, url text NOT NULL, created timestamptz NOT NULL DEFAULT now(),
	owner text NOT NULL DEFAULT 'admin', host text NOT NULL DEFAULT 'www.example.com')`

// linkIndexes are the indexes that shortring keeps for every link. Like shortring's, the one by URL holds a hash.
var linkIndexes = []string{"created", "owner, created", "host, created", "hashtext(url), created"}

// fillRows adds the rows with a range of serial numbers. Their keys are spread among those of scripts/insert.sql, but end
// in a character that base64 lacks. Multiplying by an odd number permutes the 35 bits.
const fillRows = `INSERT INTO links SELECT left(encode(int8send((n * 21235486157 %% (1::bigint << 35)) << 28), 'base64'), 6) || '-',
	'%s' || n FROM generate_series(%d::bigint, %d) n`

// rowsPerFill is few enough rows for one statement to end well within toolGrace.
const rowsPerFill = 250_000

func (p *postgres) prepareInserts(ctx context.Context) error {
	if _, err := p.query(ctx, createTable); err != nil {
		return err
	}
	return p.writeFile("insert.sql", insertScript)
}

// fill adds rows until the table has the given number, and then adds indexes on the given columns. It leaves no vacuum
// or checkpoint due.
func (p *postgres) fill(ctx context.Context, rows int, indexes ...string) error {
	have, err := p.rows(ctx)
	if err != nil {
		return err
	}
	var statements []string
	for ; have < rows; have += rowsPerFill {
		count := min(rowsPerFill, rows-have)
		statements = append(statements, fmt.Sprintf(fillRows, urlStem(0), p.filled+1, p.filled+count))
		p.filled += count
	}
	for _, columns := range indexes {
		statements = append(statements, "CREATE INDEX ON links ("+columns+")")
	}
	for _, statement := range append(statements, "VACUUM ANALYZE links", "CHECKPOINT") {
		if _, err := p.query(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

func (p *postgres) rows(ctx context.Context) (int, error) {
	printed, err := p.query(ctx, "SELECT count(*) FROM links")
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(printed)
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
