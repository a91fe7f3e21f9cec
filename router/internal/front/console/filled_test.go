package console_test

import (
	"context"
	"maps"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/net/html"

	"shortring/internal/cluster"
	"shortring/internal/testkit"
	"shortring/internal/testkit/shardtest"
	"shortring/internal/wire"
	"shortring/router"
	"shortring/router/internal/routertest"
)

// filled is a form of a page, with the values that a browser would send.
type filled struct {
	action string
	url.Values
}

func has(element *html.Node, name string) bool {
	return slices.ContainsFunc(element.Attr, func(a html.Attribute) bool { return a.Key == name })
}

// formWith returns the form that has a control or a button of this name.
func (s screen) formWith(name string) filled {
	s.t.Helper()
	for _, element := range s.elements {
		if attribute(element, "name") != name {
			continue
		}
		for ancestor := range element.Ancestors() {
			if ancestor.Data == "form" {
				return readForm(ancestor)
			}
		}
	}
	s.t.Fatalf("%s has no form with %s: %.600s", s.asked, name, strings.Join(strings.Fields(s.text), " "))
	return filled{}
}

func readForm(form *html.Node) filled {
	f := filled{action: attribute(form, "action"), Values: url.Values{}}
	for control := range form.Descendants() {
		name := attribute(control, "name")
		kind := attribute(control, "type")
		switch {
		case name == "", (kind == "checkbox" || kind == "radio") && !has(control, "checked"):
		case kind == "checkbox" && !has(control, "value"):
			f.Add(name, "on")
		case control.Data == "input", name == "confirmed":
			f.Add(name, attribute(control, "value"))
		case control.Data == "textarea" && control.FirstChild != nil:
			f.Add(name, strings.ReplaceAll(control.FirstChild.Data, "\n", "\r\n"))
		case control.Data == "textarea":
			f.Add(name, "")
		case control.Data == "select":
			f.Add(name, chosen(control))
		}
	}
	return f
}

func chosen(menu *html.Node) string {
	for option := range menu.ChildNodes() {
		if has(option, "selected") {
			return attribute(option, "value")
		}
	}
	return attribute(menu.FirstChild, "value")
}

// with returns a copy of the form with some fields replaced. The arguments are pairs of a name and a value.
func (f filled) with(pairs ...string) filled {
	f.Values = maps.Clone(f.Values)
	for pair := range slices.Chunk(pairs, 2) {
		f.Set(pair[0], pair[1])
	}
	return f
}

// submit sends a form with the CSRF token that the form itself holds.
func (b *browser) submit(f filled, headers ...string) screen {
	b.t.Helper()
	usual := []string{"Content-Type", "application/x-www-form-urlencoded", "Sec-Fetch-Site", "same-origin", "Origin", b.URL}
	return b.send("POST", f.action, f.Encode(), append(usual, headers...)...)
}

// focus returns the element that a browser focuses and scrolls to. There must be just one.
func (s screen) focus() *html.Node {
	s.t.Helper()
	focused := slices.DeleteFunc(slices.Clone(s.elements), func(element *html.Node) bool { return !has(element, "autofocus") })
	if len(focused) != 1 {
		s.t.Fatalf("%s has %d elements that ask for the focus, want 1", s.asked, len(focused))
	}
	return focused[0]
}

// interruptedShard is a shard that can run a function between a router's read and its write.
type interruptedShard struct {
	wire.Shard
	beforePut atomic.Pointer[func() error]
}

func (s *interruptedShard) Put(ctx context.Context, writes []wire.Write) ([]wire.Result, error) {
	if err := s.interrupt(); err != nil {
		return nil, err
	}
	return s.Shard.Put(ctx, writes)
}

func (s *interruptedShard) ChangeRows(ctx context.Context, change wire.RowChange) error {
	if err := s.interrupt(); err != nil {
		return err
	}
	return s.Shard.ChangeRows(ctx, change)
}

func (s *interruptedShard) interrupt() error {
	interrupt := s.beforePut.Swap(nil)
	if interrupt == nil {
		return nil
	}
	return (*interrupt)()
}

// startPair starts two routers of one cluster. The writes of the first can be interrupted.
func startPair(t *testing.T) (first, second site, shard *interruptedShard) {
	t.Helper()
	shard = &interruptedShard{}
	first = startSite(t, func(config *router.Config) { shard.Shard, config.Nodes.Local = config.Nodes.Local, shard })
	catalog, err := wire.ReadCatalog(t.Context(), shard.Shard)
	testkit.Must(t, err)
	node := routertest.Start(t, shardtest.Start(t), func(config *router.Config) {
		config.Nodes.Local = shard.Shard
		config.Catalog = &cluster.Copy{}
		config.Catalog.Adopt(catalog)
	})
	second = site{Node: node, t: t}
	second.Token = first.Token
	second.Client = second.clientOf(first.Token)
	return first, second, shard
}
