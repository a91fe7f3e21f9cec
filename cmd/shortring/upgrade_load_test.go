package main

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"shortring/internal/api"
	"shortring/internal/testkit"
)

const (
	// botAgent is the User-Agent of visits that must not count as clicks.
	botAgent = "curl/8.5.0"

	// siteLoadPause is the rest between two rounds of each of a load's jobs. It keeps the number of links small enough
	// to check them all, and leaves the nodes most of the machine.
	siteLoadPause = 20 * time.Millisecond
)

// siteLoad creates, edits and visits links and tries tokens, over and over, and records in its site what was
// acknowledged. Like a load balancer, it spreads the requests over the nodes that are in service. It never repeats a
// request: any request that fails fails the test, unless the test has called interrupt.
type siteLoad struct {
	site    *site
	visitor *http.Transport
	// stop ends the load, and returns when its last request has been answered.
	stop func()
	// rounds counts the rounds that each job has finished.
	rounds []*atomic.Int64

	mu       sync.Mutex
	backends []*backend
	// interrupting is set once the test is about to kill a node, so that requests may go unanswered.
	interrupting bool
	// interrupted has the writes that went unanswered, in the order in which they were sent.
	interrupted []siteWrite
}

// backend is a node behind the load balancer.
type backend struct {
	node *process
	// author calls the node with the author's token.
	author *api.Client
	// requests counts the requests that are under way.
	requests sync.WaitGroup
}

// siteWrite is a create or an edit. Sending it a second time changes nothing more.
type siteWrite struct {
	// action is the write's name in the audit log.
	action string
	send   func(*api.Client) (api.Link, error)
}

// startSiteLoad starts a load through the given nodes, and returns once it has made some progress.
func startSiteLoad(s *site, nodes ...*process) *siteLoad {
	s.t.Helper()
	l := &siteLoad{site: s, visitor: newVisitor(s.t)}
	eachOf(nodes, l.putBack)
	var steps []func(int) error
	for _, job := range []func(int) error{l.createAndEdit, l.retitlePopular, l.visitPopular, l.tryTokens} {
		rounds := new(atomic.Int64)
		l.rounds = append(l.rounds, rounds)
		steps = append(steps, func(round int) error {
			defer rounds.Add(1)
			time.Sleep(siteLoadPause)
			return l.unlessInterrupted(job(round))
		})
	}
	l.stop = keepDoing(s.t, steps...)
	l.awaitProgress()
	return l
}

// createAndEdit makes a link, visits it and changes its destination, each through the next node. Some links get
// aliases, and the others generated keys.
func (l *siteLoad) createAndEdit(round int) error {
	ctx := l.site.t.Context()
	name := fmt.Sprint("made-", round)
	// Five has no factor in common with the number of nodes, so every node makes links of both kinds.
	wanted := linkWithOptions(name, round%5 < 2)
	link, err := l.write(round, siteWrite{action: "create", send: func(author *api.Client) (api.Link, error) {
		return author.CreateLink(ctx, wanted, name)
	}})
	if err != nil {
		return err
	}
	if err := l.click(round+1, link); err != nil {
		return err
	}

	want := link
	want.LongURL += "/edited"
	want.Revision++
	edited, err := l.write(round+2, siteWrite{action: "edit", send: func(author *api.Client) (api.Link, error) {
		return author.EditLink(ctx, link.Key, api.LinkEdit{LongURL: api.Some(want.LongURL)}, 0)
	}})
	if err != nil {
		return err
	}
	// A node of one release must keep every field that a node of the other release stored.
	want.UpdatedAt, want.UpdatedBy = edited.UpdatedAt, edited.UpdatedBy
	if storedFieldsOf(edited) != storedFieldsOf(want) {
		return fmt.Errorf("an edit gave\n%s\nwant\n%s", storedFieldsOf(edited), storedFieldsOf(want))
	}
	return nil
}

// retitlePopular edits one of the links that the old release made.
func (l *siteLoad) retitlePopular(round int) error {
	link := l.site.popular[round%len(l.site.popular)]
	_, err := l.write(round, siteWrite{action: "edit", send: func(author *api.Client) (api.Link, error) {
		return author.EditLink(l.site.t.Context(), link.Key, api.LinkEdit{Title: api.Some(fmt.Sprint("title ", round))}, 0)
	}})
	return err
}

// visitPopular visits one of the links that the old release made.
func (l *siteLoad) visitPopular(round int) error {
	return l.click(round, l.site.popular[round%len(l.site.popular)])
}

// tryTokens tries the site's valid and revoked tokens on one node.
func (l *siteLoad) tryTokens(round int) error {
	return l.through(round, func(b *backend) error { return l.site.tryTokens(b.node) })
}

