//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"shortring/internal/api"
)

const (
	pageLinks = 50

	// A deep page lies past one link in deepShare of all links, and is reached by pages of walkLinks.
	deepShare = 200
	walkLinks = 1000
)

// measureSearch times searches and pages of lists on the corpus nodes.
func (s *scale) measureSearch(ctx context.Context) error {
	database, err := s.startSearchPeer(ctx, s.corpora.compared)
	if err != nil {
		return err
	}
	s.report.begin("Search")
	if err := s.measureScan(ctx, database, "a rare word", rareWord, func(serial int) bool { return serial < rareLinks }); err != nil {
		return err
	}
	if err := s.measureScan(ctx, database, "an absent word", absentWord, func(int) bool { return false }); err != nil {
		return err
	}
	database.stop()

	common := s.queryAtEachSize("a common word", func(n *corpusNode) func() error {
		want := n.corpus.newest(pageLinks, func(serial int) bool { return traitsOf(serial).hasCommonWord })
		return func() error {
			keys, _, err := n.search(ctx, commonWord)
			return errors.Join(err, checkSame("links", keys, want))
		}
	})
	if err := s.race(common.sides...); err != nil {
		return err
	}
	s.reportLevel(common)
	for _, list := range pagedLists {
		if err := s.measurePages(ctx, list); err != nil {
			return fmt.Errorf("the list %s: %w", list.name, err)
		}
	}
	return nil
}

// measureScan times the search for a word that fills no page, so that every link must be looked at.
func (s *scale) measureScan(ctx context.Context, database *postgres, name, word string, hasWord func(serial int) bool) error {
	mostCalls := map[*corpusNode]int{}
	query := s.queryAtEachSize(name, func(n *corpusNode) func() error {
		want := n.corpus.newest(pageLinks, hasWord)
		return func() error {
			keys, calls, err := n.search(ctx, word)
			mostCalls[n] = max(mostCalls[n], calls)
			return errors.Join(err, checkSame("links", keys, want))
		}
	})
	compared := s.corpora.compared
	want := compared.corpus.newest(pageLinks, hasWord)
	peer := &contender{name: name + ", PostgreSQL", round: func() (sample, error) {
		keys, took, err := database.search(ctx, word)
		return sample{each: took}, errors.Join(err, checkSame("rows", keys, want))
	}}
	if err := s.race(append(slices.Clone(query.sides), peer)...); err != nil {
		return err
	}
	s.report.add(query.against(compared, "PostgreSQL", peer.median(sample.eachMillis), ratioAtMost(1)))
	s.reportGrowing(query)
	for _, n := range query.nodes {
		calls := figure{name: fmt.Sprintf("%s, at %s, most calls", name, comma(n.size)), unit: plainCount, ours: float64(mostCalls[n])}
		if n == compared {
			calls.target = atMost(1)
		}
		s.report.add(calls)
	}
	return nil
}

// search returns the keys of the first page of links that have a word, and how many calls it took to get them.
func (n *scaleNode) search(ctx context.Context, word string) (keys []string, calls int, err error) {
	query := api.LinkQuery{Filter: api.LinkFilter{Text: word}, Limit: pageLinks}
	for {
		page, err := n.client.Links(ctx, query)
		calls++
		keys = append(keys, keysOf(page)...)
		if err != nil || page.NextCursor == nil || len(keys) >= pageLinks {
			return keys, calls, err
		}
		query.Cursor = *page.NextCursor
	}
}

func keysOf(page api.LinkPage) (keys []string) {
	for _, item := range page.Items {
		keys = append(keys, item.Key)
	}
	return keys
}

// pagedList is a list whose pages are timed.
type pagedList struct {
	name  string
	query func(*corpusNode) api.LinkQuery
	// checker returns the check of the page that comes after a number of links.
	checker func(c *corpus, after int) func(api.LinkPage) error
}

var pagedLists = []pagedList{
	{
		name: "by tag",
		query: func(*corpusNode) api.LinkQuery {
			return api.LinkQuery{Filter: api.LinkFilter{Tags: []string{largeTag}}}
		},
		checker: newestChecker(func(serial int) bool { return traitsOf(serial).hasLargeTag }),
	},
	{
		name: "by owner",
		query: func(n *corpusNode) api.LinkQuery {
			return api.LinkQuery{Filter: api.LinkFilter{Owner: n.facts.Owners[0]}}
		},
		checker: newestChecker(func(serial int) bool { return traitsOf(serial).owner == 0 }),
	},
	{
		name:    "by clicks",
		query:   func(*corpusNode) api.LinkQuery { return api.LinkQuery{Sort: "clicks"} },
		checker: mostClickedChecker,
	},
}

func newestChecker(picks func(serial int) bool) func(*corpus, int) func(api.LinkPage) error {
	return func(c *corpus, after int) func(api.LinkPage) error {
		want := c.newest(after+pageLinks, picks)[after:]
		return func(page api.LinkPage) error { return checkSame("links", keysOf(page), want) }
	}
}

// mostClickedChecker compares clicks and not keys, because many links have equally many.
func mostClickedChecker(c *corpus, after int) func(api.LinkPage) error {
	counts := slices.Clone(c.clicks)
	slices.Sort(counts)
	slices.Reverse(counts)
	want := slices.Clone(counts[after:][:pageLinks])
	return func(page api.LinkPage) error {
		var got []int32
		for _, item := range page.Items {
			if item.Clicks == nil {
				return fmt.Errorf("the clicks of %s are missing", item.Key)
			}
			got = append(got, int32(*item.Clicks))
		}
		return checkSame("links' clicks", got, want)
	}
}

// measurePages times the first page of a list, and one that lies deeper the more links there are.
func (s *scale) measurePages(ctx context.Context, list pagedList) error {
	deepCursors := map[*corpusNode]string{}
	for _, n := range s.corpora.ours {
		cursor, err := n.cursorAfter(ctx, list.query(n), n.size/deepShare)
		if err != nil {
			return err
		}
		deepCursors[n] = cursor
	}
	pageAt := func(n *corpusNode, cursor string, after int) func() error {
		query := list.query(n)
		query.Limit = pageLinks
		query.Cursor = cursor
		check := list.checker(n.corpus, after)
		return func() error {
			page, err := n.client.Links(ctx, query)
			if err != nil {
				return err
			}
			return check(page)
		}
	}
	first := s.queryAtEachSize("first page "+list.name, func(n *corpusNode) func() error { return pageAt(n, "", 0) })
	deep := s.queryAtEachSize("deep page "+list.name, func(n *corpusNode) func() error {
		return pageAt(n, deepCursors[n], n.size/deepShare)
	})
	if err := s.race(slices.Concat(first.sides, deep.sides)...); err != nil {
		return err
	}
	s.reportLevel(first)
	s.reportLevel(deep)
	return nil
}

// cursorAfter pages through the first links of a list, and returns the cursor of the page that follows them.
func (n *scaleNode) cursorAfter(ctx context.Context, query api.LinkQuery, links int) (string, error) {
	for links > 0 {
		query.Limit = min(links, walkLinks)
		page, err := n.client.Links(ctx, query)
		if err != nil {
			return "", err
		}
		if page.NextCursor == nil {
			return "", errors.New("it ends early")
		}
		links -= len(page.Items)
		query.Cursor = *page.NextCursor
	}
	return query.Cursor, nil
}
