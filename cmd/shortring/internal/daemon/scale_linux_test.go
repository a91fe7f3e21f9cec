package daemon

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"shortring/internal/api"
	"shortring/internal/cluster"
	"shortring/internal/testkit"
	"shortring/ring"
	"shortring/shard"
)

const (
	convergeTimeout = 3 * time.Minute

	// gossipQuietTime is how long the benchmark waits for gossip to stop repeating the news of the last catalog.
	gossipQuietTime = 30 * time.Second

	// idleWindow is how long the idle traffic is measured. In a cluster this large, a node exchanges its full state
	// with another node once in that time.
	idleWindow = time.Minute
)

// BenchmarkAllPrefixes runs a shard for every prefix in this process. It runs a router in another process, so that the
// router can be measured by itself. It prints a Markdown table; ops/bench/README.md gives the method.
func BenchmarkAllPrefixes(b *testing.B) {
	binary := testkit.Binary(b)
	gossip := countGossip(b)
	c := &fullCluster{b: b, dir: testkit.Dir(b), token: cluster.NewSecret()}
	b.Cleanup(c.stop)

	table := "\n| 62 prefixes and a router | figure |\n| --- | --- |\n"
	row := func(name, format string, value float64) { table += fmt.Sprintf("| %s | "+format+" |\n", name, value) }
	start := time.Now()
	c.startShards()
	c.startRouter(binary)
	row("all nodes started, after", "%.1f s", time.Since(start).Seconds())
	c.await("every node sees every node", c.allSeeAll)
	row("every node sees every node, after", "%.1f s", time.Since(start).Seconds())
	c.addPrefixes()
	c.await("every prefix answers", c.allAnswer)
	row("all prefixes added and answering, after", "%.1f s", time.Since(start).Seconds())
	c.visitLinks()
	c.await("every node has the newest catalog", c.allAgree)

	time.Sleep(gossipQuietTime)
	gossipBefore, callsBefore := gossip.bytes.Load(), c.callTraffic()
	time.Sleep(idleWindow)
	gossipAfter, callsAfter := gossip.bytes.Load(), c.callTraffic()
	each := idleWindow.Seconds() * float64(len(c.shards))
	withRouter, amongShards := callsAfter.since(callsBefore)
	row("idle gossip, sent by a node", "%.0f B/s", float64(gossipAfter-gossipBefore)/each)
	row("idle change stream, a shard to a router", "%.0f B/s", float64(withRouter)/each)
	row("idle calls among shards, a node", "%.0f B/s", float64(amongShards)/each)
	row("router's resident memory", "%.0f MiB", c.routerMiB())
	testkit.Must(b, errors.Join(c.allSeeAll(), c.allAnswer()))
	fmt.Println(table)
	b.ReportMetric(0, "ns/op") // This hides ns/op, since the benchmark waits for most of its time.
}

// fullCluster is a cluster with a shard for every prefix, and one router. The first of its shards is the root.
type fullCluster struct {
	b          *testing.B
	dir, token string
	shards     []*Node
	router     *exec.Cmd
	url        string
	client     *api.Client
}

func (c *fullCluster) startShards() {
	logger := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
	c.shards = make([]*Node, ring.Count)
	start := func(i int, config Config) (err error) {
		config.Prefix = ring.Alphabet[i : i+1]
		config.Shard = &shard.Config{}
		// The folders have numbers for names, since a filesystem may not tell prefix a from prefix A.
		config.Data = filepath.Join(c.dir, strconv.Itoa(i))
		config.Network.Listen = "127.0.0.1:0"
		config.Logger = logger.With("shard", config.Prefix)
		c.shards[i], err = Start(c.b.Context(), config)
		return err
	}
	testkit.Must(c.b, start(0, Config{AdminToken: c.token}))
	joining := Config{Network: Network{Join: []string{c.shards[0].ClusterAddress}, SecretFile: c.secretFile()}}
	var starts errgroup.Group
	for i := 1; i < ring.Count; i++ {
		starts.Go(func() error { return start(i, joining) })
	}
	testkit.Must(c.b, starts.Wait())
}

func (c *fullCluster) secretFile() string {
	return c.shards[0].folder.Path(cluster.SecretFile)
}

func (c *fullCluster) startRouter(binary string) {
	data := filepath.Join(c.dir, "router")
	router := exec.Command(binary, "router", "--data", data, "--listen", "127.0.0.1:0", "--log-level", "warn",
		"--cluster-listen", "127.0.0.1:0", "--join", c.shards[0].ClusterAddress, "--secret-file", c.secretFile())
	// With no environment, no SHORTRING_ variable changes what is measured.
	router.Env = []string{}
	router.Stderr = os.Stderr
	router.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	testkit.Must(c.b, router.Start())
	c.router = router
	c.await("the router listens", func() error {
		line, err := os.ReadFile(filepath.Join(data, cluster.AddressFile))
		c.url = strings.TrimSpace(string(line))
		return err
	})
	c.client = api.NewClient(c.url, c.token)
	c.b.Cleanup(c.client.Close)
}

