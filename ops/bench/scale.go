//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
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

	UpgradeFrom string `type:"existingfile" help:"Grow a node of this earlier binary to the last size, and measure only its upgrade."`
}

func (o *scaleOptions) common() options {
	return options{Binary: o.Binary, Rounds: o.Rounds, Duration: o.Duration, Dir: o.Dir}
}

// Validate checks the options. kong calls it after parsing.
func (o *scaleOptions) Validate() error {
	if len(o.Sizes) == 0 {
		return errors.New("--sizes needs a number")
	}
	for i, size := range o.Sizes {
		if size < minSize || i > 0 && size <= o.Sizes[i-1] {
			return fmt.Errorf("--sizes must rise, from at least %d", minSize)
		}
	}
	return checkRounds(o.Rounds, o.Duration)
}

// scaleMain runs the command `bench scale`.
func scaleMain(args []string) {
	var opts scaleOptions
	parser := kong.Must(&opts, kong.Name("bench scale"), longHelp,
		kong.Description("Grow one node by bulk create, and measure it at each size."))
	_, err := parser.Parse(args)
	parser.FatalIfErrorf(err)

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	// Catch SIGPIPE, so that a reader which exits early, such as head, does not end this process before its cleanup.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	err = runScale(ctx, opts, os.Stdout, os.Stderr)
	stop()
	parser.FatalIfErrorf(err)
}

// scale is one run of `bench scale`. It holds the node that is being grown, and a record of the links created on it.
type scale struct {
	*bench
	node     *scaleNode
	database *postgres
	urls     *urlMaker
	stored   ledger
	report   scaleReport

	size int
	// rareOwner is the id of a user who owns the oldest links and no others.
	rareOwner string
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
	if err := checkScaleRoom(opts.Dir, opts.Sizes[len(opts.Sizes)-1]); err != nil {
		return err
	}
	s := &scale{
		bench: &bench{options: opts.common(), machine: host, scenario: "scale", progress: progress},
		urls:  urls, report: scaleReport{out: report}, baselines: map[string]baseline{},
	}
	if opts.UpgradeFrom != "" {
		err = s.measureUpgrade(ctx, opts.UpgradeFrom, opts.Sizes[len(opts.Sizes)-1])
	} else {
		err = s.measureSizes(ctx, opts.Sizes)
	}
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	s.say("cleaning up")
	return errors.Join(err, s.cleanUp())
}

func (s *scale) measureSizes(ctx context.Context, sizes []int) (err error) {
	s.database, err = s.startPostgres(ctx)
	if err != nil {
		return err
	}
	if err := s.database.prepareInserts(ctx); err != nil {
		return err
	}
	s.node, err = s.foundNode(ctx)
	if err != nil {
		return err
	}
	genuine, made := s.urls.deflated()
	fmt.Fprintf(s.report.out, "Medians of %d × %v, with %d clients. %s.\n\n", s.Rounds, s.Duration, clients, s.machine)
	fmt.Fprintf(s.report.out, "Real paths and queries deflate to %.0f%% of their size, and those added to them to %.0f%%.\n",
		100*genuine, 100*made)

	// The steps that add links come after those that only read, so that the reads see exactly the stated size.
	steps := []struct {
		name    string
		measure func(context.Context) error
	}{
		{"growing", s.grow}, {"disk", s.measureDisk}, {"redirects", s.measureVisits}, {"lists", s.measureLists},
		{"warm redirects", s.measureWarmVisits},
		{"searching", s.measureSearching}, {"loading", s.measureLoading}, {"packing", s.measurePacking},
		{"kill -9", s.measureCrash}, {"memory", s.measureMemory}, {"single creates", s.measureSingles},
	}
	for i, size := range sizes {
		s.size = size
		s.report.targetsApply = i == len(sizes)-1
		s.report.begin(size)
		for _, step := range steps {
			began := time.Now()
			if err := step.measure(ctx); err != nil {
				return fmt.Errorf("at %s links, %s: %w\n%s", comma(size), step.name, err, s.node.logTail())
			}
			s.say(fmt.Sprintf("%s took %.1f s", step.name, time.Since(began).Seconds()))
		}
	}
	return nil
}

func pause(ctx context.Context, length time.Duration) error {
	select {
	case <-time.After(length):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
