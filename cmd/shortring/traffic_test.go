package main

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"shortring/internal/api"
	"shortring/internal/testkit"
	"shortring/ring"
)

// traffic sends writes and visits through one router while a test causes faults. A visit that fails fails the test. So
// does a write that fails, unless excused is set.
type traffic struct {
	edge
	ledger
	// aliasPrefix is put before each alias that the traffic makes.
	aliasPrefix string
	// While excused is set, a write that gets 503 is retried until it is acknowledged.
	excused        atomic.Bool
	writes, visits atomic.Int64
	stop           func()
}

// trafficPause is the rest between two requests. It keeps the ledger small, and leaves the daemons most of the machine.
const trafficPause = 20 * time.Millisecond

func startTraffic(front edge, aliasPrefix string) *traffic {
	front.t.Helper()
	f := &traffic{edge: front, aliasPrefix: aliasPrefix}
	f.begin()
	return f
}

func (f *traffic) begin() {
	f.t.Helper()
	steady := f.makeLinks("steady", 10)
	f.stop = keepDoing(f.t, f.writeOnce, func(round int) error {
		time.Sleep(trafficPause)
		defer f.visits.Add(1)
		return f.visitOnce(steady[round%len(steady)])
	})
	f.goesOn()
}

// writeOnce makes a link, which must redirect at once. In every other round it then edits the link.
func (f *traffic) writeOnce(round int) error {
	time.Sleep(trafficPause)
	name := fmt.Sprint(f.aliasPrefix, "written-", round)
	wanted := api.NewLink{LongURL: sightOf(name).location, CustomAlias: name}
	if round%3 == 0 {
		wanted.CustomAlias = ""
	}
	link, err := f.write(func() (api.Link, error) { return f.admin.CreateLink(f.t.Context(), wanted, name) })
	if err == nil {
		err = f.visitOnce(link)
	}
	if err == nil && round%2 == 0 {
		_, err = f.write(func() (api.Link, error) {
			return f.admin.EditLink(f.t.Context(), link.Key, api.LinkEdit{LongURL: api.Some(link.LongURL + "/edited")}, 0)
		})
	}
	f.writes.Add(1)
	return err
}

func (f *traffic) write(call func() (api.Link, error)) (api.Link, error) {
	for ; ; time.Sleep(trafficPause) {
		excused := f.excused.Load()
		link, err := call()
		switch {
		case err == nil:
			f.note(link)
			return link, nil
		case problemStatus(err) != http.StatusServiceUnavailable || !excused && !f.excused.Load():
			return link, fmt.Errorf("at %s a write got %d: %w", time.Now().Format(time.StampMilli), problemStatus(err), err)
		}
	}
}

func (f *traffic) visitOnce(link api.Link) error {
	got, err := tryVisit(f.t.Context(), f.visitor, f.router.URL+"/"+link.Key)
	if err == nil && got != (sight{status: http.StatusFound, location: link.LongURL}) {
		err = fmt.Errorf("at %s a visit to %s got %+v", time.Now().Format(time.StampMilli), link.Key, got)
	}
	return err
}

// makeLinks returns new links that nobody has visited.
func (f *traffic) makeLinks(name string, count int) (links []api.Link) {
	f.t.Helper()
	for i := range count {
		alias := fmt.Sprint(f.aliasPrefix, name, "-", i)
		f.insist(func() error {
			link, err := f.admin.CreateLink(f.t.Context(), api.NewLink{LongURL: sightOf(alias).location, CustomAlias: alias}, alias)
			if err == nil {
				f.note(link)
				links = append(links, link)
			}
			return err
		})
	}
	return links
}

// goesOn waits for more writes and visits to succeed.
func (f *traffic) goesOn() {
	f.t.Helper()
	writes, visits := f.writes.Load(), f.visits.Load()
	testkit.Eventually(f.t, "writes and visits go on", func() bool {
		return f.writes.Load() > writes+3 && f.visits.Load() > visits+3 || f.t.Failed()
	})
	if f.t.Failed() {
		f.t.FailNow()
	}
}

// end stops the traffic, and compares the router's links with the ledger.
func (f *traffic) end() {
	f.t.Helper()
	f.goesOn()
	f.stop()
	f.checkAt(f.t, f.router, f.admin)
}

// checkFiles waits until each replica has a file with the acknowledged destination for every active link whose key
// begins with prefix.
func (l *ledger) checkFiles(t *testing.T, prefix string, replicas ...*process) {
	t.Helper()
	for _, replica := range replicas {
		for key, link := range l.links {
			if strings.HasPrefix(key, prefix) && link.State == "active" {
				replica.Await("it has the file of "+key, func() bool {
					content, _ := os.ReadFile(fileOfKey(replica, key))
					return strings.HasPrefix(string(content), link.LongURL+"\n")
				})
			}
		}
	}
}

func fileOfKey(node *process, key string) string {
	return node.Path("data/" + ring.Path(key))
}
