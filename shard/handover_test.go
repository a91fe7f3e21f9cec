package shard

import (
	"bytes"
	"context"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"shortring/internal/cluster"
	"shortring/internal/testkit"
	"shortring/internal/wire"
	"shortring/ring"
	"shortring/shard/internal/leader"
	"shortring/shard/internal/state"
)

// pair is a root that holds the keys b1 and b2, and a node for b. Neither does
// its duties, so a test takes each step itself.
type pair struct {
	t          *testing.T
	root, node *replica
}

func openPair(t *testing.T) pair {
	t.Helper()
	root, _ := open(t, testkit.Dir(t))
	testkit.Must(t, wire.WriteCatalog(t.Context(), root, cluster.NewCatalog(root.node)))
	put(t, root, newRecord("b1", 1))
	put(t, root, newRecord("b2", 1))

	folder, err := cluster.OpenFolder(testkit.Dir(t))
	testkit.Must(t, err)
	t.Cleanup(func() { testkit.Must(t, folder.Close()) })
	testkit.Must(t, folder.Enlist("b"))
	config := Config{Folder: folder, Catalog: &cluster.Copy{}, Logger: testkit.Logger(t), Metrics: prometheus.NewRegistry()}
	node, err := openReplica(t.Context(), config)
	testkit.Must(t, err)
	t.Cleanup(func() { testkit.Must(t, node.Close()) })
	return pair{t: t, root: root, node: node}
}

// setJoin begins the join with this id, or cancels it if the id is empty.
func (p pair) setJoin(ctx context.Context, id string) error {
	catalog, err := wire.ChangeCatalog(ctx, p.root, func(catalog *cluster.Catalog) error {
		catalog.Prefixes["b"] = cluster.Prefix{State: cluster.Joining, Nodes: []string{p.node.node}, Group: id}
		if id == "" {
			delete(catalog.Prefixes, "b")
		}
		return nil
	})
	if err == nil {
		p.node.catalog.Adopt(catalog)
		testkit.Eventually(p.t, "the node leads the join's group", func() bool {
			return id == "" || p.node.state.Saved().Group == id && p.node.replicaState().Role == wire.Leader
		})
	}
	return err
}

func (p pair) takeOver(from wire.Shard) error {
	p.node.nodes.Self.ID = p.root.node
	p.node.nodes.Local = from
	return p.node.jobs.TakeOver(p.t.Context(), p.node.catalog.Current())
}

// afterDump is a root on which something happens as soon as a dump is whole.
type afterDump struct {
	wire.Shard
	then func()
}

func (d afterDump) Dump(ctx context.Context, request wire.DumpRequest, to io.Writer) error {
	var whole bytes.Buffer
	if err := d.Shard.Dump(ctx, request, &whole); err != nil {
		return err
	}
	d.then()
	_, err := whole.WriteTo(to)
	return err
}

func TestOldCopyDoesNotCompleteTheSameNodesNextJoin(t *testing.T) {
	p := openPair(t)
	testkit.Must(t, p.setJoin(t.Context(), "first"))
	err := p.takeOver(afterDump{Shard: p.root, then: func() {
		testkit.Must(t, p.setJoin(t.Context(), ""))
		put(t, p.root, newRecord("b1", 2))
		testkit.Must(t, p.setJoin(t.Context(), "second"))
	}})
	wantError(t, "the first join", err, leader.ErrJoinEnded)

	testkit.Must(t, p.takeOver(p.root))
	got, err := wire.Get(t.Context(), p.node, "b1")
	testkit.Must(t, err)
	testkit.Equal(t, "revision", got.Revision, 2)
	testkit.Equal(t, "records", p.node.state.Figures().Totals.Records, 2)
	testkit.Equal(t, "in the ring of b1", p.node.state.Figures().Totals.Rings[ring.Of("b1")], 1)
}

type onWrite func() error

func (f onWrite) Write(part []byte) (int, error) { return len(part), f() }

func TestDumpIsWholeOnlyIfItsKeysStayedFrozen(t *testing.T) {
	p := openPair(t)
	join := wire.DumpRequest{Parked: 'b', Group: "first"}
	wantError(t, "a dump before the join", p.root.Dump(t.Context(), join, nil), leader.ErrJoinEnded)
	long := newRecord("b-long", 1)
	long.URL += strings.Repeat("x", 1<<17) // a frame of its own, so that the dump cannot end before the join does
	put(t, p.root, long)
	testkit.Must(t, p.setJoin(t.Context(), join.Group))
	err := p.root.Dump(t.Context(), join, onWrite(func() error { return p.setJoin(t.Context(), "") }))
	wantError(t, "a dump whose join was cancelled", err, leader.ErrJoinEnded)
}

func TestFreezeWaitsForWritesUnderWay(t *testing.T) {
	p := openPair(t)
	testkit.Must(t, p.root.Commit(t.Context(), []string{"b1"}, func(state.View) (state.Commands, error) {
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		defer cancel()
		if p.setJoin(ctx, "first") == nil {
			t.Error("the prefix froze while a write to it was being decided")
		}
		return nil, nil
	}))
	testkit.Must(t, p.setJoin(t.Context(), "first"))
	_, err := wire.Put(t.Context(), p.root, newRecord("b1", 2))
	wantError(t, "a later write", err, wire.ErrFrozen)
}

func TestOnlyTheHolderOfAPrefixAnswersForIt(t *testing.T) {
	p := openPair(t)
	wantMoved := func(who string, s *replica) {
		t.Helper()
		_, err := wire.Get(t.Context(), s, "b1")
		wantError(t, "a read on "+who, err, wire.ErrMoved)
		_, err = wire.Put(t.Context(), s, newRecord("b1", 1))
		wantError(t, "a write on "+who, err, wire.ErrMoved)
		_, err = s.List(t.Context(), wire.Query{Limit: 10, Prefixes: "b"})
		wantError(t, "a list on "+who, err, wire.ErrMoved)
	}
	wantMoved("a node with no catalog", p.node)
	testkit.Must(t, p.setJoin(t.Context(), "first"))
	wantMoved("a joining node", p.node)
	testkit.Must(t, p.takeOver(p.root))
	wantMoved("the root, with its copy", p.root)
	testkit.Must(t, p.root.jobs.DropHandedOver(t.Context(), p.root.catalog.Current()))
	wantMoved("the root, without it", p.root)
}
