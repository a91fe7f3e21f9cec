//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/alecthomas/kong"
)

// These steps need a server that the others do not.
const (
	singlesStep = "singles"
	totalsStep  = "totals"
)

type scaleStep struct {
	name    string
	measure func(*scale, context.Context) error
}

// corpusSteps run once, on the nodes that hold a corpus. The first is needed by the others.
var corpusSteps = []scaleStep{
	{"restoring", (*scale).restoreCorpora}, {"search", (*scale).measureSearch}, {totalsStep, (*scale).measureTotals},
}

// growthSteps run at each size, on the node that grows. The first is needed by the others. The steps that add links
// come after those that only read, so that the reads see exactly the stated size.
var growthSteps = []scaleStep{
	{"growing", (*scale).grow}, {"disk", (*scale).measureDisk}, {"redirects", (*scale).measureVisits},
	{"lists", (*scale).measureLists}, {"warm-redirects", (*scale).measureWarmVisits}, {"searching", (*scale).measureSearching},
	{"loading", (*scale).measureLoading}, {"packing", (*scale).measurePacking}, {"crash", (*scale).measureCrash},
	{"memory", (*scale).measureMemory}, {singlesStep, (*scale).measureSingles},
}

func namesOf(steps []scaleStep) (names []string) {
	for _, step := range steps {
		names = append(names, step.name)
	}
	return names
}

// stepsHelp lists the values of --only.
func stepsHelp() kong.Vars {
	return kong.Vars{"steps": strings.Join(append(namesOf(corpusSteps), namesOf(growthSteps)...), ",")}
}

// runSteps runs the chosen steps. The growing node is measured even if a step on the corpus nodes has failed.
func (s *scale) runSteps(ctx context.Context) (err error) {
	fmt.Fprintf(s.report.out, "Medians of %d rounds. A round of load lasts %v, with %d clients. %s.\n", s.Rounds, s.Duration, clients, s.machine)
	if s.plan.includes(namesOf(corpusSteps)...) {
		err = s.runChosen(ctx, corpusSteps)
		err = errors.Join(err, s.cleanUp())
		s.corpora = corpusNodes{}
	}
	if s.plan.includes(namesOf(growthSteps)...) && ctx.Err() == nil {
		err = errors.Join(err, s.measureGrowth(ctx))
	}
	return err
}

func (s *scale) measureGrowth(ctx context.Context) (err error) {
	if s.plan.includes(singlesStep) {
		s.database, err = s.startPostgres(ctx)
		if err != nil {
			return err
		}
		if err := s.database.prepareInserts(ctx); err != nil {
			return err
		}
	}
	s.node, err = s.foundNode(ctx)
	if err != nil {
		return err
	}
	genuine, made := s.urls.deflated()
	fmt.Fprintf(s.report.out, "\nReal paths and queries deflate to %.0f%% of their size, and those added to them to %.0f%%.\n",
		100*genuine, 100*made)
	for i, size := range s.plan.Sizes {
		s.size = size
		s.report.targetsApply = i == len(s.plan.Sizes)-1
		s.report.begin(comma(size) + " links")
		if err := s.runChosen(ctx, growthSteps); err != nil {
			return fmt.Errorf("at %s links, %w\n%s", comma(size), err, s.node.logTail())
		}
	}
	return nil
}

// runChosen runs the first of some steps, and those of the others that were chosen.
func (s *scale) runChosen(ctx context.Context, steps []scaleStep) error {
	for i, step := range steps {
		if i > 0 && !s.plan.includes(step.name) {
			continue
		}
		began := time.Now()
		if err := step.measure(s, ctx); err != nil {
			return fmt.Errorf("%s: %w", step.name, err)
		}
		s.say(fmt.Sprintf("%s took %.1f s", step.name, time.Since(began).Seconds()))
	}
	return nil
}
