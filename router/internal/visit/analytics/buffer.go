package analytics

import (
	"net/netip"
	"runtime"
	"sync"
	"sync/atomic"
)

const (
	chunkVisits    = 512
	chunkTextBytes = 96 << 10

	// maxChunks hold 260,000 visits, in 70 MiB.
	maxChunks = 512

	// maxStripes keeps the chunks that are being filled to a small part of all.
	maxStripes = 32
)

// visit is a redirect as it waits for the worker. Its texts lie in its chunk.
type visit struct {
	key, country, branch string
	address              netip.Addr
	millis               int64

	agentBytes, referrerBytes uint16
	unattended, detailed      bool
}

type chunk struct {
	visits []visit
	text   []byte
}

func (c *chunk) each(take func(v *visit, agent, referrer []byte)) {
	text := c.text
	for i := range c.visits {
		v := &c.visits[i]
		take(v, text[:v.agentBytes], text[v.agentBytes:][:v.referrerBytes])
		text = text[v.agentBytes+v.referrerBytes:]
	}
}

type stripe struct {
	mu      sync.Mutex
	filling *chunk
	_       [48]byte // a cache line each
}

// buffer takes visits from many connections, and gives the worker whole chunks.
type buffer struct {
	stripes []stripe
	// full has room for every chunk, so a send never waits.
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

// add reports whether there was room.
func (b *buffer) add(connection uint64, v *visit, agent, referrer []byte) bool {
	s := &b.stripes[connection%uint64(len(b.stripes))]
	s.mu.Lock()
	defer s.mu.Unlock()
	if c := s.filling; c != nil && (len(c.visits) == chunkVisits || len(c.text)+len(agent)+len(referrer) > chunkTextBytes) {
		b.hand(s)
	}
	if s.filling == nil {
		if b.inUse.Add(1) > maxChunks {
			b.inUse.Add(-1)
			return false
		}
		s.filling, _ = b.spare.Get().(*chunk)
	}
	c := s.filling
	v.agentBytes, v.referrerBytes = uint16(len(agent)), uint16(len(referrer))
	c.visits, c.text = append(c.visits, *v), append(append(c.text, agent...), referrer...)
	return true
}

func (b *buffer) hand(s *stripe) {
	b.full <- s.filling
	s.filling = nil
}

// collect hands over the chunks that are not full yet.
func (b *buffer) collect() {
	for i := range b.stripes {
		s := &b.stripes[i]
		if s.mu.Lock(); s.filling != nil {
			b.hand(s)
		}
		s.mu.Unlock()
	}
}

func (b *buffer) crowded() bool {
	return b.inUse.Load() > maxChunks/2
}

func (b *buffer) release(c *chunk) {
	clear(c.visits)
	c.visits, c.text = c.visits[:0], c.text[:0]
	b.spare.Put(c)
	b.inUse.Add(-1)
}
