package state

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"shortring/internal/clicks"
	"shortring/internal/link"
	"shortring/internal/pace"
	"shortring/internal/testkit"
)

// This file has a naive model of a shard's links and clicks. queries_test.go compares the answers to queries with it.

var (
	modelNow   = time.Date(2030, 6, 10, 12, 0, 0, 0, time.UTC)
	modelStart = clicks.HourOf(modelNow).Midnight() - 4*24

	modelOwners    = []string{"ann", "bob", "bob", "bob", "cy"}
	modelTeams     = []string{"", "", "", "", "red", "red", "green", "blue", "grey"}
	modelTags      = []string{"Spring", "spring", "sale", "sale", "Été 2030", "a\"b"}
	modelCampaigns = []string{"", "", "launch", "Launch", "black friday", "été"}
	modelWords     = []string{"apple", "Apple pie", "PEAR", "Größe", "50% off", `say "hi"`, "two\nlines"}
	modelHosts     = []string{"example.com", "example.com", "example.org"}
	modelDomains   = []string{"", "", "", "go.example"}
)

// modelLink is a link with the campaign and the clicks that the model has given it.
type modelLink struct {
	link.Record
	campaign string
	clicks   []modelClick
}

type modelClick struct {
	hour    clicks.Hour
	visitor uint64
	country string
}

// model makes random changes to a shard's stores and to a naive copy of them.
type model struct {
	testState
	random  *rand.Rand
	dir     string
	links   map[string]*modelLink
	keys    []string
	batches int64
	// log holds the entries since the last checkpoint.
	log []Commands
}

func newModel(t *testing.T, seed uint64) *model {
	t.Helper()
	m := &model{testState: testState{t: t}, random: rand.New(rand.NewPCG(seed, 0)), dir: testkit.Dir(t), links: map[string]*modelLink{}}
	m.open()
	return m
}

func (m *model) open() {
	m.testState = openState(m.t, m.dir, func(config *Config) {
		config.Now = func() time.Time { return modelNow }
		config.StepTime = time.Nanosecond
		config.LooseLimit = new(int64(1000))
	})
}

func (m *model) reopen() {
	testkit.Must(m.t, m.checkpointWhileStopped())
	m.log = nil
	m.crash()
}

func (m *model) apply(commands Commands) {
	m.log = append(m.log, commands)
	m.testState.apply(commands)
}

// crash closes the stores with no checkpoint, so that the indexes and the tallies lose whatever they have not flushed,
// and then replays the log.
func (m *model) crash() {
	last := m.Applied()
	m.stop()
	m.open()
	m.aheadUntil.Store(last)
	for i, commands := range m.log {
		testkit.Must(m.t, m.Apply(last-uint64(len(m.log)-1-i), commands))
	}
}

func oneOf[T any](random *rand.Rand, from []T) T {
	return from[random.IntN(len(from))]
}

// describe gives a link a random owner, team, destination, title, notes, tags and campaign.
func (m *model) describe(l *modelLink) {
	l.Settings = link.Settings{}
	l.Owner = oneOf(m.random, modelOwners)
	l.Team = oneOf(m.random, modelTeams)
	if m.random.IntN(200) == 0 {
		l.Team = "rare"
	}
	l.URL = fmt.Sprint("https://", oneOf(m.random, modelHosts), "/", m.random.IntN(3000), "?x=1")
	l.campaign = oneOf(m.random, modelCampaigns)
	switch {
	case l.campaign == "":
	case m.random.IntN(2) == 0:
		l.URL += "&utm_campaign=" + url.QueryEscape(l.campaign)
	default:
		l.URL += "&utm_campaign=replaced"
		l.Options.UTM.Campaign = l.campaign
	}
	if m.random.IntN(8) == 0 {
		l.Title = strings.ReplaceAll(oneOf(m.random, modelWords), "\n", " ")
	}
	if m.random.IntN(30) == 0 {
		l.Notes = oneOf(m.random, modelWords)
	}
	if m.random.IntN(10) == 0 {
		l.Expires = modelNow.AddDate(0, 0, 2*m.random.IntN(2)-1)
	}
	tags := []string{oneOf(m.random, modelTags), oneOf(m.random, modelTags), fmt.Sprint("rare", m.random.IntN(300))}
	m.random.Shuffle(len(tags), func(i, j int) { tags[i], tags[j] = tags[j], tags[i] })
	l.Tags, _ = link.ParseTags(tags[:m.random.IntN(len(tags)+1)])
}

