package shard

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"shortring/internal/cluster"
	"shortring/internal/link"
	"shortring/internal/peers"
	"shortring/internal/testkit"
	"shortring/internal/wire"
)

// group is replicas of the root in one process, which call each other over
// loopback. In place of gossip, the test hands each new catalog to all of them.
type group struct {
	t *testing.T
	// configure may change a replica's settings at each start.
	configure func(*member, *Config)
	// want holds every acknowledged write.
	want map[string]link.Record
	// rows holds the value of every acknowledged row of the tables that the tests declare.
	rows map[string]string
	// clicked holds every acknowledged click, and batches is the number of the last batch.
	clicked map[string]int64
	batches int64

	mu      sync.Mutex
	members []*member
}

// member is one replica. Its Shard is nil while it is stopped.
type member struct {
	*replica
	group   *group
	id, dir string
	url     atomic.Pointer[string]
	stop    func()
	// cutOff fails every call from and to it, and mute only those that its log makes.
	cutOff, mute atomic.Bool
	// blind fails the calls by which it asks for another's status, unless their context has the key seeing.
	blind atomic.Bool
	// onAnswer, if set, may wrap the answer to a call that it makes.
	onAnswer atomic.Pointer[func(path string, answer io.ReadCloser) io.ReadCloser]
}

// seeing is the key of a context in which even a blind member learns the status of the others.
type seeing struct{}

// startGroup returns a group whose replicas all vote.
func startGroup(t *testing.T, voters int, configure func(*member, *Config)) *group {
	t.Helper()
	g := &group{t: t, configure: configure, want: map[string]link.Record{}, rows: map[string]string{}, clicked: map[string]int64{}}
	founder := g.startMember((*cluster.Folder).Found)
	testkit.Must(t, wire.WriteCatalog(t.Context(), founder, cluster.NewCatalog(founder.id)))
	for range voters - 1 {
		g.add(g.startSpare(), false)
	}
	g.awaitInSync()
	return g
}

// startSpare starts a node that waits to be added.
func (g *group) startSpare() *member {
	g.t.Helper()
	return g.startMember(func(folder *cluster.Folder) error { return folder.Enlist(string(cluster.Root)) })
}

func (g *group) startMember(identify func(*cluster.Folder) error) *member {
	g.t.Helper()
	m := &member{group: g, dir: testkit.Dir(g.t)}
	folder, err := cluster.OpenFolder(m.dir)
	testkit.Must(g.t, err)
	testkit.Must(g.t, errors.Join(identify(folder), folder.Close()))
	m.id = folder.Identity.Node
	g.mu.Lock()
	g.members = append(g.members, m)
	g.mu.Unlock()
	m.start()
	return m
}

// start starts the replica, or starts it again.
func (m *member) start() {
	m.group.t.Helper()
	m.open()
	m.BeginDuties()
}

func (m *member) open() {
	m.group.t.Helper()
	testkit.Must(m.group.t, m.tryOpen())
}

func (m *member) tryOpen() error {
	t := m.group.t
	t.Helper()
	folder, err := cluster.OpenFolder(m.dir)
	testkit.Must(t, err)
	logger := testkit.Logger(t).With("node", m.id)
	config := Config{
		Folder: folder, Catalog: cluster.OpenCopy(folder, logger), Logger: logger, Metrics: prometheus.NewRegistry(),
		Nodes: &wire.Directory{Self: cluster.Member{ID: m.id}, Network: m}, CacheBytes: 1 << 20,
	}
	if m.group.configure != nil {
		m.group.configure(m, &config)
	}
	s, err := openReplica(t.Context(), config)
	if err != nil {
		return errors.Join(err, folder.Close())
	}
	streams, endStreams := context.WithCancel(context.Background())
	calls := http.NewServeMux()
	wire.Serve(streams, calls, s)
	server := httptest.NewServer(calls)
	m.replica = s
	config.Nodes.Local = s
	m.url.Store(&server.URL)
	m.stop = sync.OnceFunc(func() {
		m.url.Store(nil)
		endStreams()
		server.CloseClientConnections()
		server.Close()
		testkit.Must(t, errors.Join(s.Close(), folder.Close()))
		m.replica = nil
	})
	t.Cleanup(m.stop)
	m.group.spreadCatalog()
	return nil
}

