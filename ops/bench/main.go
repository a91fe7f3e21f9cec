//go:build linux

// Command bench measures a shortring binary beside nginx and PostgreSQL, and prints each figure with its target.
// README.md in this folder describes the method.
//
// Every server runs as a child process of bench, on a loopback port. All processes and files that bench creates are
// gone when it exits, even after an error or Ctrl-C.
package main

import (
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
var onRequest = []string{"import-scale", "soak"}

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
	{"mix", measureMix},
	{"soak", measureSoak},
	{"accounts", measureAccounts},
	{"overload", measureOverload},
	{"failover", measureFailover},
	{"copies", measureCopies},
	{"import", measureImport},
	{"import-scale", measureImportScale},
	{"packed", measurePackedCreates},
	{"creates", measureCreates},
	{"flood", measureFlood},
	{"replicas", measureReplicatedCreates},
}

// longHelp holds the help texts that are too long for a struct tag.
var longHelp = kong.Vars{
	"links_help": "How many links are visited in the mix, and copied, backed up and restored. " +
		"Memory is compared with a tenth of them. The scenario import takes that tenth, and import-scale both.",
	"pace_help": "How many visits a second the mix and the soak offer, with a create for each hundred. " +
		"The default is the peak that shortring is designed for.",
	"urls_help": "A file of real URLs, one a line, to build links from. None is requested.",
}

type options struct {
	Binary   string        `required:"" type:"existingfile" help:"The shortring binary to measure."`
	Baseline string        `default:"none" help:"An earlier binary to compare with, or none."`
	Only     []string      `enum:"${scenarios}" placeholder:"NAME" help:"Run only these of: ${scenarios}."`
	Rounds   int           `default:"5" help:"How many rounds each median is taken from."`
	Duration time.Duration `default:"3s" help:"How long a round lasts, in whole seconds."`
	Links    int           `default:"1000000" help:"${links_help}"`
	Pace     int           `default:"35000" help:"${pace_help}"`
	Dir      string        `default:"/var/tmp" type:"existingdir" help:"A folder on the disk to measure."`
}

// Validate checks the options. kong calls it after parsing.
func (o *options) Validate() error {
	if o.Pace < visitsPerCreate {
		return fmt.Errorf("--pace must be at least %d", visitsPerCreate)
	}
	return checkRounds(o.Rounds, o.Duration)
}

func checkRounds(rounds int, each time.Duration) error {
	if rounds < 1 {
		return errors.New("--rounds must be at least 1")
	}
	if each < time.Second || each%time.Second != 0 {
		return errors.New("--duration must be whole seconds, which is all that wrk and pgbench take")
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
		kong.Description("Measure shortring beside nginx and PostgreSQL."))

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	// Catch SIGPIPE, so that a reader which exits early, such as head, does not end this process before its cleanup.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	err := run(ctx, opts, os.Stdout, os.Stderr)
	stop()
	parsed.FatalIfErrorf(err)
}

// run runs the chosen scenarios and prints the report. If a scenario fails, it still prints the figures measured until
// then.
func run(ctx context.Context, opts options, report, progress io.Writer) error {
	host, err := describeMachine(opts.Dir)
	if err != nil {
		return err
	}
	var figures []figure
	for _, s := range scenarios {
		if (len(opts.Only) > 0 || slices.Contains(onRequest, s.name)) && !slices.Contains(opts.Only, s.name) {
			continue
		}
		b := &bench{options: opts, machine: host, scenario: s.name, progress: progress}
		measured, failure := s.measure(ctx, b)
		if failure != nil && ctx.Err() != nil {
			failure = context.Cause(ctx)
		}
		figures = append(figures, measured...)
		failure = errors.Join(failure, b.cleanUp())
		if failure != nil {
			err = fmt.Errorf("%s: %w", s.name, failure)
			break
		}
	}
	if len(figures) > 0 {
		err = errors.Join(err, printReport(report, figures, opts, host))
	}
	return err
}
