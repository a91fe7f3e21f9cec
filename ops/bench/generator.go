//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// generatorRest is how long the generator sleeps between two passes at a fixed rate. A pass takes the answers that have
// come, and sends the requests that have fallen due. So a latency may be too long by two rests, but is never too short.
// Waking for each request and each answer would cost the generator and the server more CPU than the request itself.
const generatorRest = 200 * time.Microsecond

// offer describes one round of the load generator. Unlike wrk, the generator keeps to a schedule whatever the server
// does, and counts each latency from when the request was due. So a stall shows in every request that it delays.
type offer struct {
	// rate is how many requests of the first stream fall due each second. If it is 0, that stream sends a request
	// whenever a connection is free, and no latency is recorded.
	rate int
	// length is how long requests go on falling due. The round lasts until all of them have been answered.
	length time.Duration
	// cores lists the cores on which the generator runs. If it is empty, the generator may use all of them.
	cores   []int
	streams []stream
}

// stream is one kind of request. It has connections of its own, so that slow answers to one kind do not hold up another.
type stream struct {
	// next appends the next request to a buffer. It must not allocate, so that the collector has no reason to run.
	next func([]byte) []byte
	// status is the status that every answer must have.
	status      int
	connections int
	// oneIn is for how many requests of the first stream this stream sends one. It is 1 for the first stream.
	oneIn int
}

// flow is the state of a stream during a round.
type flow struct {
	stream
	free           chan *connection
	sent, answered int
	// latencies holds the latency of each request, in the order in which they were due.
	latencies []time.Duration
}

// generator runs one offer. It is a single thread that waits on all its sockets with epoll, because it shares the cores
// with the server that it measures, and a goroutine for each connection would cost more CPU and add delays of its own.
type generator struct {
	offer
	flows   []*flow
	poll    int
	sockets map[int32]*connection
	began   time.Time
	took    time.Duration
	request []byte
	// longestPass is the longest time between two passes. It shows when the generator itself was held up.
	longestPass time.Duration
}

// generate runs an offer against the server at an address. It returns a sample for each stream.
func generate(ctx context.Context, address string, o offer) ([]sample, error) {
	g := &generator{offer: o}
	if err := g.run(ctx, address); err != nil {
		return nil, err
	}
	var samples []sample
	for _, f := range g.flows {
		s := sample{requests: f.answered, rate: float64(f.answered) / g.took.Seconds()}
		if len(f.latencies) > 0 {
			s.p99 = p99Of(f.latencies)
			s.slowest = slices.Max(f.latencies)
			s.longestPass = g.longestPass
		}
		samples = append(samples, s)
	}
	return samples, nil
}

func p99Of(latencies []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(latencies))[len(latencies)*99/100]
}

func (g *generator) run(ctx context.Context, address string) (err error) {
	g.poll, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return os.NewSyscallError("epoll_create1", err)
	}
	defer func() { err = errors.Join(err, unix.Close(g.poll)) }()
	g.sockets = map[int32]*connection{}
	defer func() {
		for socket := range g.sockets {
			err = errors.Join(err, unix.Close(int(socket)))
		}
	}()
	for _, s := range g.streams {
		if err := g.addFlow(s, address); err != nil {
			return err
		}
	}
	runtime.GC() // A collection that is nearly due would otherwise fall in the round.
	return onCores(g.cores, func() error { return g.loop(ctx) })
}

func (g *generator) addFlow(s stream, address string) error {
	f := &flow{stream: s, free: make(chan *connection, s.connections)}
	f.latencies = make([]time.Duration, g.dueBy(g.length)/s.oneIn)
	clear(f.latencies) // This makes the kernel supply the pages before the round.
	g.flows = append(g.flows, f)
	for range s.connections {
		socket, err := connect(address)
		if err != nil {
			return err
		}
		c := &connection{socket: socket, flow: f, answer: make([]byte, 0, maxAnswerBytes)}
		g.sockets[int32(socket)] = c
		f.free <- c
		event := unix.EpollEvent{Events: unix.EPOLLIN, Fd: int32(socket)}
		if err := unix.EpollCtl(g.poll, unix.EPOLL_CTL_ADD, socket, &event); err != nil {
			return os.NewSyscallError("epoll_ctl", err)
		}
	}
	return nil
}

