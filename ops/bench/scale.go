//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/alecthomas/kong"
)

// minSize is the smallest number of links to measure at. It gives every list a full page, and every bulk load several
// calls.
const minSize = 10_000

type scaleOptions struct {
	Binary   string        `required:"" type:"existingfile" help:"The shortring binary to measure."`
	Sizes    []int         `default:"100000,1000000,10000000" help:"The numbers of links to measure at, rising. Targets apply at the last."`
	URLs     string        `name:"urls" default:"../shared/data/urls.txt" help:"${urls_help}"`
	Rounds   int           `default:"5" help:"How many rounds each median is taken from."`
	Duration time.Duration `default:"3s" help:"How long a round lasts, in whole seconds."`
	Dir      string        `default:"/var/tmp" type:"existingdir" help:"A folder on the disk to measure."`
	Only     []string      `enum:"${steps}" placeholder:"STEP" help:"Run only these of: ${steps}."`
	Baseline string        `default:"74a414e" help:"${baseline_help}"`
	Keep     string        `type:"existingdir" help:"${keep_clicked_help}"`

	UpgradeFrom string `type:"existingfile" help:"Grow a node of this earlier binary to the last size, and measure only its upgrade."`
}

func (o *scaleOptions) common() options {
	return options{Binary: o.Binary, Rounds: o.Rounds, Duration: o.Duration, Dir: o.Dir, Baseline: o.Baseline, Keep: o.Keep}
}

// includes reports whether any of some steps is to run.
func (o *scaleOptions) includes(steps ...string) bool {
	return len(o.Only) == 0 || slices.ContainsFunc(steps, func(step string) bool { return slices.Contains(o.Only, step) })
}

// Validate checks the options. kong calls it after parsing.
func (o *scaleOptions) Validate() error {
	if len(o.Sizes) == 0 {
		return errors.New("--sizes needs a number")
	}
	for i, size := range o.Sizes {
		if size < minSize || size > maxCorpusLinks || i > 0 && size <= o.Sizes[i-1] {
			return fmt.Errorf("--sizes must rise, from at least %d to at most %d", minSize, maxCorpusLinks)
		}
	}
	return checkRounds(o.Rounds, o.Duration)
}

// scaleMain runs the command `bench scale`.
func scaleMain(args []string) {
	var opts scaleOptions
	parser := kong.Must(&opts, kong.Name("bench scale"), longHelp, stepsHelp(),
		kong.Description("Measure nodes of several sizes: one that grows by bulk create, and others that hold clicked links."))
	_, err := parser.Parse(args)
	parser.FatalIfErrorf(err)

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	// Catch SIGPIPE, so that a reader which exits early, such as head, does not end this process before its cleanup.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	err = runScale(ctx, opts, os.Stdout, os.Stderr)
	stop()
	parser.FatalIfErrorf(err)
}

// scale is one run of `bench scale`. It holds the node that is being grown, a record of the links created on it,
// and the nodes that hold a corpus.
type scale struct {
	*bench
	plan     scaleOptions
	corpora  corpusNodes
	node     *scaleNode
	database *postgres
	urls     *urlMaker
	stored   ledger
	report   scaleReport

	size int
	// rareOwner is the id of a user who owns the oldest links and no others, and rareToken is that user's token.
	rareOwner, rareToken string
	// batch numbers the rounds of single creates, so that their URLs differ.
	batch int
	// growth holds the figures of the bulk load until they can be compared with PostgreSQL's rate, which is measured
	// last.
	growth    []figure
	baselines map[string]baseline
}

// baseline is the rate of redirects at one size, with which larger sizes are compared.
type baseline struct {
	size int
	rate float64
}

func runScale(ctx context.Context, opts scaleOptions, report, progress io.Writer) error {
	urls, err := readURLs(opts.URLs)
	if err != nil {
		return err
	}
	host, err := describeMachine(opts.Dir)
	if err != nil {
		return err
	}
	if host.filesystem == "tmpfs" {
		return fmt.Errorf("%s is in memory, where nothing is durable: give --dir a folder on a disk", opts.Dir)
	}
	s := &scale{
		bench: &bench{options: opts.common(), machine: host, scenario: "scale", progress: progress},
		plan:  opts, urls: urls, report: scaleReport{out: report, targetsApply: true}, baselines: map[string]baseline{},
	}
	if opts.UpgradeFrom != "" {
		err = s.measureUpgrade(ctx, opts.UpgradeFrom, opts.Sizes[len(opts.Sizes)-1])
	} else {
		err = s.runSteps(ctx)
	}
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	s.say("cleaning up")
	return errors.Join(err, s.cleanUp())
}

func pause(ctx context.Context, length time.Duration) error {
	select {
	case <-time.After(length):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
