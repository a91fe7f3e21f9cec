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

	// saveAfter is how long a batch may wait in memory alone. A healthy shard answers sooner, so nothing is written then.
	// With collectInterval and maxSendInterval it must stay below the 5 s of clicks that a crash may lose.
	saveAfter = time.Second
)

// courier is the goroutine that owns a lane's backlog. It packs the lane's sheets, sends
// one batch at a time so that they arrive in order, and saves those that are kept waiting.
type courier struct {
	all     *lanes
	lane    *lane
	backlog *backlog
	// counted is how many of the lane's bytes stand for the backlog.
	counted int
	// answer is nil unless a batch is on its way. It yields whether that batch is done with.
	answer chan bool
	// saveDue is nil unless some batch is not saved.
	saveDue <-chan time.Time
}

// run ends once the lane's sheets have ended, and all is sent or the time for sending is over.
func (c *courier) run() {
	sheets, pacer := c.lane.sheets, newPacer()
	for {
		c.updateBytes()
		if c.answer == nil && !c.backlog.empty() && c.all.running.Err() == nil {
			c.sendFirst()
		}
		if sheets == nil && c.answer == nil {
			c.saveAtStop()
			return
		}
		select {
		case taken, open := <-sheets:
			if open {
				c.take(taken)
				pacer = newPacer()
			} else {
				sheets = nil
			}
		case done := <-c.answer:
			c.noteAnswer(done)
			pacer.Step()
		case <-c.saveDue:
			c.save()
		}
	}
}

func (c *courier) updateBytes() {
	c.all.grow(c.lane, c.backlog.bytes-c.counted)
	c.counted = c.backlog.bytes
}

func (c *courier) take(taken *sheet) {
	if c.saveDue == nil {
		c.saveDue = time.After(saveAfter)
	}
	c.backlog.addSheet(taken)
	c.counted += taken.bytes
}

func (c *courier) sendFirst() {
	answer, batch := make(chan bool, 1), c.backlog.first()
	c.answer = answer
	go func() { answer <- c.deliver(batch) }()
}

// deliver sends a batch until a shard has counted it or refused it for good. It reports false if the router stops first.
func (c *courier) deliver(batch clicks.Batch) bool {
	for {
		ctx, cancel := context.WithTimeout(c.all.running, sendTimeout)
		err := c.all.config.Shards.Tally(ctx, batch)
		cancel()
		if err == nil {
			return true
		}
		if errors.Is(err, wire.ErrFull) || errors.Is(err, wire.ErrUnreadable) {
			c.all.metrics.droppedCounts.Add(float64(batch.Events))
			return true
		}
		select {
		case <-time.After(retryPause):
		case <-c.all.running.Done():
			return false
		}
	}
}

func (c *courier) noteAnswer(done bool) {
	c.answer = nil
	if done {
		c.backlog.dropFirst()
	}
	if c.backlog.empty() {
		c.saveDue = nil
		c.all.spool.reportSave(c.backlog.prefix, nil)
	}
}

// save comes before a merge too, so that no click waits in memory while that runs.
func (c *courier) save() {
	err := c.backlog.save()
	if c.backlog.needsMerge() && c.all.merging.TryLock() {
		mergeErr := c.backlog.merge()
		c.all.merging.Unlock()
		if mergeErr != nil {
			c.all.config.Logger.Error("waiting clicks could not be merged, and are kept as they are", "cause", mergeErr)
		}
		err = c.backlog.save()
	}
	c.all.spool.reportSave(c.backlog.prefix, err)
	c.saveDue = nil
	if err != nil {
		c.saveDue = time.After(saveAfter)
	}
}

func (c *courier) saveAtStop() {
	logger := c.all.config.Logger.With("prefix", string(c.backlog.prefix), "clicks", c.backlog.clicks())
	if err := c.backlog.save(); err != nil {
		logger.Error("some clicks could be neither sent nor saved", "cause", err)
	} else if !c.backlog.empty() {
		logger.Info("some clicks could not be sent, and will be at the next start")
	}
}