// Call implements wire.Network.
func (m *member) Call(ctx context.Context, node, path string, message []byte) (io.ReadCloser, error) {
	m.group.mu.Lock()
	to := m.group.members[slices.IndexFunc(m.group.members, func(other *member) bool { return other.id == node })]
	m.group.mu.Unlock()
	url := to.url.Load()
	if url == nil || m.cutOff.Load() || to.cutOff.Load() || m.mute.Load() && strings.HasSuffix(path, "/replicate") {
		return nil, peers.ErrUnreachable
	}
	if m.blind.Load() && strings.HasSuffix(path, "/status") && ctx.Value(seeing{}) == nil {
		return nil, peers.ErrUnreachable
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, *url+path, bytes.NewReader(message))
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	if wrap := m.onAnswer.Load(); wrap != nil {
		return (*wrap)(path, response.Body), nil
	}
	return response.Body, nil
}

// reachable returns the members that run and are not cut off.
func (g *group) reachable() []*member {
	return slices.DeleteFunc(slices.Clone(g.members), func(m *member) bool { return m.replica == nil || m.cutOff.Load() })
}

func (g *group) spreadCatalog() {
	for _, from := range g.reachable() {
		for _, to := range g.reachable() {
			if catalog := from.catalog.Current(); catalog != nil {
				to.catalog.Adopt(catalog)
			}
		}
	}
}

// leader waits until a member that can be reached leads.
func (g *group) leader() (leader *member) {
	g.t.Helper()
	testkit.Eventually(g.t, "the group has a leader", func() bool {
		for _, leader = range g.reachable() {
			if _, _, err := leader.lead(); err == nil && leader.InCatalogGroup() {
				return true
			}
		}
		return false
	})
	return leader
}

// follower returns a member that can be reached, and does not lead.
func (g *group) follower() *member {
	g.t.Helper()
	leader, all := g.leader(), g.reachable()
	return all[slices.IndexFunc(all, func(m *member) bool { return m != leader })]
}

// change alters the root's entry, which it may be given more than once.
func (g *group) change(alter func(*cluster.Prefix)) {
	g.t.Helper()
	testkit.Eventually(g.t, "the catalog is changed", func() bool {
		_, err := wire.ChangeCatalog(g.t.Context(), g.leader(), func(catalog *cluster.Catalog) error {
			entry := catalog.Prefix(cluster.Root)
			alter(&entry)
			catalog.Prefixes[string(cluster.Root)] = entry
			return nil
		})
		return err == nil
	})
	g.spreadCatalog()
}

// add names the member in the catalog, and does not wait for it.
func (g *group) add(m *member, readOnly bool) {
	g.t.Helper()
	g.change(func(entry *cluster.Prefix) {
		switch {
		case entry.Has(m.id):
		case readOnly:
			entry.ReadOnly = append(entry.ReadOnly, m.id)
		default:
			entry.Nodes = append(entry.Nodes, m.id)
		}
	})
}

// awaitInSync waits until the group is as the catalog wants it, and all of it that can be reached has every write.
func (g *group) awaitInSync() {
	g.t.Helper()
	testkit.Eventually(g.t, "the group is in sync", func() bool {
		leader := g.leader()
		entry, members := leader.entry(), leader.Members()
		return entry.Matches(members.Voters, members.NonVoters) && !slices.ContainsFunc(g.reachable(), func(m *member) bool {
			reported := m.replicaState()
			return entry.Has(m.id) && (reported.Role < wire.Current || reported.Applied != leader.state.Applied() || m.state.Health().IndexesLost)
		})
	})
}

// write stores the next revision of each key, through any change of leader.
func (g *group) write(keys ...string) {
	g.t.Helper()
	records := make([]link.Record, len(keys))
	for i, key := range keys {
		records[i] = newRecord(key, g.want[key].Revision+1)
	}
	testkit.Eventually(g.t, "a write is taken", func() bool {
		return !slices.ContainsFunc(wire.PutAll(g.t.Context(), g.leader(), wire.Writes(records...)), func(answer wire.Answer) bool { return answer.Err != nil })
	})
	for _, record := range records {
		g.want[record.Key] = record
	}
}

// check compares every replica's records, rows, lists, counts and clicks with what was acknowledged.
func (g *group) check() {
	g.t.Helper()
	g.awaitInSync()
	for _, m := range g.reachable() {
		if m.entry().Has(m.id) {
			checkHolds(g.t, m.replica, g.want)
			wantRows(g.t, m.replica, g.rows)
			for key, count := range g.clicked {
				wantClicks(g.t, m.replica, key, count)
			}
		}
	}
}

func numbered(stem string, count int) []string {
	keys := make([]string, count)
	for i := range keys {
		keys[i] = fmt.Sprint(stem, i)
	}
	return keys
}
