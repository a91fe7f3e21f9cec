//go:build linux

package main

import (
	"fmt"
	"slices"
	"time"
)

const (
	// queryRound is how long a round repeats a query, because one run of a quick query says little.
	queryRound = 200 * time.Millisecond

	// growthAllowance is how much faster than the number of links the time of a scan may grow.
	growthAllowance = 1.2
)

// queryContender returns a contender whose rounds repeat a query, and give its mean time. ask fails if the answer is
// wrong.
func queryContender(name string, ask func() error) *contender {
	return &contender{name: name, round: func() (sample, error) {
		began := time.Now()
		asked := 0
		for ; asked == 0 || time.Since(began) < queryRound; asked++ {
			if err := ask(); err != nil {
				return sample{}, err
			}
		}
		return sample{each: time.Since(began) / time.Duration(asked)}, nil
	}}
}

// timedQuery is one query, with a contender for each size.
type timedQuery struct {
	name  string
	nodes []*corpusNode
	sides []*contender
}

// queryAtEachSize returns a query that is timed on each of our corpus nodes. prepare works out the right answer for a
// node, and returns the function that asks the node and checks its answer.
func (s *scale) queryAtEachSize(name string, prepare func(*corpusNode) (ask func() error)) timedQuery {
	q := timedQuery{name: name, nodes: s.corpora.ours}
	for _, n := range q.nodes {
		q.sides = append(q.sides, queryContender(name+", "+n.String(), prepare(n)))
	}
	return q
}

// race warms the contenders up, and then alternates their rounds.
func (s *scale) race(contenders ...*contender) error {
	if err := s.warmUp(contenders); err != nil {
		return err
	}
	return s.alternate(contenders...)
}

// figureOn returns the query's time on one node.
func (q timedQuery) figureOn(n *corpusNode) figure {
	took := q.sides[slices.Index(q.nodes, n)].median(sample.eachMillis)
	return figure{name: q.name + ", at " + comma(n.size), unit: milliseconds, ours: took}
}

// against compares the query's time on one node with a peer's.
func (q timedQuery) against(n *corpusNode, peer string, theirs float64, t target) figure {
	f := q.figureOn(n)
	f.peer = peer
	f.theirs = theirs
	f.target = t
	return f
}

// reportLevel reports a query whose time may at most double between the first size and the last.
func (s *scale) reportLevel(q timedQuery) {
	s.reportSizes(q, func(int) (*corpusNode, target) { return q.nodes[0], ratioAtMost(2) })
}

// reportGrowing reports a query whose time may grow a little faster than the number of links.
func (s *scale) reportGrowing(q timedQuery) {
	s.reportSizes(q, func(i int) (*corpusNode, target) {
		return q.nodes[i-1], ratioAtMost(float64(q.nodes[i].size) * growthAllowance / float64(q.nodes[i-1].size))
	})
}

// reportSizes reports a query's time at each size. compare gives the node and the target for each size but the first.
func (s *scale) reportSizes(q timedQuery, compare func(i int) (*corpusNode, target)) {
	s.report.add(q.figureOn(q.nodes[0]))
	for i := 1; i < len(q.nodes); i++ {
		smaller, t := compare(i)
		report := s.report
		report.targetsApply = i == len(q.nodes)-1
		report.add(q.against(q.nodes[i], "at "+comma(smaller.size)+":", q.figureOn(smaller).ours, t))
	}
}

// checkSame fails unless an answer has the expected values, in their order.
func checkSame[T comparable](what string, got, want []T) error {
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			return fmt.Errorf("number %d of the %s is %v, not %v", i+1, what, got[i], want[i])
		}
	}
	if len(got) != len(want) {
		return fmt.Errorf("there are %d %s, not %d", len(got), what, len(want))
	}
	return nil
}
