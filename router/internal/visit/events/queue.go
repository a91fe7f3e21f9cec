package events

import (
	"bytes"
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"
)

// complaintInterval keeps a long outage to a line a minute in the log.
const complaintInterval = time.Minute

// sink is an engine that takes events.
type sink interface {
	// send tries once, and returns the lines that may not have arrived, with the cause. It ends soon
	// after ctx does. The lines end in a line break, and must not be changed.
	send(ctx context.Context, lines [][]byte) (left [][]byte, err error)
	close()
}

// chunk is the lines of one Add. The queues share it.
type chunk struct {
	lines  []byte
	events int
}

// queue holds one sink's events, and has one batch on its way at a time.
type queue struct {
	sink    sink
	limits  limits
	metrics metrics
	logger  *slog.Logger

	mu     sync.Mutex
	chunks []chunk
	// bytes counts the batch that is on its way too.
	bytes int

	// filled has a token once a whole batch waits.
	filled   chan struct{}
	stopping chan struct{}
	giveUp   context.CancelFunc
	sender   sync.WaitGroup

	// These are the sender's own.
	complained time.Time
	abandoned  int
}

func startQueue(to sink, limits limits, metrics metrics, logger *slog.Logger) *queue {
	ctx, giveUp := context.WithCancel(context.Background())
	q := &queue{sink: to, limits: limits, metrics: metrics, logger: logger, filled: make(chan struct{}, 1), stopping: make(chan struct{}), giveUp: giveUp}
	q.sender.Go(func() { q.run(ctx) })
	return q
}

func (q *queue) add(c chunk) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.bytes+len(c.lines) > q.limits.queueBytes {
		q.metrics.dropped.Add(float64(c.events))
		return
	}
	q.chunks = append(q.chunks, c)
	q.grow(len(c.lines))
}

// grow needs the lock.
func (q *queue) grow(bytes int) {
	q.bytes += bytes
	q.metrics.waiting.Set(float64(q.bytes))
	select {
	case <-q.filled:
	default:
	}
	if q.bytes >= q.limits.batchBytes {
		q.filled <- struct{}{}
	}
}

// take returns the next batch, which passes its size by less than a chunk.
func (q *queue) take() (chunks []chunk, size int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	count := 0
	for ; count < len(q.chunks) && size < q.limits.batchBytes; count++ {
		size += len(q.chunks[count].lines)
	}
	chunks = slices.Clone(q.chunks[:count])
	clear(q.chunks[:count])
	q.chunks = q.chunks[count:]
	return chunks, size
}

func (q *queue) run(ctx context.Context) {
	for {
		stopping := false
		select {
		case <-time.After(q.limits.linger):
		case <-q.filled:
		case <-q.stopping:
			stopping = true
		}
		chunks, size := q.take()
		if size == 0 && stopping {
			return
		}
		var lines [][]byte
		for _, c := range chunks {
			lines = slices.AppendSeq(lines, bytes.Lines(c.lines))
		}
		q.deliver(ctx, lines)
		q.mu.Lock()
		q.grow(-size)
		q.mu.Unlock()
	}
}

// deliver tries again after a refusal too: a wrong password or a missing table can be mended at the sink.
func (q *queue) deliver(ctx context.Context, lines [][]byte) {
	hurry := q.stopping
	for pause := q.limits.minPause; len(lines) > 0 && ctx.Err() == nil; pause = min(2*pause, q.limits.maxPause) {
		left, err := q.sink.send(ctx, lines)
		q.metrics.sent.Add(float64(len(lines) - len(left)))
		lines = left
		if q.report(err); err == nil {
			return
		}
		select {
		case <-time.After(pause):
		case <-hurry: // a long pause would outlast the stop
			hurry, pause = nil, q.limits.minPause
		case <-ctx.Done():
		}
	}
	q.abandoned += len(lines)
}

func (q *queue) report(err error) {
	if err == nil {
		if !q.complained.IsZero() {
			q.logger.Info("the sink takes events again")
		}
		q.complained = time.Time{}
		return
	}
	q.metrics.failures.Inc()
	if time.Since(q.complained) >= complaintInterval {
		q.complained = time.Now()
		q.logger.Warn("events could not be sent", "cause", err)
	}
}

func (q *queue) close() {
	defer q.giveUp()
	defer time.AfterFunc(q.limits.flush, q.giveUp).Stop()
	close(q.stopping)
	q.sender.Wait()
	q.sink.close()
	if q.abandoned > 0 {
		q.metrics.dropped.Add(float64(q.abandoned))
		q.logger.Error("some events could not be sent before the stop, and are dropped", "events", q.abandoned)
	}
}
