//go:build linux

// Command bench measures a shortring binary beside nginx, PostgreSQL and an earlier release, and prints each figure
// with its target. README.md in this folder describes the method.
//
// Every server runs as a child process of bench, on a loopback port. All processes and files that bench creates are
// gone when it exits, even after an error or Ctrl-C, except for the folders that --keep asks for.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/alecthomas/kong"
)

// clients is the number of connections used for both shortring and its comparison, unless a load sets another number.
const clients = 64

// onRequest lists the scenarios that take many minutes. They run only if --only names them.
var onRequest = []string{"random", "import-scale", "soak"}

type scenario struct {
	name    string
	measure func(context.Context, *bench) ([]figure, error)
}

// scenarios lists the scenarios in the order in which they run. Those that create many files come last, because the
// disk stays busy for a while after their cleanup.
var scenarios = []scenario{
	{"startup", measureStartup},
	{"redirects", measureRedirects},
	{"clicks", measureClicks},
	{"stalls", measureStalls},
	{"router", measureRouter},
	{"connections", measureConnections},
	{"random", measureRandomReads},
	{"accounts", measureAccounts},
	{"overload", measureOverload},
	{"failover", measureFailover},
	{"copies", measureCopies},
	{"import", measureImport},
	{"import-scale", measureImportScale},
	{"packed", measurePackedCreates},
	{"mix", measureMix},
	{"soak", measureSoak},
	{"creates", measureCreates},
	{"flood", measureFlood},
	{"replicas", measureReplicatedCreates},
}

// longHelp holds the help texts that are too long for a struct tag.
var longHelp = kong.Vars{
	"baseline_help": "The release to compare with: a commit of this repository, a binary, or none.",
	"long_help":     "How long a round lasts where it must hold several sends of clicks or a compaction, in whole seconds.",
	"links_help": "How many links the scenarios packed, mix and soak begin with, and how many are copied, backed up and restored. " +
		"Memory is compared with a tenth of them. The scenario import takes that tenth, import-scale both, and random ten times as many.",
	"pace_help":         "How many visits a second the scenarios stalls and mix offer. The default is the peak that shortring is designed for.",
	"fill_help":         "The commit or the binary that fills the measured binary's data folders. By default it fills them itself.",
	"keep_help":         "Keep filled data folders in this folder, and use those that an earlier run of the same binary left there.",
	"keep_clicked_help": "Keep the folders of clicked links in this folder, and use those that any binary left there today.",
	"urls_help":         "A file of real URLs, one a line, to build links from. None is requested.",
}

type options struct {
	Binary       string        `required:"" type:"existingfile" help:"The shortring binary to measure."`
	Baseline     string        `default:"74a414e" help:"${baseline_help}"`
	Only         []string      `enum:"${scenarios}" placeholder:"NAME" help:"Run only these of: ${scenarios}."`
	Rounds       int           `default:"5" help:"How many rounds each median is taken from."`
	Duration     time.Duration `default:"3s" help:"How long a round lasts, in whole seconds."`
	LongDuration time.Duration `default:"10s" help:"${long_help}"`
	Soak         time.Duration `default:"20m" help:"How long the soak lasts for each binary."`
	Links        int           `default:"1000000" help:"${links_help}"`
	Pace         int           `default:"35000" help:"${pace_help}"`
	Dir          string        `default:"/var/tmp" type:"existingdir" help:"A folder on the disk to measure."`
	Keep         string        `type:"existingdir" help:"${keep_help}"`
	FillWith     string        `help:"${fill_help}"`
}

// Validate checks the options. kong calls it after parsing.
func (o *options) Validate() error {
	if o.Pace < visitsPerCreate {
		return fmt.Errorf("--pace must be at least %d", visitsPerCreate)
	}
	if o.Soak < soakRounds*time.Second {
		return fmt.Errorf("--soak must be at least %ds", soakRounds)
	}
	return errors.Join(checkRounds(o.Rounds, o.Duration), checkWholeSeconds("--long-duration", o.LongDuration))
}

func checkRounds(rounds int, each time.Duration) error {
	if rounds < 1 {
		return errors.New("--rounds must be at least 1")
	}
	return checkWholeSeconds("--duration", each)
}

func checkWholeSeconds(flag string, each time.Duration) error {
	if each < time.Second || each%time.Second != 0 {
		return fmt.Errorf("%s must be whole seconds, which is all that wrk and pgbench take", flag)
	}
	return nil
}

func main() {
	if len(os.Args) > 1 && os.Args[1] == "scale" {
		scaleMain(os.Args[2:])
		return
	}
	var names []string
	for _, s := range scenarios {
		names = append(names, s.name)
	}
	var opts options
	parsed := kong.Parse(&opts, kong.Name("bench"), longHelp, kong.Vars{"scenarios": strings.Join(names, ",")},
		kong.Description("Measure shortring beside nginx, PostgreSQL and an earlier release."))

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	// Catch SIGPIPE, so that a reader which exits early, such as head, does not end this process before its cleanup.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	err := run(ctx, opts, os.Stdout, os.Stderr)
	stop()
	parsed.FatalIfErrorf(err)
}

// run runs the chosen scenarios, and prints the table of each as soon as it ends. If a scenario fails, it prints the
// figures that were measured until then, and goes on with the next.
func run(ctx context.Context, opts options, report, progress io.Writer) (err error) {
	host, err := describeMachine(opts.Dir)
	if err != nil {
		return err
	}
	scratch, err := os.MkdirTemp(opts.Dir, "shortring-bench-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(scratch)) }()
	// Without --keep, the scenarios of this run still share their filled folders.
	opts.Keep = cmp.Or(opts.Keep, scratch)
	for _, s := range scenarios {
		if (len(opts.Only) > 0 || slices.Contains(onRequest, s.name)) && !slices.Contains(opts.Only, s.name) {
			continue
		}
		b := &bench{options: opts, machine: host, scenario: s.name, scratch: scratch, progress: progress}
		figures, failure := s.measure(ctx, b)
		if failure != nil && ctx.Err() != nil {
			failure = context.Cause(ctx)
		}
		if failure != nil {
			b.say("failed: " + failure.Error())
		}
		if len(figures) > 0 {
			failure = errors.Join(failure, b.printReport(report, figures))
		}
		b.say("cleaning up")
		if failure := errors.Join(failure, b.cleanUp()); failure != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", s.name, failure))
		}
		if ctx.Err() != nil {
			return errors.Join(err, ctx.Err())
		}
	}
	return err
}