// dueBy returns how many requests of the first stream are due at a time since the round's start.
func (g *generator) dueBy(elapsed time.Duration) int {
	return int(min(elapsed, g.length) * time.Duration(g.rate) / time.Second)
}

// dueAt returns the time since the round's start at which a flow's request is due. Requests are numbered from 0.
func (g *generator) dueAt(f *flow, serial int) time.Duration {
	return time.Duration((serial+1)*f.oneIn) * time.Second / time.Duration(g.rate)
}

func (g *generator) loop(ctx context.Context) error {
	events := make([]unix.EpollEvent, len(g.sockets))
	var lastAnswer time.Duration
	g.began = time.Now()
	for ctx.Err() == nil {
		elapsed := time.Since(g.began)
		g.longestPass = max(g.longestPass, elapsed-g.took)
		g.took = elapsed
		waiting, err := g.sendDue(elapsed)
		switch {
		case err != nil:
			return err
		case waiting == 0 && elapsed >= g.length:
			return nil
		case elapsed-lastAnswer > requestTimeout:
			return fmt.Errorf("%d requests wait, and none has been answered for %v", waiting, requestTimeout)
		}
		ready, err := g.await(events)
		if err != nil {
			return err
		}
		for _, event := range events[:ready] {
			if err := g.receive(g.sockets[event.Fd]); err != nil {
				return err
			}
			lastAnswer = elapsed
		}
	}
	return ctx.Err()
}

// await waits until it is time for the next pass, and fills events with the sockets that have something to read.
func (g *generator) await(events []unix.EpollEvent) (ready int, err error) {
	timeoutMillis := 100
	if g.rate > 0 {
		timeoutMillis = 0
		// time.Sleep would take a millisecond or more. A signal may end this sleep early, which does no harm.
		rest := unix.NsecToTimespec(generatorRest.Nanoseconds())
		_ = unix.Nanosleep(&rest, nil)
	}
	ready, err = unix.EpollWait(g.poll, events, timeoutMillis)
	if errors.Is(err, unix.EINTR) {
		return 0, nil
	}
	return ready, os.NewSyscallError("epoll_wait", err)
}

// sendDue sends the requests that are due, as far as connections are free. It returns how many requests await an answer.
func (g *generator) sendDue(elapsed time.Duration) (waiting int, err error) {
	due := g.dueBy(elapsed)
	if g.rate == 0 {
		due = g.flows[0].sent
		if elapsed < g.length {
			due += len(g.flows[0].free)
		}
	}
	for _, f := range g.flows {
		for f.sent < due/f.oneIn && len(f.free) > 0 {
			g.request = f.next(g.request[:0])
			c := <-f.free
			if err := c.send(g.request, f.sent); err != nil {
				return 0, err
			}
			f.sent++
		}
		waiting += f.sent - f.answered
	}
	return waiting, nil
}

func (g *generator) receive(c *connection) error {
	whole, err := c.receive()
	if err != nil || !whole {
		return err
	}
	f := c.flow
	if g.rate > 0 {
		f.latencies[c.serial] = time.Since(g.began) - g.dueAt(f, c.serial)
	}
	f.answered++
	f.free <- c
	return nil
}

// onCores runs work while this process is pinned to the given cores, if there are any. Pinning one thread would not do:
// Go's scheduler passes a locked goroutine through a second thread every 10 ms, which may wait for the server's core.
func onCores(cores []int, work func() error) error {
	if len(cores) == 0 {
		return work()
	}
	var usual, pinned unix.CPUSet
	for _, core := range cores {
		pinned.Set(core)
	}
	if err := unix.SchedGetaffinity(0, &usual); err != nil {
		return os.NewSyscallError("sched_getaffinity", err)
	}
	err := pinThreads(&pinned)
	if err == nil {
		err = work()
	}
	return errors.Join(err, pinThreads(&usual))
}

func pinThreads(cores *unix.CPUSet) error {
	threads, err := os.ReadDir("/proc/self/task")
	for _, thread := range threads {
		id, parseErr := strconv.Atoi(thread.Name())
		err = errors.Join(err, parseErr, os.NewSyscallError("sched_setaffinity", unix.SchedSetaffinity(id, cores)))
	}
	return err
}
