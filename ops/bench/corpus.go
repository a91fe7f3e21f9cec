//go:build linux

package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"shortring/internal/link"
)

const (
	// maxCorpusLinks keeps a link's serial number and its clicks within 32 bits.
	maxCorpusLinks = 1_000_000_000

	corpusOwners    = 10
	corpusCampaigns = 100
	corpusTopics    = 1000

	largeTag = "product"

	// No URL in the file of real ones may contain these words. The rareLinks oldest links have rareWord, each in
	// another field, and about one link in twelve has commonWord in its title.
	rareWord   = "marionettist"
	absentWord = "serendipitous"
	commonWord = "bestsellers"
	rareLinks  = 5

	// sortedBase62 has its characters in the order of their bytes, so that keys sort as the numbers that they spell.
	sortedBase62 = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	keysOfPrefix = 62 * 62 * 62 * 62 * 62 * 62
)

var (
	utmSources = strings.Fields("newsletter google facebook linkedin instagram partner")
	utmMedia   = strings.Fields("email cpc social referral")
)

// corpus is a made-up set of clicked links. It follows from its size and its time alone, so the right answer to a query
// is known without asking a node.
//
// A link has a serial number, which is 0 for the oldest, and a place in the order of the keys. The two are unrelated,
// as they are for generated keys.
type corpus struct {
	size int
	// end is the time of the last possible click.
	end time.Time
	// serials gives the serial number at each place, and places is its inverse.
	serials, places []int32
	// clicks gives the clicks of each serial number.
	clicks []int32
}

func newCorpus(size int, end time.Time) *corpus {
	c := &corpus{size: size, end: end.UTC(), serials: make([]int32, size), places: make([]int32, size)}
	random := rand.New(rand.NewPCG(1, 1))
	for place, serial := range random.Perm(size) {
		c.serials[place] = int32(serial)
		c.places[serial] = int32(place)
	}
	c.clicks = zipfClicks(size, random)
	return c
}

// zipfClicks returns the clicks of each link, in random order. Every link has one, and the rest follow Zipf's law.
func zipfClicks(links int, random *rand.Rand) []int32 {
	var harmonic float64
	for rank := 1; rank <= links; rank++ {
		harmonic += 1 / float64(rank)
	}
	counts := make([]int32, links)
	var partial float64
	given := 0
	for i := range counts {
		partial += 1 / float64(i+1)
		due := int(math.Round(float64((clicksPerLink-1)*links) * partial / harmonic))
		counts[i] = int32(1 + due - given)
		given = due
	}
	random.Shuffle(links, func(i, j int) { counts[i], counts[j] = counts[j], counts[i] })
	return counts
}

// key returns a link's key. Each place has an equal share of the prefix's keys, and takes one of them at random.
func (c *corpus) key(serial int) string {
	share := uint64(keysOfPrefix / c.size)
	number := uint64(c.places[serial])*share + scramble(uint64(serial))%share
	key := [keyBytes]byte{'a'}
	for i := keyBytes - 1; i > 0; i-- {
		key[i] = sortedBase62[number%62]
		number /= 62
	}
	return string(key[:])
}

// scramble turns a number into one that looks random. It is the last step of SplitMix64.
func scramble(n uint64) uint64 {
	n = (n + 1) * 0x9e3779b97f4a7c15
	n = (n ^ n>>30) * 0xbf58476d1ce4e5b9
	n = (n ^ n>>27) * 0x94d049bb133111eb
	return n ^ n>>31
}

// traits are the properties of a link by which queries pick it.
type traits struct {
	owner, topic, campaign          int
	titled, hasCommonWord           bool
	hasLargeTag, hasTopic, hasNotes bool
	campaignInOption, campaignInURL bool
}

func traitsOf(serial int) traits {
	bits := scramble(^uint64(serial))
	draw := func(choices int) int {
		drawn := bits % uint64(choices)
		bits /= uint64(choices)
		return int(drawn)
	}
	t := traits{owner: draw(corpusOwners), topic: draw(corpusTopics), campaign: draw(corpusCampaigns)}
	t.titled = draw(3) == 0
	t.hasCommonWord = draw(4) == 0 && t.titled
	t.hasLargeTag = draw(2) == 0
	t.hasTopic = draw(4) == 0
	t.hasNotes = draw(20) == 0
	where := draw(5)
	t.campaignInOption = where == 0
	t.campaignInURL = where == 1
	return t
}

func topicName(topic int) string { return fmt.Sprintf("topic-%03d", topic) }

func campaignName(campaign int) string { return fmt.Sprintf("launch-%02d", campaign) }

// eachRecord visits the links in the order of their keys. The same URLs and owners always give the same records.
func (c *corpus) eachRecord(from *urlMaker, owners []string, visit func(link.Record) error) error {
	// A campaign that came with a real URL would be in no expected answer.
	names := slices.DeleteFunc(slices.Clone(from.names), func(name string) bool { return strings.HasPrefix(name, "utm_") })
	urls := &urlMaker{stems: from.stems, segments: from.segments, names: names, random: rand.New(rand.NewPCG(1, 1))}
	for _, serial := range c.serials {
		if err := visit(c.record(int(serial), urls, owners)); err != nil {
			return err
		}
	}
	return nil
}

func (c *corpus) record(serial int, urls *urlMaker, owners []string) link.Record {
	const creatingTime = 365 * 24 * time.Hour
	t := traitsOf(serial)
	created := link.Stamp(c.start().Add(creatingTime / time.Duration(c.size) * time.Duration(serial-c.size)))
	r := link.Record{
		Key: c.key(serial), URL: string(urls.appendURL(nil)), Revision: 1, State: link.Active,
		Owner: owners[t.owner], Request: link.RequestID(urls.random.Uint64()), Created: created,
	}
	if t.titled {
		r.Title = strings.Join([]string{urls.pick(urls.segments), urls.pick(urls.segments), urls.pick(urls.segments)}, " ")
	}
	if t.hasCommonWord {
		r.Title += ": our " + commonWord
	}
	if t.hasNotes {
		r.Notes = "Asked for by the team of " + urls.pick(urls.segments) + "."
	}
	if t.hasLargeTag {
		r.Tags = append(r.Tags, largeTag)
	}
	if t.hasTopic {
		r.Tags = append(r.Tags, topicName(t.topic))
	}
	if t.campaignInOption || t.campaignInURL {
		utm := link.UTM{Source: urls.pick(utmSources), Medium: urls.pick(utmMedia), Campaign: campaignName(t.campaign)}
		if t.campaignInURL {
			r.URL += "&" + utm.Query()
		} else {
			r.Options.UTM = utm
		}
	}
	addRareWord(&r, serial)
	return r
}

func addRareWord(r *link.Record, serial int) {
	switch serial {
	case 0:
		r.Title += "The " + strings.ToUpper(rareWord)
	case 1:
		r.URL += "&about=" + rareWord
	case 2:
		r.Tags = append(r.Tags, rareWord+"s")
	case 3:
		r.Options.UTM.Content = rareWord
	case 4:
		r.Notes += "For the " + rareWord + "."
	}
}

// newest returns the keys of the newest links that picks wants, newest first, up to a limit.
func (c *corpus) newest(limit int, picks func(serial int) bool) (keys []string) {
	for serial := c.size - 1; serial >= 0 && len(keys) < limit; serial-- {
		if picks(serial) {
			keys = append(keys, c.key(serial))
		}
	}
	return keys
}
