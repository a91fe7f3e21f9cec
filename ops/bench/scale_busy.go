//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"shortring/internal/api"
)

const (
	maxLooseFiles = 5_000
	movedSeries   = `shortring_packer_links_total{prefix="a"}`
	looseSeries   = `shortring_loose_links{prefix="a"}`

	// packWatch limits how long redirects run during packing. The packer yields to redirects, so they run only for the
	// start of a long pack.
	packWatch   = 10 * time.Second
	packTimeout = 10 * time.Minute
)

// sideLoad returns how many links are added by a measurement that runs during a bulk load.
func (s *scale) sideLoad() int { return max(s.size/40, 10*api.MaxBulkItems) }

func (s *scale) measureLoading(ctx context.Context) error {
	count := s.sideLoad()
	took, err := s.visitDuring(ctx, fmt.Sprintf("bulk loading %s links", comma(count)), func(ctx context.Context) error {
		return s.bulkLoad(ctx, s.node.token, count)
	})
	if err == nil {
		s.report.add(figure{name: "bulk creates a second meanwhile", unit: perSecond, ours: float64(count) / took.Seconds()})
	}
	return err
}

// measurePacking creates links as files, and measures redirects while those files are packed. It is the only step that
// stores links as files.
func (s *scale) measurePacking(ctx context.Context) error {
	count := min(maxLooseFiles, s.size/20)
	if err := s.createLoose(ctx, count); err != nil {
		return err
	}
	before, err := s.node.metric(ctx, movedSeries)
	if err != nil {
		return err
	}
	packCtx, cancel := context.WithTimeout(ctx, packTimeout)
	defer cancel()
	var (
		packErr error
		midway  int
		packed  = make(chan struct{})
	)
	watched, err := s.visitDuring(ctx, fmt.Sprintf("packing %s files", comma(count)), func(ctx context.Context) (err error) {
		go func() {
			packErr = s.pack(packCtx)
			close(packed)
		}()
		select {
		case <-packed:
		case <-time.After(packWatch):
		}
		midway, err = s.node.metric(ctx, movedSeries)
		return err
	})
	if err != nil {
		return err
	}
	redirectsStopped := time.Now()
	<-packed
	if packErr != nil {
		return packErr
	}
	after, movedErr := s.node.metric(ctx, movedSeries)
	left, leftErr := s.node.metric(ctx, looseSeries)
	if err := errors.Join(movedErr, leftErr); err != nil {
		return err
	}
	if after-before < count {
		return fmt.Errorf("%d of %d files were packed, and %d are left", after-before, count, left)
	}
	s.report.add(figure{name: "files packed a second meanwhile", unit: perSecond, ours: float64(midway-before) / watched.Seconds()})
	if after > midway {
		rate := float64(after-midway) / time.Since(redirectsStopped).Seconds()
		s.report.add(figure{name: "files packed a second once redirects stop", unit: perSecond, ours: rate})
	}
	return nil
}

func (s *scale) pack(ctx context.Context) error {
	pack := program{path: s.Binary, args: []string{"pack", "--data", "data", "--server", s.node.url}, dir: s.node.dir}.command(ctx)
	pack.Env = append(pack.Env, "SHORTRING_TOKEN="+s.node.token)
	if printed, err := pack.CombinedOutput(); err != nil {
		return fmt.Errorf("shortring pack: %w\n%s", err, printed)
	}
	return nil
}

func (s *scale) createLoose(ctx context.Context, count int) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(clients)
	for i := 0; i < count && ctx.Err() == nil; i++ {
		url := string(s.urls.appendURL(nil))
		group.Go(func() error {
			link, err := s.node.client.CreateLink(ctx, api.NewLink{LongURL: url}, "")
			s.stored.add([]byte(link.Key))
			return err
		})
	}
	return group.Wait()
}
