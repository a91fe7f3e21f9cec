//go:build linux

package main

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"shortring/internal/clicks"
)

const (
	clicksPerLink = 3
	clickedDays   = 30
	referrerSites = 10_000
)

var (
	countries = strings.Fields("US IN DE GB BR FR JP CA ID MX ES IT AU NL KR PL TR PH VN SE AR CO NG ZA CH BE TH EG UA PK " +
		"AT NO DK FI IE PT CZ RO MY SG NZ CL PE IL GR HU KE MA BD TW")

	// agents lists a device, a browser and a system that go together, with the most common first.
	agents = [][3]string{
		{"mobile", "Chrome", "Android"}, {"desktop", "Chrome", "Windows"}, {"mobile", "Safari", "iOS"},
		{"desktop", "Edge", "Windows"}, {"desktop", "Chrome", "macOS"}, {"desktop", "Safari", "macOS"},
		{"mobile", "Samsung Internet", "Android"}, {"desktop", "Firefox", "Windows"}, {"mobile", "Chrome", "iOS"},
		{"tablet", "Safari", "iOS"}, {"tablet", "Chrome", "Android"}, {"desktop", "Opera", "Windows"},
		{"desktop", "Firefox", "Linux"}, {"desktop", "Chrome", "Linux"}, {"desktop", "Chrome", "ChromeOS"},
	}
)

// start returns the midnight that begins the clickedDays over which the clicks are spread.
func (c *corpus) start() time.Time {
	return clicks.HourOf(c.end).Midnight().Start().AddDate(0, 0, 1-clickedDays)
}

// visitorsOf returns about how many different visitors made some of the clicks. Each click is made by one of as many
// people as there are links.
func (c *corpus) visitorsOf(clicked int64) float64 {
	return float64(c.size) * (1 - math.Exp(-float64(clicked)/float64(c.size)))
}

// zipfChoice turns random bits into one of several choices, of which the n-th is about 1/n as likely as the first.
func zipfChoice(bits uint32, choices int) int {
	return int(math.Pow(float64(choices+1), float64(bits)/(1<<32))) - 1
}

// clicker makes up the clicks of a corpus.
type clicker struct {
	*corpus
	random    *rand.Rand
	referrers []string
	// These are reused for every link.
	times []int64
	tally clicks.Tally
	value []byte
}

// eachClickRow visits the rows that a dump has for the clicks, in the order of their keys. Each value is valid only
// during its visit.
func (c *corpus) eachClickRow(visit func(key string, value []byte) error) error {
	maker := &clicker{corpus: c, random: rand.New(rand.NewPCG(2, 2)), referrers: []string{clicks.Direct}}
	for site := range referrerSites {
		maker.referrers = append(maker.referrers, fmt.Sprintf("site%d.example.com", site))
	}
	for _, serial := range c.serials {
		if err := maker.visitLink(int(serial), visit); err != nil {
			return err
		}
	}
	return nil
}

// visitLink visits a link's summary, and then its tally of each hour. The rows' keys are those of every format's dumps.
func (c *clicker) visitLink(serial int, visit func(key string, value []byte) error) error {
	start := c.start().Unix()
	c.times = c.times[:0]
	for range c.clicks[serial] {
		c.times = append(c.times, start+c.random.Int64N(c.end.Unix()-start+1))
	}
	slices.Sort(c.times)
	summaryKey := "l" + c.key(serial) + "\x00"
	c.value = clicks.Summary{Clicks: int64(len(c.times)), Last: c.times[len(c.times)-1]}.AppendTo(c.value[:0])
	if err := visit(summaryKey, c.value); err != nil {
		return err
	}
	hourOf := func(second int64) clicks.Hour { return clicks.HourOf(time.Unix(second, 0)) }
	for left := c.times; len(left) > 0; {
		hour := hourOf(left[0])
		c.tally.Reset()
		for ; len(left) > 0 && hourOf(left[0]) == hour; left = left[1:] {
			event := c.click(time.Unix(left[0], 0))
			c.tally.Add(&event)
		}
		c.value = c.tally.AppendTo(c.value[:0])
		tallyKey := append(binary.BigEndian.AppendUint32([]byte(summaryKey), uint32(hour)), 'h')
		if err := visit(string(tallyKey), c.value); err != nil {
			return err
		}
	}
	return nil
}

// click returns a click by a random visitor, who always has the same country and browser.
func (c *clicker) click(at time.Time) clicks.Event {
	event := clicks.Event{Time: at, Visitor: scramble(c.random.Uint64N(uint64(c.size)))}
	habits := scramble(event.Visitor)
	agent := agents[zipfChoice(uint32(habits), len(agents))]
	event.Names[clicks.Device] = agent[0]
	event.Names[clicks.Browser] = agent[1]
	event.Names[clicks.System] = agent[2]
	event.Names[clicks.Country] = countries[zipfChoice(uint32(habits>>32), len(countries))]
	event.Names[clicks.Referrer] = c.referrers[zipfChoice(c.random.Uint32(), len(c.referrers))]
	return event
}
