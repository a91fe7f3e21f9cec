package analytics

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/binary"
	"net/netip"
	"regexp"
	"strings"
	"time"

	"shortring/internal/clicks"
	"shortring/router/internal/edge/visitor"
)

const (
	// maxReferrerBytes reaches past the longest host that is kept.
	maxReferrerBytes = clicks.MaxNameBytes + 32

	maxKnownReferrers = 4096
)

// classifier turns visits into events. It is for one goroutine.
type classifier struct {
	config Config
	source clicks.Sender
	events uint64

	keyed     cipher.Block
	block     [aes.BlockSize]byte
	referrers map[string]string
}

// classify is not sure if it had to guess whether the visitor is a bot.
func (c *classifier) classify(v *visit, agentText, referrer []byte) (event clicks.Event, sure bool) {
	c.events++
	event = clicks.Event{Source: c.source, Number: c.events, Time: time.UnixMilli(v.millis), Key: v.key, Bot: v.unattended}
	if event.Bot {
		return event, true
	}
	agent := c.config.Agents.Judge(agentText)
	if event.Bot = agent.Bot; !event.Bot {
		event.Names[clicks.Branch] = v.branch
	}
	if event.Bot || !v.detailed {
		return event, !agent.Guessed
	}
	if v.country == "" {
		v.country = c.config.Locator.CountryOf(v.address)
	}
	event.Visitor = c.visitorHash(v.address, agent)
	event.Names = [clicks.Dimensions]string{
		clicks.Country: v.country, clicks.Referrer: c.referrerName(referrer),
		clicks.Device: agent.Device, clicks.Browser: agent.Browser, clicks.System: agent.System, clicks.Branch: v.branch,
	}
	return event, !agent.Guessed
}

// visitorHash is a CBC-MAC, which is sound for a message of fixed length, and a tenth of an HMAC's cost.
// Its key comes from the catalog, so that all routers agree on it.
func (c *classifier) visitorHash(address netip.Addr, agent *visitor.Agent) uint64 {
	if c.keyed == nil {
		key := hmac.New(sha256.New, c.config.Catalog.Current().HashKey) // no link is found without a catalog
		key.Write([]byte("visitors"))
		c.keyed, _ = aes.NewCipher(key.Sum(nil)[:aes.BlockSize]) // fails only for another size
	}
	c.block = address.As16()
	c.keyed.Encrypt(c.block[:], c.block[:])
	subtle.XORBytes(c.block[:], c.block[:], agent.Digest[:])
	c.keyed.Encrypt(c.block[:], c.block[:])
	return binary.BigEndian.Uint64(c.block[:])
}

func (c *classifier) referrerName(referrer []byte) string {
	if len(referrer) == 0 {
		return clicks.Direct
	}
	if _, rest, hasScheme := bytes.Cut(referrer, []byte("://")); hasScheme {
		referrer = rest
	}
	if end := bytes.IndexAny(referrer, "/?#"); end >= 0 {
		referrer = referrer[:end]
	}
	name, known := c.referrers[string(referrer)]
	if !known {
		if len(c.referrers) == maxKnownReferrers || c.referrers == nil {
			c.referrers = map[string]string{}
		}
		name = hostName(string(referrer))
		c.referrers[string(referrer)] = name
	}
	return name
}

// hostNames leaves out numeric addresses, which may be the visitor's own.
var hostNames = regexp.MustCompile(`^(?:www\.)?((?:[a-z0-9_][a-z0-9_-]*\.)*[a-z][a-z0-9_-]*)\.?(?::\d*)?$`)

func hostName(authority string) string {
	match := hostNames.FindStringSubmatch(strings.ToLower(authority))
	if match == nil || len(match[1]) > clicks.MaxNameBytes {
		return clicks.Other
	}
	return match[1]
}