// write sends a write through the node whose turn it is, and records the write if it is acknowledged.
func (l *siteLoad) write(turn int, w siteWrite) (link api.Link, err error) {
	err = l.through(turn, func(b *backend) error {
		link, err = w.send(b.author)
		return err
	})
	if err != nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.interrupted = append(l.interrupted, w)
		return link, fmt.Errorf("a link's %s got %d: %w", w.action, problemStatus(err), err)
	}
	l.site.recordWrite(w.action, link)
	return link, nil
}

// click visits a link as a browser, through the node whose turn it is, and wants a redirect to the link's destination.
func (l *siteLoad) click(turn int, link api.Link) error {
	return l.through(turn, func(b *backend) error {
		// The click is recorded first, so that the node never has more clicks than the site has recorded.
		l.site.recordClick(link.ShortURL)
		got, err := visitShortURL(l.site.t.Context(), l.visitor, b.node, link.ShortURL, browserAgent)
		if err == nil && got != (sight{status: http.StatusFound, location: link.LongURL}) {
			return fmt.Errorf("a visit to %s got %+v", link.ShortURL, got)
		}
		return err
	})
}

// through runs a request against one of the nodes that are in service. Successive turns go to successive nodes.
func (l *siteLoad) through(turn int, request func(*backend) error) error {
	l.mu.Lock()
	b := l.backends[turn%len(l.backends)]
	b.requests.Add(1)
	l.mu.Unlock()
	defer b.requests.Done()
	if err := request(b); err != nil {
		return fmt.Errorf("at %s, node %s, which runs %s: %w", time.Now().Format(time.StampMilli), b.node.Node, b.node.Program, err)
	}
	return nil
}

// takeOut sends a node no more requests, and returns when it has answered those that it has.
func (l *siteLoad) takeOut(node *process) {
	l.mu.Lock()
	i := slices.IndexFunc(l.backends, func(b *backend) bool { return b.node == node })
	b := l.backends[i]
	l.backends = slices.Delete(l.backends, i, i+1)
	l.mu.Unlock()
	b.requests.Wait()
}

// putBack puts a node that is ready into service.
func (l *siteLoad) putBack(node *process) {
	b := &backend{node: node, author: node.ClientWith(l.site.author.Secret)}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.backends = append(l.backends, b)
}

// awaitProgress waits until each job has gone through every node that is in service. It ends the test if a request
// has failed.
func (l *siteLoad) awaitProgress() {
	t := l.site.t
	t.Helper()
	const enoughRounds = 8 // This is twice the number of nodes in the largest cluster.
	var goals []int64
	for _, rounds := range l.rounds {
		goals = append(goals, rounds.Load()+enoughRounds)
	}
	for i, rounds := range l.rounds {
		testkit.Eventually(t, "the load goes on", func() bool { return rounds.Load() >= goals[i] || t.Failed() })
	}
	if t.Failed() {
		t.FailNow()
	}
}

// interrupt calls kill while the load is running, and then stops the load. The requests that get no answer do not
// fail the test.
func (l *siteLoad) interrupt(kill func()) {
	l.mu.Lock()
	l.interrupting = true
	l.mu.Unlock()
	kill()
	l.stop()
}

// unlessInterrupted returns a job's error, or nil once the test has begun to kill the node.
func (l *siteLoad) unlessInterrupted(err error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.interrupting {
		return nil
	}
	return err
}

// repeatInterrupted sends a node the writes that got no answer, as a client would after a crash. The killed node may
// or may not have stored each of them. After this call it must have stored each exactly once.
func (l *siteLoad) repeatInterrupted(node *process) {
	l.site.t.Helper()
	author := node.ClientWith(l.site.author.Secret)
	for _, w := range l.interrupted {
		link, err := w.send(author)
		testkit.Must(l.site.t, err)
		l.site.recordWrite(w.action, link)
	}
	l.interrupted = nil
}

// newVisitor returns a transport whose connections are closed when the test ends.
func newVisitor(t *testing.T) *http.Transport {
	t.Helper()
	visitor := &http.Transport{}
	t.Cleanup(visitor.CloseIdleConnections)
	return visitor
}

// visitShortURL asks a node for a short URL. The URL's host is sent only in the Host header, and is never contacted.
func visitShortURL(ctx context.Context, visitor *http.Transport, node *process, shortURL, agent string) (sight, error) {
	short, err := url.Parse(shortURL)
	if err != nil {
		return sight{}, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, node.URL+short.EscapedPath(), nil)
	if err != nil {
		return sight{}, err
	}
	request.Host = short.Host
	request.Header.Set("User-Agent", agent)
	response, err := visitor.RoundTrip(request)
	if err != nil {
		return sight{}, err
	}
	defer response.Body.Close()
	return sight{status: response.StatusCode, location: response.Header.Get("Location")}, nil
}