// addLinks makes links. Some have keys with a long common start, and some share their time of creation.
func (m *model) addLinks(count int) {
	var commands Commands
	for range count {
		key := fmt.Sprintf("%s%06x", oneOf(m.random, []string{"a", "a", "a", "k", "promotion-"}), m.random.IntN(1<<24))
		key = link.Stored(key, oneOf(m.random, modelDomains))
		if m.links[key] != nil {
			continue
		}
		l := &modelLink{Record: newRecord(key, 1)}
		l.Created = modelNow.Add(-time.Duration(m.random.IntN(5000)) * time.Hour)
		m.describe(l)
		m.links[key] = l
		m.keys = append(m.keys, key)
		commands = commands.Write(key, nil, encoded(m.t, l.Record), m.random.IntN(50) > 0)
	}
	m.apply(commands)
}

// editLinks retags, disables, deletes, restores or erases some links.
func (m *model) editLinks() {
	var commands Commands
	for range 1 + len(m.keys)/20 {
		l := m.links[oneOf(m.random, m.keys)]
		if l.State == link.Erased {
			continue
		}
		before := encoded(m.t, l.Record)
		l.Revision++
		l.State = oneOf(m.random, []link.State{link.Active, link.Active, link.Active, link.Disabled, link.Deleted, link.Erased})
		switch {
		case l.State == link.Erased:
			*l = modelLink{Record: link.Record{Key: l.Key, Revision: l.Revision, State: link.Erased}}
		case m.random.IntN(2) == 0:
			m.describe(l)
		}
		commands = commands.Write(l.Key, before, encoded(m.t, l.Record), m.random.IntN(20) > 0)
	}
	m.apply(commands)
}

// click counts clicks on past days and on today, also for links that are erased.
func (m *model) click() {
	m.batches++
	batch := clicks.Batch{Prefix: 'a', Sequence: m.batches, Made: modelStart}
	for _, key := range slices.Sorted(maps.Keys(m.links)) {
		l := m.links[key]
		for hour := modelStart + clicks.Hour(m.random.IntN(400)); hour < modelStart+5*24; hour += 1 + clicks.Hour(m.random.IntN(90)) {
			var tally clicks.Tally
			for range 1 + m.random.IntN(5)/3 {
				click := modelClick{hour: hour, visitor: 1 + m.random.Uint64N(900), country: oneOf(m.random, []string{"DE", "DE", "FR"})}
				tally.Add(&clicks.Event{Time: hour.Start(), Visitor: click.visitor, Names: [clicks.Dimensions]string{click.country}})
				if l.State != link.Erased {
					l.clicks = append(l.clicks, click)
				}
			}
			batch.Add(key, hour, tally.AppendTo(nil))
		}
	}
	m.apply(Commands{}.Count(batch).Count(batch))
}

func (m *model) makeBlocks() {
	testkit.Must(m.t, m.view().MoveTalliesToBlocks(m.t.Context()))
}

func (m *model) mergeFacets() {
	testkit.Must(m.t, m.indexes.MergeFacets(m.t.Context(), new(pace.Pacer)))
}

func (m *model) purge() {
	testkit.Must(m.t, errors.Join(m.view().Purge(m.t.Context()), m.view().PurgeTallies(m.t.Context())))
}

