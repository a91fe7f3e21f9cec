package analytics

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"shortring/internal/clicks"
	"shortring/ring"
)

const (
	// maxPrefixBytes limits the memory for one prefix's unsent clicks, and maxWaitingBytes that for all prefixes. Above
	// half of either limit, clicks lose their detail. Above the limit itself, clicks that would need a new tally are
	// dropped. One prefix may use only part of the total, so that its outage does not affect the others.
	maxPrefixBytes  = 64 << 20
	maxWaitingBytes = 192 << 20

	// Events are stored one by one, as compactEvents, until the memory in use passes either limit divided by
	// compactDivisor. After that a row takes only eventsPerTally more of them, and then gets a tally. A tally takes
	// about as much memory as that many compactEvents, so giving one to a link with a click or two would be a waste.
	compactDivisor = 6
	eventsPerTally = 32
)

// prefixSender holds the unsent clicks of one prefix. Its goroutine, a sendLoop, sends them.
type prefixSender struct {
	// current is the aggregator that the worker adds events to, and only the worker uses it. At each send, the worker
	// passes it to the sendLoop through the channel aggregators, which has room for one.
	current     *aggregator
	aggregators chan *aggregator
	// bytes is the memory that the prefix's aggregators and backlog take.
	bytes atomic.Int64
}

// prefixSenders holds a prefixSender for each prefix that has had clicks, and the state that they share. It is used by
// the worker and by the sendLoops that the worker starts.
type prefixSenders struct {
	config   Config
	senderID clicks.Sender
	metrics  metrics
	byPrefix [128]*prefixSender
	used     []*prefixSender
	bytes    atomic.Int64
	spool    spool
	// merging allows only one sendLoop to merge at a time, which limits the memory that merges take.
	merging sync.Mutex

	running context.Context
	stop    context.CancelFunc
	loops   sync.WaitGroup
}

// start loads the spool, and starts a prefixSender for each prefix that has saved batches.
func (senders *prefixSenders) start(config Config, senderID clicks.Sender, metrics metrics) {
	senders.config = config
	senders.senderID = senderID
	senders.metrics = metrics
	senders.spool.config = config
	senders.spool.failing = map[byte]bool{}
	senders.running, senders.stop = context.WithCancel(context.Background())
	saved := map[byte][]*segment{}
	for _, seg := range senders.spool.load() {
		prefix := seg.batches[0].Prefix
		saved[prefix] = append(saved[prefix], seg)
	}
	for prefix, segments := range saved {
		senders.startSender(prefix, segments)
	}
}

// startSender starts the prefix's sender, which first sends the segments that earlier runs have saved.
func (senders *prefixSenders) startSender(prefix byte, saved []*segment) {
	sender := &prefixSender{current: &aggregator{}, aggregators: make(chan *aggregator, 1)}
	senders.byPrefix[prefix] = sender
	senders.used = append(senders.used, sender)
	waiting := &backlog{prefix: prefix, senderID: senders.senderID, clock: senders.config.Clock, spool: &senders.spool}
	for _, seg := range saved {
		waiting.addSegment(seg)
	}
	loop := &sendLoop{senders: senders, sender: sender, backlog: waiting}
	senders.loops.Go(loop.run)
}

// forKey returns the sender of the key's prefix, and starts that sender if necessary.
func (senders *prefixSenders) forKey(key string) *prefixSender {
	prefix := ring.Prefix(key)
	if senders.byPrefix[prefix] == nil {
		senders.startSender(prefix, nil)
	}
	return senders.byPrefix[prefix]
}

// addBytes adds to the byte count of one sender, and to the total. bytes may be negative.
func (senders *prefixSenders) addBytes(sender *prefixSender, bytes int) {
	sender.bytes.Add(int64(bytes))
	senders.bytes.Add(int64(bytes))
}

// over reports whether one sender, or all senders together, hold more than their limit divided by divisor.
func (senders *prefixSenders) over(sender *prefixSender, divisor int64) bool {
	return sender.bytes.Load()*divisor > maxPrefixBytes || senders.bytes.Load()*divisor > maxWaitingBytes
}

// halfFull reports whether one sender, or all senders together, hold more than half of their limit.
func (senders *prefixSenders) halfFull(sender *prefixSender) bool {
	return senders.over(sender, 2)
}

// add adds an event to the sender's aggregator. It returns false, and drops the event, if there is no memory left and
// the event's row has no tally to count it in.
func (senders *prefixSenders) add(sender *prefixSender, event *clicks.Event) bool {
	before := sender.current.bytes
	full := senders.over(sender, 1)
	row, ok := sender.current.row(tallyKey{key: event.Key, hour: clicks.HourOf(event.Time)}, !full)
	if !ok || full && sender.current.rows[row].tally == nil {
		return false
	}
	needsTally := false
	if senders.over(sender, compactDivisor) {
		needsTally = !sender.current.spendAllowance(row)
	}
	if needsTally || !sender.current.addCompact(row, event) {
		sender.current.addToTally(row, event)
	}
	grown := sender.current.bytes - before
	if grown != 0 {
		senders.addBytes(sender, grown)
	}
	return true
}

// pendingTallies returns the number of tallies that the next send will include.
func (senders *prefixSenders) pendingTallies() (count int) {
	for _, sender := range senders.used {
		count += len(sender.current.rows)
	}
	return count
}

// send passes each aggregator that has events to its sendLoop. If a sendLoop has not yet taken the previous aggregator,
// the current one stays in place and keeps collecting events.
func (senders *prefixSenders) send() {
	for _, sender := range senders.used {
		if len(sender.current.rows) == 0 {
			continue
		}
		select {
		case sender.aggregators <- sender.current:
			sender.current = &aggregator{}
		default:
		}
	}
}

// close sends as many batches as it can within the timeout, and saves the rest in the spool.
func (senders *prefixSenders) close(timeout time.Duration) {
	defer senders.stop()
	defer time.AfterFunc(timeout, senders.stop).Stop()
	for _, sender := range senders.used {
		sender.aggregators <- sender.current
		close(sender.aggregators)
	}
	senders.loops.Wait()
}
