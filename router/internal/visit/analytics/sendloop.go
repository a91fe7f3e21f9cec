package analytics

import (
	"context"
	"errors"
	"time"

	"shortring/internal/clicks"
	"shortring/internal/wire"
)

const (
	sendTimeout = 10 * time.Second
	retryPause  = 250 * time.Millisecond

	// saveAfter is how long a batch may wait in memory before it is saved in the spool. A healthy shard answers sooner,
	// so normally nothing is written. The sum of saveAfter, collectInterval and maxSendInterval must stay below the 5 s
	// of clicks that a crash may lose.
	saveAfter = time.Second
)

// sendLoop is the state of a prefixSender's goroutine, which owns the prefix's backlog. The goroutine turns aggregators
// into batches, sends one batch at a time so that they arrive in order, and saves the batches that have to wait.
type sendLoop struct {
	senders *prefixSenders
	sender  *prefixSender
	backlog *backlog
	// reportedBytes is the backlog's size as it is currently included in the prefixSender's byte count.
	reportedBytes int
	// answer is nil unless a batch is being sent. It delivers the result of deliver.
	answer chan bool
	// saveDue fires when it is time to save the backlog. It is nil if every batch is saved.
	saveDue <-chan time.Time
}

// run sends and saves batches. It returns when the channel of aggregators is closed, and either every batch has been
// sent or the time for sending has run out.
func (s *sendLoop) run() {
	aggregators := s.sender.aggregators
	for {
		s.updateBytes()
		if s.answer == nil && !s.backlog.empty() && s.senders.running.Err() == nil {
			s.sendFirst()
		}
		if aggregators == nil && s.answer == nil {
			s.saveAtStop()
			return
		}
		select {
		case taken, open := <-aggregators:
			if open {
				s.take(taken)
			} else {
				aggregators = nil
			}
		case done := <-s.answer:
			s.handleAnswer(done)
			s.backlog.pacer.Step()
		case <-s.saveDue:
			s.save()
		}
	}
}

// updateBytes brings the prefixSender's byte count up to date with the size of the backlog.
func (s *sendLoop) updateBytes() {
	s.senders.addBytes(s.sender, s.backlog.bytes-s.reportedBytes)
	s.reportedBytes = s.backlog.bytes
}

// take turns an aggregator into batches at the end of the backlog, and schedules a save.
func (s *sendLoop) take(taken *aggregator) {
	if s.saveDue == nil {
		s.saveDue = time.After(saveAfter)
	}
	s.backlog.addAggregator(taken)
	s.reportedBytes += taken.bytes
}

// sendFirst starts sending the oldest batch in the background.
func (s *sendLoop) sendFirst() {
	answer := make(chan bool, 1)
	batch := s.backlog.first()
	s.answer = answer
	go func() { answer <- s.deliver(batch) }()
}

// deliver retries a batch until a shard has counted it or refused it permanently, and then returns true. It returns
// false if the router stops first.
func (s *sendLoop) deliver(batch clicks.Batch) bool {
	for {
		ctx, cancel := context.WithTimeout(s.senders.running, sendTimeout)
		err := s.senders.config.Shards.Tally(ctx, batch)
		cancel()
		if err == nil {
			return true
		}
		if errors.Is(err, wire.ErrFull) || errors.Is(err, wire.ErrUnreadable) {
			s.senders.metrics.droppedCounts.Add(float64(batch.Events))
			return true
		}
		select {
		case <-time.After(retryPause):
		case <-s.senders.running.Done():
			return false
		}
	}
}

// handleAnswer ends the current send. If done is true, it removes the batch from the backlog.
func (s *sendLoop) handleAnswer(done bool) {
	s.answer = nil
	if done {
		s.backlog.dropFirst()
	}
	if s.backlog.empty() {
		s.saveDue = nil
		s.senders.spool.reportSave(s.backlog.prefix, nil)
	}
}

// save writes the backlog to the spool, and merges its last segment if that is due. It saves both before and after a
// merge, so that no click is only in memory while the merge runs. After a failure it schedules another save.
func (s *sendLoop) save() {
	err := s.backlog.save()
	if s.backlog.needsMerge() && s.senders.merging.TryLock() {
		mergeErr := s.backlog.merge()
		s.senders.merging.Unlock()
		if mergeErr != nil {
			s.senders.config.Logger.Error("waiting clicks could not be merged, and are kept as they are", "cause", mergeErr)
		}
		err = s.backlog.save()
	}
	s.senders.spool.reportSave(s.backlog.prefix, err)
	s.saveDue = nil
	if err != nil {
		s.saveDue = time.After(saveAfter)
	}
}

// saveAtStop saves the unsent batches when the router stops, and logs how many clicks they hold.
func (s *sendLoop) saveAtStop() {
	logger := s.senders.config.Logger.With("prefix", string(s.backlog.prefix), "clicks", s.backlog.clicks())
	if err := s.backlog.save(); err != nil {
		logger.Error("some clicks could be neither sent nor saved", "cause", err)
	} else if !s.backlog.empty() {
		logger.Info("some clicks could not be sent, and will be at the next start")
	}
}
