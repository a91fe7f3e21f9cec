//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"shortring/internal/api"
)

// grow adds links until the node has s.size of them, and waits for the resulting compactions to end.
func (s *scale) grow(ctx context.Context) error {
	if s.rareOwner == "" {
		if err := s.addRareOwner(ctx); err != nil {
			return err
		}
	} else if err := s.restart(ctx); err != nil { // The restart restores the default settings.
		return err
	}
	have, err := s.node.links(ctx)
	if err != nil {
		return err
	}
	count := s.size - have
	if count <= 0 {
		return fmt.Errorf("the measurements have already made %s links: put --sizes further apart", comma(have))
	}
	s.say(fmt.Sprintf("adding %s links", comma(count)))
	self := &server{pid: os.Getpid()}
	nodeBefore, nodeErr := s.node.cpuTime()
	selfBefore, selfErr := self.cpuTime()
	if err := errors.Join(nodeErr, selfErr, flush(s.Dir)); err != nil {
		return err
	}

	// The last tenth is timed separately, because it shows the rate at this size rather than on the way to it.
	began := time.Now()
	tenth := (count + 9) / 10
	var lastRate float64
	for left := count; left > 0; left -= tenth {
		part := min(left, tenth)
		partBegan := time.Now()
		if err := s.bulkLoad(ctx, s.node.token, part); err != nil {
			return err
		}
		lastRate = float64(part) / time.Since(partBegan).Seconds()
		s.say(fmt.Sprintf("%s links, %s a second", comma(s.size-left+part), perSecond.format(lastRate)))
	}
	loading := time.Since(began)
	selfAfter, selfErr := self.cpuTime()
	settling, err := s.node.awaitQuiet(ctx, idleShare)
	nodeAfter, nodeErr := s.node.cpuTime()
	if err := errors.Join(err, nodeErr, selfErr); err != nil {
		return err
	}
	have, err = s.node.links(ctx)
	if err != nil {
		return err
	}
	if have != s.size {
		return fmt.Errorf("the node counts %s links", comma(have))
	}

	rate := float64(count) / loading.Seconds()
	nodeMicros := sample{requests: count, cpu: nodeAfter - nodeBefore}.cpuMicros()
	selfMicros := sample{requests: count, cpu: selfAfter - selfBefore}.cpuMicros()
	s.growth = []figure{
		{name: "bulk creates a second, whole load", ours: rate, target: ratioAtLeast(3)},
		{name: "bulk creates a second, whole load and settling", ours: float64(count) / (loading + settling).Seconds()},
		{name: "bulk creates a second, last tenth", ours: lastRate},
	}
	s.report.add(
		figure{name: "links stored", unit: plainCount, ours: float64(have)},
		figure{name: "mean length of the URLs built", unit: byteCount, ours: float64(s.urls.bytes) / float64(s.urls.made)},
		figure{name: fmt.Sprintf("bulk load of %s links", comma(count)), unit: inSeconds, ours: loading.Seconds()},
		figure{name: "settling after it", unit: inSeconds, ours: settling.Seconds()},
		figure{name: "bulk creates, CPU a link, with settling", unit: microseconds, ours: nodeMicros},
		figure{name: "bulk creates, the load tool's CPU a link", unit: microseconds, ours: selfMicros},
	)
	return nil
}

// addRareOwner adds a user who owns only the oldest links. Listing that user's links would be slow without an index.
func (s *scale) addRareOwner(ctx context.Context) error {
	user, err := s.node.client.AddUser(ctx, api.UserFields{Name: "early", Role: "author"})
	if err != nil {
		return err
	}
	token, err := s.node.client.CreateToken(ctx, api.NewToken{User: user.ID, Name: "bench"})
	if err != nil {
		return err
	}
	s.rareOwner = user.ID
	s.rareToken = token.Secret
	return s.bulkLoad(ctx, token.Secret, api.MaxBulkItems)
}