// stop ends the router, and then all shards at the same time, since each shard waits a while for gossip to spread that
// it leaves.
func (c *fullCluster) stop() {
	var stops errgroup.Group
	if c.router != nil {
		if err := errors.Join(c.router.Process.Signal(syscall.SIGTERM), c.router.Wait()); err != nil {
			c.b.Errorf("stop the router: %v", err)
		}
	}
	for _, node := range c.shards {
		if node != nil {
			stops.Go(node.Stop)
		}
	}
	testkit.Must(c.b, stops.Wait())
}

func (c *fullCluster) await(what string, check func() error) {
	deadline := time.Now().Add(convergeTimeout)
	for err := check(); err != nil; err = check() {
		if time.Now().After(deadline) {
			c.b.Fatalf("gave up waiting until %s: %v", what, err)
		}
		time.Sleep(50 * time.Millisecond)
	}
}

func (c *fullCluster) allSeeAll() error {
	all := len(c.shards) + 1
	for _, node := range c.shards {
		if alive := slices.DeleteFunc(node.nodes.Members(), func(m cluster.Member) bool { return !m.Alive() }); len(alive) != all {
			return fmt.Errorf("shard %s sees %d nodes", node.config.Prefix, len(alive))
		}
	}
	status, err := c.client.Status(c.b.Context())
	if alive := slices.DeleteFunc(status.Nodes, func(n api.Node) bool { return !n.Alive }); err == nil && len(alive) != all {
		return fmt.Errorf("the router sees %d nodes", len(alive))
	}
	return err
}

// addPrefixes adds each prefix in turn, without waiting for the handover of the previous one.
func (c *fullCluster) addPrefixes() {
	c.await("404s may be asked for at will", func() error {
		_, err := c.client.SetLimit(c.b.Context(), "guessing", api.LimitFields{Off: true})
		return err
	})
	for _, node := range c.shards[1:] {
		// A root that is short of CPU may time out. The call is safe to repeat, and the router logs each failure.
		c.await("a prefix is added", func() error {
			_, err := c.client.AddPrefix(c.b.Context(), api.NewPrefix{Prefix: node.config.Prefix, Nodes: []string{node.ClusterAddress}})
			return err
		})
	}
}

func (c *fullCluster) allAnswer() error {
	if joining := c.shards[0].catalog.Current().InState(cluster.Joining); len(joining) > 0 {
		return fmt.Errorf("prefixes %s are joining", joining)
	}
	status, err := c.client.Status(c.b.Context())
	if err != nil {
		return err
	}
	if !status.Healthy || len(status.Prefixes) != ring.Count {
		return fmt.Errorf("the router reports %+v", status.Prefixes)
	}
	// A shard answers "absent", and so the router 404, only once the shard knows that it holds the prefix.
	for _, prefix := range ring.Alphabet {
		if err := c.visit(string(prefix)+"-absent", http.StatusNotFound, ""); err != nil {
			return err
		}
	}
	return nil
}

func (c *fullCluster) allAgree() error {
	newest := c.shards[0].catalog.Version().Revision
	for _, node := range c.shards {
		if held := node.catalog.Version().Revision; held != newest {
			return fmt.Errorf("shard %s has revision %d of %d", node.config.Prefix, held, newest)
		}
	}
	return nil
}

// visitLinks makes and visits a link on each prefix, and checks that the prefix's own shard stores the link.
func (c *fullCluster) visitLinks() {
	for i, node := range c.shards {
		// The keys differ in more than letter case, or the creates would be refused.
		key, url := fmt.Sprintf("%s-link-%d", node.config.Prefix, i), fmt.Sprint("https://example.com/", i)
		_, err := c.client.CreateLink(c.b.Context(), api.NewLink{LongURL: url, CustomAlias: key}, "")
		testkit.Must(c.b, err)
		testkit.Must(c.b, c.visit(key, http.StatusFound, url))
		results, err := node.shard.Get(c.b.Context(), []string{key})
		testkit.Must(c.b, err)
		testkit.Must(c.b, results[0].Err)
	}
}

// visit returns an error unless a key gets the status and the location. It never follows a redirect, so no request
// leaves this machine.
func (c *fullCluster) visit(key string, status int, location string) error {
	ctx, cancel := context.WithTimeout(c.b.Context(), 10*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodHead, c.url+"/"+key, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != status || response.Header.Get("Location") != location {
		return fmt.Errorf("/%s got %d %q, not %d %q", key, response.StatusCode, response.Header.Get("Location"), status, location)
	}
	return nil
}

func (c *fullCluster) routerMiB() float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", c.router.Process.Pid))
	testkit.Must(c.b, err)
	found := regexp.MustCompile(`VmRSS:\s+(\d+) kB`).FindSubmatch(status)
	if found == nil {
		c.b.Fatal("the router has exited")
	}
	kib, err := strconv.ParseFloat(string(found[1]), 64)
	testkit.Must(c.b, err)
	return kib / 1024
}
