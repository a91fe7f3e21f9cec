package visitor

import (
	"bytes"
	"hash/maphash"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"
	"github.com/x-way/crawlerdetect"
	"golang.org/x/time/rate"
)

const (
	// MaxAgentBytes is as much of a User-Agent as is read.
	MaxAgentBytes = 512

	// memoSlots are in pairs, so that two busy agents with one hash do not drive each other out.
	memoSlots = 1 << 14

	// The rules for bots take a third of a millisecond, so new agents get a quarter of a core, and two seconds at once.
	judgingShare = 0.25
	judgingBurst = 2 * time.Second
)

// Agent is what a User-Agent says. It never changes. A name is empty if it is not known.
type Agent struct {
	Bot                     bool
	Device, Browser, System string
	// Digest stands for the whole text.
	Digest [16]byte
	// Guessed says that there was no time for the full rules for bots.
	Guessed bool

	text string
}

// Agents judges User-Agents, and remembers the recent ones. It is safe for concurrent use.
type Agents struct {
	seed   maphash.Seed
	memo   [memoSlots]atomic.Pointer[Agent]
	budget *rate.Limiter // in microseconds
}

// NewAgents returns one that has seen none yet.
func NewAgents() *Agents {
	return &Agents{seed: maphash.MakeSeed(), budget: rate.NewLimiter(judgingShare*1e6, int(judgingBurst.Microseconds()))}
}

// AgentOf returns the part of a request's User-Agent that is judged.
func AgentOf(header *fasthttp.RequestHeader) []byte {
	text := header.UserAgent()
	return text[:min(len(text), MaxAgentBytes)]
}

// Judge allocates nothing for an agent that it has seen lately.
func (a *Agents) Judge(text []byte) *Agent {
	pair := a.memo[maphash.Bytes(a.seed, text)%memoSlots&^1:][:2]
	for i := range pair {
		if known := pair[i].Load(); known != nil && known.text == string(text) {
			return known
		}
	}
	agent := parseAgent(string(text))
	if began := time.Now(); !agent.Bot {
		if agent.Guessed = a.budget.TokensAt(began) <= 0; agent.Guessed {
			return agent
		}
		agent.Bot = crawlerdetect.IsCrawler(agent.text)
		a.budget.ReserveN(began, int(min(time.Since(began), judgingBurst).Microseconds()))
	}
	pair[1].Store(pair[0].Swap(agent))
	return agent
}

// Unattended reports whether a request says itself that nobody clicked: a HEAD, a prefetch or a preview.
func Unattended(header *fasthttp.RequestHeader) bool {
	if header.IsHead() {
		return true
	}
	// One pass over the lines costs a fraction of a Peek for each name.
	for line := range bytes.Lines(header.RawHeaders()) {
		for _, name := range purposeHeaders {
			if line[0]|lowerCaseBit == name[0] && beginsWith(line, name) && beginsWith(bytes.TrimSpace(line[len(name):]), "pre") {
				return true
			}
		}
	}
	return false
}

var purposeHeaders = []string{"sec-purpose:", "purpose:", "x-purpose:", "x-moz:"}

// beginsWith ignores case.
func beginsWith(text []byte, prefix string) bool {
	return len(text) >= len(prefix) && bytes.EqualFold(text[:len(prefix)], []byte(prefix))
}
