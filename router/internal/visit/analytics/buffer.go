package analytics

import (
	"net/netip"
	"runtime"
	"sync"
	"sync/atomic"
)

const (
	// A chunk is full when it has chunkVisits visits, or chunkTextBytes of user agents and referrers.
	chunkVisits    = 512
	chunkTextBytes = 96 << 10

	// maxChunks limits the buffer to about 260,000 visits, which take 70 MiB.
	maxChunks = 512

	// maxStripes limits the number of stripes. Each stripe holds a partly filled chunk, and those must stay a small
	// part of maxChunks.
	maxStripes = 32
)

// visit is a redirect that waits for the worker. Its user agent and referrer are stored in the text of its chunk.
type visit struct {
	key, country, branch string
	address              netip.Addr
	millis               int64

	agentBytes, referrerBytes uint16
	unattended, detailed      bool
}

// chunk is a group of visits. text holds the user agent and then the referrer of each visit, in the order of visits.
type chunk struct {
	visits []visit
	text   []byte
}

// each calls take for every visit, with that visit's user agent and referrer.
func (c *chunk) each(take func(v *visit, agent, referrer []byte)) {
	text := c.text
	for i := range c.visits {
		v := &c.visits[i]
		take(v, text[:v.agentBytes], text[v.agentBytes:][:v.referrerBytes])
		text = text[v.agentBytes+v.referrerBytes:]
	}
}

// stripe holds the chunk that some of the connections append to. Several stripes reduce contention for the lock.
type stripe struct {
	mu      sync.Mutex
	filling *chunk
	_       [48]byte // Padding gives each stripe its own cache line.
}

// buffer collects visits from many connections, and passes them to the worker a chunk at a time.
type buffer struct {
	stripes []stripe
	// full queues chunks for the worker. It has room for every chunk, so sending to it never blocks.
	full  chan *chunk
	spare sync.Pool
	inUse atomic.Int32
}

func newBuffer() *buffer {
	b := &buffer{stripes: make([]stripe, min(maxStripes, runtime.GOMAXPROCS(0))), full: make(chan *chunk, maxChunks)}
	b.spare.New = func() any {
		return &chunk{visits: make([]visit, 0, chunkVisits), text: make([]byte, 0, chunkTextBytes)}
	}
	return b
}

// add appends a visit to the connection's stripe. It returns false, and drops the visit, if the buffer is full.
func (b *buffer) add(connection uint64, v *visit, agent, referrer []byte) bool {
	s := &b.stripes[connection%uint64(len(b.stripes))]
	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.filling
	if c != nil && (len(c.visits) == chunkVisits || len(c.text)+len(agent)+len(referrer) > chunkTextBytes) {
		b.enqueue(s)
	}
	if s.filling == nil {
		if b.inUse.Add(1) > maxChunks {
			b.inUse.Add(-1)
			return false
		}
		s.filling, _ = b.spare.Get().(*chunk)
	}
	c = s.filling
	v.agentBytes, v.referrerBytes = uint16(len(agent)), uint16(len(referrer))
	c.visits = append(c.visits, *v)
	c.text = append(append(c.text, agent...), referrer...)
	return true
}

// enqueue passes the stripe's chunk to the worker. The caller must hold the stripe's lock.
func (b *buffer) enqueue(s *stripe) {
	b.full <- s.filling
	s.filling = nil
}

// collect passes every partly filled chunk to the worker.
func (b *buffer) collect() {
	for i := range b.stripes {
		s := &b.stripes[i]
		s.mu.Lock()
		if s.filling != nil {
			b.enqueue(s)
		}
		s.mu.Unlock()
	}
}

// halfFull reports whether more than half of the allowed chunks are in use.
func (b *buffer) halfFull() bool {
	return b.inUse.Load() > maxChunks/2
}

// release empties a chunk that the worker has counted, and makes it available again.
func (b *buffer) release(c *chunk) {
	clear(c.visits)
	c.visits, c.text = c.visits[:0], c.text[:0]
	b.spare.Put(c)
	b.inUse.Add(-1)
}