// someFilter returns a filter with up to a few conditions.
func (m *model) someFilter() (filter link.Filter) {
	for range m.random.IntN(4) {
		switch m.random.IntN(14) {
		case 11:
			filter.Team = oneOf(m.random, modelTeams)
		case 12, 13:
			// With over eight teams, a scan goes through the links of all teams until too many of them are other teams'.
			teams := []string{"blue", "e1", "e2", "e3", "e4", "e5", "e6", "e7", "e8", "green", "rare", "red"}
			teams = teams[:len(teams)-m.random.IntN(3)]
			if m.random.IntN(4) == 0 {
				teams = append(teams[1:9:9], "rare")
			}
			filter.Within = &link.Holders{User: oneOf(m.random, []string{"", "ann", "bob"}), Teams: teams[m.random.IntN(2)*m.random.IntN(len(teams)+1):]}
		case 0:
			filter.Owner = oneOf(m.random, modelOwners)
		case 1, 2:
			filter.Tags = append(filter.Tags, strings.ToUpper(oneOf(m.random, modelTags)))
		case 3:
			filter.Tags = append(filter.Tags, fmt.Sprint("rare", m.random.IntN(300)))
		case 4:
			filter.Host = oneOf(m.random, modelHosts)
		case 5:
			filter.Domains = []string{oneOf(m.random, modelDomains)}
		case 6:
			filter.UTM.Campaign = strings.ToUpper(oneOf(m.random, modelCampaigns))
		case 7:
			filter.CreatedFrom = modelNow.Add(-time.Duration(m.random.IntN(5000)) * time.Hour)
			filter.CreatedBefore = filter.CreatedFrom.Add(time.Duration(m.random.IntN(2000)) * time.Hour)
		case 8:
			filter.State = oneOf(m.random, []link.State{link.Active, link.Disabled})
			*oneOf(m.random, []*time.Time{&filter.ExpiredAt, &filter.UnexpiredAt}) = modelNow
		default:
			filter.Text += " " + oneOf(m.random, []string{
				"APPLE", "pie", "größe", "%", "lines", "ÉTÉ", "friday", "/123?", "rare17", "promotion", "nothing", `a"b`, "owner",
			})
		}
	}
	return filter
}

// picks is the naive form of a filter whose text has no phrases.
func (l *modelLink) picks(f link.Filter) bool {
	key, domain := link.Split(l.Key)
	expired := !l.Expires.IsZero() && l.Expires.Before(modelNow)
	text := strings.ToLower(strings.Join(append([]string{key, l.URL, l.Title, l.Notes, l.campaign}, l.Tags...), " "))
	lacksTag := func(wanted string) bool {
		return !slices.ContainsFunc(l.Tags, func(tag string) bool { return strings.EqualFold(tag, wanted) })
	}
	lacksWord := func(word string) bool { return !strings.Contains(text, word) }
	return (l.State == f.State || f.State == "" && !l.Tombstone()) &&
		(f.Owner == "" || f.Owner == l.Owner) &&
		(f.Team == "" || f.Team == l.Team) &&
		(f.Within == nil || slices.Contains(f.Within.Teams, l.Team) || l.Team == "" && l.Owner == f.Within.User) &&
		(f.Host == "" || strings.HasPrefix(l.URL, "https://"+f.Host+"/")) &&
		(f.Domains == nil || f.Domains[0] == domain) &&
		(f.UTM.Campaign == "" || strings.EqualFold(f.UTM.Campaign, l.campaign)) &&
		(f.CreatedFrom.IsZero() || !l.Created.Before(f.CreatedFrom) && l.Created.Before(f.CreatedBefore)) &&
		(f.ExpiredAt.IsZero() || expired) && (f.UnexpiredAt.IsZero() || !expired) &&
		!slices.ContainsFunc(f.Tags, lacksTag) && !slices.ContainsFunc(strings.Fields(strings.ToLower(f.Text)), lacksWord)
}

// picked returns the links that a filter picks among those of some prefixes.
func (m *model) picked(filter link.Filter, prefixes string) (links []*modelLink) {
	for key, l := range m.links {
		if strings.Contains(prefixes, key[:1]) && l.picks(filter) {
			links = append(links, l)
		}
	}
	return links
}
