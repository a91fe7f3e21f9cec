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
	// maxReferrerBytes is how much of a Referer header is buffered. It is enough for a scheme and the longest host name
	// that a tally keeps.
	maxReferrerBytes = clicks.MaxNameBytes + 32

	// maxKnownReferrers limits the cache of referrers' host names. A full cache is emptied.
	maxKnownReferrers = 4096
)

// classifier turns visits into events. It is not safe for concurrent use.
type classifier struct {
	config Config
	source clicks.Sender
	events uint64

	visitorCipher cipher.Block
	block         [aes.BlockSize]byte
	referrers     map[string]string
}

// classify returns the event for a visit. certain is false if it had to guess whether the visitor is a bot.
func (c *classifier) classify(v *visit, agentText, referrer []byte) (event clicks.Event, certain bool) {
	c.events++
	event = clicks.Event{Source: c.source, Number: c.events, Time: time.UnixMilli(v.millis), Key: v.key, Bot: v.unattended}
	if event.Bot {
		return event, true
	}
	agent := c.config.Agents.Classify(agentText)
	event.Bot = agent.Bot
	if !event.Bot {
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

// visitorHash returns a keyed hash of an address and a user agent, which tells visitors apart without revealing either.
// The hash is a CBC-MAC, which is secure for messages of a fixed length and costs a tenth of an HMAC. Its key is
// derived from the catalog, so that all routers compute the same hash.
func (c *classifier) visitorHash(address netip.Addr, agent *visitor.Agent) uint64 {
	if c.visitorCipher == nil {
		// The catalog cannot be nil here, because a router finds no link without one.
		key := hmac.New(sha256.New, c.config.Catalog.Current().HashKey)
		key.Write([]byte("visitors"))
		c.visitorCipher, _ = aes.NewCipher(key.Sum(nil)[:aes.BlockSize]) // NewCipher fails only for a key of the wrong size.
	}
	c.block = address.As16()
	c.visitorCipher.Encrypt(c.block[:], c.block[:])
	subtle.XORBytes(c.block[:], c.block[:], agent.Digest[:])
	c.visitorCipher.Encrypt(c.block[:], c.block[:])
	return binary.BigEndian.Uint64(c.block[:])
}

// referrerName returns the name under which a Referer header is counted: its host, clicks.Direct or clicks.Other.
func (c *classifier) referrerName(referrer []byte) string {
	if len(referrer) == 0 {
		return clicks.Direct
	}
	_, rest, hasScheme := bytes.Cut(referrer, []byte("://"))
	if hasScheme {
		referrer = rest
	}
	end := bytes.IndexAny(referrer, "/?#")
	if end >= 0 {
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

// hostNames captures a host name without any "www." or port. It does not match an IP address, because that may be the
// visitor's own.
var hostNames = regexp.MustCompile(`^(?:www\.)?((?:[a-z0-9_][a-z0-9_-]*\.)*[a-z][a-z0-9_-]*)\.?(?::\d*)?$`)

func hostName(authority string) string {
	match := hostNames.FindStringSubmatch(strings.ToLower(authority))
	if match == nil || len(match[1]) > clicks.MaxNameBytes {
		return clicks.Other
	}
	return match[1]
}
