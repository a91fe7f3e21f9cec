//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"shortring/internal/api"
)

const (
	// During a migration one client visits a random link after each visitGap, and creates a link after each
	// visitsPerRound visits.
	visitGap       = time.Millisecond
	visitsPerRound = 100

	// killAtPercent is how far the first step of the migration gets before the node is killed.
	killAtPercent = 30
)

// migrationWatch gathers what clients saw while a node migrated its folder.
type migrationWatch struct {
	visitMillis                 []float64
	failedVisits, failedCreates int
	created                     []knownLink
	// progressSeen holds each different report of progress that status gave.
	progressSeen []api.Migration
}

// measureUpgrade grows a node of an earlier release, starts the measured binary on its folder, and visits and creates
// links until the folder is migrated. It kills the node once on the way.
func (s *scale) measureUpgrade(ctx context.Context, from string, size int) (err error) {
	measured := s.Binary
	s.Binary = from
	s.size = size
	if s.node, err = s.foundNode(ctx); err != nil {
		return err
	}
	fmt.Fprintf(s.report.out, "One upgrade. %s.\n", s.machine)
	s.report.begin(comma(size) + " links")
	if err := s.grow(ctx); err != nil {
		return err
	}
	s.Binary = measured
	if err := s.restart(ctx); err != nil {
		return err
	}
	began := s.node.started
	firstRedirect := time.Since(began)
	var watch migrationWatch
	if err := watch.run(ctx, s, func(progress api.Migration) bool { return progress.Percent >= killAtPercent }); err != nil {
		return err
	}
	if err := errors.Join(s.node.notePeak(), s.node.kill(), s.restart(ctx)); err != nil {
		return err
	}
	afterKill := time.Since(s.node.started)
	if err := watch.run(ctx, s, func(api.Migration) bool { return false }); err != nil {
		return err
	}
	took := time.Since(began)
	if err := errors.Join(s.node.notePeak(), s.node.checkCount(ctx, size+len(watch.created))); err != nil {
		return err
	}
	for _, known := range slices.Concat(s.stored.knownLinks, watch.created) {
		if err := known.check(ctx, s.node.url); err != nil {
			return fmt.Errorf("an acknowledged link is lost: %w", err)
		}
	}
	slices.Sort(watch.visitMillis)
	s.report.add(
		figure{name: "first start, to the first right redirect", unit: milliseconds, ours: firstRedirect.Seconds() * 1e3},
		figure{name: "start after kill -9, to the first right redirect", unit: milliseconds, ours: afterKill.Seconds() * 1e3},
		figure{name: "the migration, with that kill", unit: inSeconds, ours: took.Seconds()},
		figure{name: "different reports of its progress", unit: plainCount, ours: float64(len(watch.progressSeen))},
		figure{name: "redirects meanwhile", unit: plainCount, ours: float64(len(watch.visitMillis))},
		figure{name: "those redirects" + closedLoopP99, unit: milliseconds, ours: watch.visitMillis[len(watch.visitMillis)*99/100]},
		figure{name: "failed redirects", unit: plainCount, ours: float64(watch.failedVisits), target: atMost(0)},
		figure{name: "creates meanwhile", unit: plainCount, ours: float64(len(watch.created))},
		figure{name: "failed creates", unit: plainCount, ours: float64(watch.failedCreates), target: atMost(0)},
		figure{name: "peak memory", unit: mebibytes, ours: s.node.peakMiB},
	)
	return nil
}

// run visits and creates links until the migration has ended, or until stop returns true for its progress.
func (w *migrationWatch) run(ctx context.Context, s *scale, stop func(api.Migration) bool) error {
	for {
		for range visitsPerRound {
			began := time.Now()
			if s.stored.knownLinks[rand.IntN(len(s.stored.knownLinks))].check(ctx, s.node.url) != nil {
				w.failedVisits++
			}
			w.visitMillis = append(w.visitMillis, time.Since(began).Seconds()*1e3)
			if err := pause(ctx, visitGap); err != nil {
				return err
			}
		}
		url := fmt.Sprint(urlStem(0), len(w.visitMillis))
		if made, err := s.node.client.CreateLink(ctx, api.NewLink{URL: url}, ""); err == nil {
			w.created = append(w.created, knownLink{key: made.Key, url: url})
		} else {
			w.failedCreates++
		}
		status, err := s.node.client.Status(ctx)
		if err != nil {
			return err
		}
		progress := status.Prefixes[0].Nodes[0].Migration
		if progress == nil {
			return nil
		}
		if !slices.Contains(w.progressSeen, *progress) {
			w.progressSeen = append(w.progressSeen, *progress)
		}
		if stop(*progress) {
			return nil
		}
	}
}
