//go:build linux

package main

import (
	"context"
	"fmt"
	"time"

	"shortring/internal/api"
)

// listMillis is how long the first page of a list may take.
const listMillis = 20

// measureLists times the first page of several lists at the default page size, from the request to the decoded reply.
func (s *scale) measureLists(ctx context.Context) error {
	for _, list := range []struct {
		name  string
		query api.LinkQuery
	}{
		{"plain", api.LinkQuery{}},
		{"by tag", api.LinkQuery{Filter: api.LinkFilter{Tags: []string{benchTag}}}},
		{"by owner", api.LinkQuery{Filter: api.LinkFilter{Owner: s.rareOwner}}},
		{"by host", api.LinkQuery{Filter: api.LinkFilter{Host: s.urls.commonHost}}},
	} {
		// Report the slowest call and not the median, because only the first call finds the caches cold.
		var slowest time.Duration
		var links int
		for range s.Rounds {
			began := time.Now()
			page, err := s.node.client.Links(ctx, list.query)
			if err != nil {
				return err
			}
			slowest = max(slowest, time.Since(began))
			links = len(page.Items)
			if links == 0 {
				return fmt.Errorf("the list %s is empty", list.name)
			}
		}
		s.report.add(figure{
			name: fmt.Sprintf("first page of a list, %s (%d links), slowest", list.name, links),
			unit: milliseconds, ours: slowest.Seconds() * 1e3, target: atMost(listMillis),
		})
	}
	return nil
}
