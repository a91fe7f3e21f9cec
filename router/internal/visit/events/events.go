// Package events sends each classified redirect to Kafka and to ClickHouse.
//
// An event is written once, as a line of JSON that holds no address. Each sink has
// its own bounded queue and goroutine, so neither the caller nor the other sink
// waits for it. A batch is sent until it is taken, and so may arrive twice, with the
// same ids. What finds no room, or is left at a stop, is counted as dropped.
// No error or log line shows a password.
package events

import (
	"bytes"
	"cmp"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"shortring/internal/clicks"
)

// limits are the same for every sink.
type limits struct {
	queueBytes, batchBytes int
	// linger is how long a batch waits to fill. ClickHouse makes a part of each insert, and wants few.
	linger time.Duration
	// attempt bounds one try. The pause after a failed one doubles from minPause to maxPause.
	attempt, minPause, maxPause time.Duration
	flush                       time.Duration
}

var defaultLimits = limits{
	queueBytes: 64 << 20, batchBytes: 4 << 20, linger: time.Second,
	attempt: 30 * time.Second, minPause: 250 * time.Millisecond, maxPause: 10 * time.Second, flush: 3 * time.Second,
}

// Config names the sinks, as the flags do. Either may be empty.
type Config struct {
	Kafka, ClickHouse string
	Logger            *slog.Logger
	Metrics           prometheus.Registerer

	limits limits
}

// Check says what is wrong with the sinks' URLs. It connects to nothing.
func (c Config) Check() error {
	sinks, err := c.open()
	closeAll(sinks)
	return err
}

func (c Config) open() (map[string]sink, error) {
	sinks := map[string]sink{}
	for _, kind := range []struct {
		name, url string
		open      func(url string, attempt time.Duration) (sink, error)
	}{{"kafka", c.Kafka, openKafka}, {"clickhouse", c.ClickHouse, openClickHouse}} {
		if kind.url == "" {
			continue
		}
		opened, err := kind.open(kind.url, cmp.Or(c.limits, defaultLimits).attempt)
		if err != nil {
			closeAll(sinks)
			return nil, fmt.Errorf("--events-%s: %w", kind.name, err)
		}
		sinks[kind.name] = opened
	}
	return sinks, nil
}

func closeAll(sinks map[string]sink) {
	for _, s := range sinks {
		s.close()
	}
}

// Stream feeds the sinks.
type Stream struct {
	queues  []*queue
	scratch []byte
}

// Start returns a stream that runs until Close. A sink need not be up.
func Start(config Config) (*Stream, error) {
	sinks, err := config.open()
	if err != nil {
		return nil, err
	}
	s := &Stream{}
	for name, to := range sinks {
		s.queues = append(s.queues, startQueue(to, cmp.Or(config.limits, defaultLimits), newMetrics(config.Metrics, name), config.Logger.With("sink", name)))
	}
	return s, nil
}

// Add queues events for every sink. It never waits, and keeps nothing of the slice. It is for one goroutine.
func (s *Stream) Add(events []clicks.Event) {
	if len(s.queues) == 0 || len(events) == 0 {
		return
	}
	s.scratch = s.scratch[:0]
	for i := range events {
		s.scratch = appendLine(s.scratch, &events[i])
	}
	shared := chunk{lines: bytes.Clone(s.scratch), events: len(events)}
	for _, q := range s.queues {
		q.add(shared)
	}
}

// Close sends what it can within a few seconds, and drops the rest. No Add may be under way.
func (s *Stream) Close() {
	var closing sync.WaitGroup
	for _, q := range s.queues {
		closing.Go(q.close)
	}
	closing.Wait()
}
