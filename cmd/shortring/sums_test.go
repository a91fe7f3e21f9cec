package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"shortring/internal/api"
	"shortring/internal/cluster"
	"shortring/internal/testkit"
)

// summedLink is what a naive model knows of a link.
type summedLink struct {
	key, tag        string
	clicks          int64
	deleted, erased bool
}

// summedLinks makes random changes to a cluster and to a naive copy of its links.
type summedLinks struct {
	t       *testing.T
	cluster *testCluster
	random  *rand.Rand
	links   []*summedLink
}

func (m *summedLinks) someTag() string {
	return fmt.Sprint("tag", m.random.IntN(4))
}

// change retags, deletes, restores or erases some links.
func (m *summedLinks) change() {
	ctx, client := m.t.Context(), m.cluster.client()
	for _, l := range m.links {
		var err error
		choice := m.random.IntN(12)
		switch {
		case l.erased:
		case choice == 0:
			l.erased = true
			err = client.EraseLink(ctx, l.key)
		case l.deleted:
			l.deleted = false
			_, err = client.RestoreLink(ctx, l.key)
		case choice < 4:
			l.deleted = true
			err = client.DeleteLink(ctx, l.key)
		case choice < 8:
			l.tag = m.someTag()
			_, err = client.EditLink(ctx, l.key, api.LinkEdit{Tags: api.Some([]string{l.tag})}, 0)
		}
		testkit.Must(m.t, err)
	}
}

func (m *summedLinks) visit() {
	for _, l := range m.links {
		if !l.deleted && !l.erased {
			times := m.random.IntN(4)
			browse(m.t, m.cluster.router, l.key, times)
			l.clicks += int64(times)
		}
	}
}

// awaitSums waits until the report by tag, the report of each tag and the list of tags all agree with the model.
func (m *summedLinks) awaitSums(after string) {
	m.t.Helper()
	clicks, links := map[string]int64{}, map[string]int64{}
	for _, l := range m.links {
		if !l.deleted && !l.erased {
			clicks[l.tag] += l.clicks
			links[l.tag]++
		}
	}
	ctx, client := m.t.Context(), m.cluster.client()
	testkit.Eventually(m.t, fmt.Sprint("the sums are ", clicks, " after ", after), func() bool {
		grouped, groupedErr := client.Stats(ctx, api.StatsQuery{GroupBy: "tag"})
		tags, tagsErr := client.Tags(ctx, api.TagQuery{})
		if groupedErr != nil || tagsErr != nil || len(tags.Items) != len(links) {
			return false
		}
		total := int64(0)
		for _, tag := range tags.Items {
			own, err := client.Stats(ctx, api.StatsQuery{Filter: api.LinkFilter{Tags: []string{tag.Name}}})
			isItsGroup := func(group api.Group) bool { return group.Name == tag.Name && group.Clicks == tag.Clicks }
			inGroups := tag.Clicks == 0 || slices.ContainsFunc(grouped.Groups, isItsGroup)
			if err != nil || tag.Clicks != clicks[tag.Name] || tag.Links != links[tag.Name] || own.Clicks != tag.Clicks || !inGroups {
				return false
			}
			total += tag.Clicks
		}
		return grouped.Clicks == total
	})
}

func TestSumsAgreeWithANaiveModelThroughAHandoverAndCrashes(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	m := &summedLinks{t: t, cluster: c, random: rand.New(rand.NewPCG(1, 1))}
	for i := range 40 {
		l := &summedLink{key: fmt.Sprint("ab"[i%2:][:1], "-link", i), tag: m.someTag()}
		_, err := c.client().CreateLink(t.Context(), api.NewLink{URL: "https://example.com/", Alias: l.key, Tags: []string{l.tag}}, "")
		testkit.Must(t, err)
		m.links = append(m.links, l)
	}
	node := c.startShard("b")
	for _, event := range []struct {
		name string
		do   func()
	}{
		{"a handover", func() {
			c.beginJoin("b", node)
			c.awaitState("b", cluster.Standby)
		}},
		{"a crash of both shards", func() {
			c.root.Kill()
			node.Kill()
			c.root.Start()
			node.Start()
		}},
	} {
		m.visit()
		m.awaitSums("visits")
		m.change()
		event.do()
		m.awaitSums(event.name)
	}
}
