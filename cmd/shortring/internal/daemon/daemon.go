// Package daemon wires the parts of a node together, starts them in order, and
// stops them in reverse.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"shortring/internal/cluster"
	"shortring/internal/mirror"
	"shortring/internal/wire"
	"shortring/router"
	"shortring/shard"
)

// drainTimeout outlasts the slowest request that is still served.
const drainTimeout = 25 * time.Second

// errStillServing ends a stop early: what requests still use must stay open.
var errStillServing = errors.New("gave up waiting for requests to end")

// Config describes a node.
type Config struct {
	// Release is the binary's version.
	Release       string
	Data          string
	MetricsListen string
	// NoInit refuses to found a cluster in an empty folder.
	NoInit bool
	// AdminToken is the founder's first token. If it is empty, one is made.
	AdminToken string
	// SignInLink asks for Node.SignInURL.
	SignInLink bool
	// Prefix is the one that the node's shard is for. If it is empty, an existing
	// folder says which, and a new one is the root's.
	Prefix string
	// Shard holds the shard's settings, or is nil if the node has no shard.
	Shard *shard.Config
	// CacheBytes is shared between the shard and the router. 0 leaves each its default.
	CacheBytes int64
	Network    Network
	// Listen is where the router listens. If it is empty, the node has no router.
	Listen string
	// TLSListen is where it also speaks HTTPS, if anywhere.
	TLSListen string
	// Router holds the router's settings. Start fills in its connections to the rest.
	Router router.Config
	Logger *slog.Logger
}

func (c Config) cacheShare() int64 {
	if c.Shard != nil && c.Listen != "" {
		return c.CacheBytes / 2
	}
	return c.CacheBytes
}

// Node is a running node.
type Node struct {
	// URL is where this machine reaches the router.
	URL string
	// TLSAddress is empty unless the router speaks HTTPS.
	TLSAddress string
	// ConsoleURL is empty unless the router has a console. SignInURL signs the admin in to it, once.
	ConsoleURL, SignInURL string
	// MetricsURL is empty unless a metrics port was asked for.
	MetricsURL string
	// ClusterAddress is empty unless a cluster port was asked for.
	ClusterAddress string
	// Founded says that this start made the cluster.
	Founded bool

	config  Config
	folder  *cluster.Folder
	shard   wire.Replica
	catalog *cluster.Copy
	nodes   wire.Directory
	metrics *prometheus.Registry
	failed  chan error
	stops   []func() error
}

// Start returns once the node serves.
func Start(ctx context.Context, config Config) (*Node, error) {
	n := &Node{config: config, metrics: prometheus.NewRegistry(), failed: make(chan error, 1)}
	n.metrics.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	if err := n.start(ctx); err != nil {
		return nil, errors.Join(err, n.Stop())
	}
	return n, nil
}

func (n *Node) start(ctx context.Context) error {
	if err := n.config.check(); err != nil {
		return err
	}
	if err := n.openFolder(); err != nil {
		return err
	}
	n.catalog = cluster.OpenCopy(n.folder, n.config.Logger)

	// Ports come before data, so that a taken one founds nothing.
	public, err := n.listen("--listen", n.config.Listen)
	if err != nil {
		return err
	}
	secure, err := n.listen("--tls-listen", n.config.TLSListen)
	if err != nil {
		return err
	}
	monitor, err := n.startMonitor()
	if err != nil {
		return err
	}
	if err := n.claimFolder(); err != nil {
		return err
	}
	if err := n.listenToCluster(); err != nil {
		return err
	}
	if err := n.raiseFormat(); err != nil {
		return err
	}
	if public != nil {
		n.nodes.Mirror = mirror.OpenCopy(n.folder.Path(cluster.MirrorFile), n.config.Logger)
	}
	n.recoverCatalog(ctx)
	if n.config.Shard != nil {
		err = n.startShard(ctx)
	}
	if n.nodes.Peers != nil {
		n.stops = append(n.stops, n.nodes.Peers.Close) // before the shard, whose calls it serves
	}
	if err != nil {
		return err
	}
	if err := n.joinCluster(); err != nil {
		return err
	}
	if n.shard != nil {
		if err := n.beginDuties(ctx); err != nil {
			return err
		}
		n.awaitFormat(ctx)
	}
	if public != nil {
		if err := n.startRouter(ctx, public, secure); err != nil {
			return err
		}
	}
	monitor.ready.Store(true)
	n.stops = append(n.stops, func() error { monitor.ready.Store(false); return nil })
	return nil
}

// listen returns nil for an empty address.
func (n *Node) listen(flag, address string) (net.Listener, error) {
	if address == "" {
		return nil, nil
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	n.stops = append(n.stops, func() error {
		_ = listener.Close() // its server has closed it, if it came that far
		return nil
	})
	return patientListener{listener}, nil
}

func (n *Node) startShard(ctx context.Context) (err error) {
	config := *n.config.Shard
	config.Folder, config.Catalog, config.Logger, config.Metrics = n.folder, n.catalog, n.config.Logger, n.metrics
	config.CacheBytes, config.Nodes, config.Fail = n.config.cacheShare(), &n.nodes, n.fail
	hadCatalog := n.catalog.Current() != nil
	if n.shard, err = shard.Open(ctx, config); err != nil {
		return err
	}
	n.stops = append(n.stops, n.shard.Close)
	n.nodes.Local = n.shard
	if n.nodes.Peers == nil && !hadCatalog {
		if err := n.mayRunAlone(); err != nil {
			return err
		}
	}
	if !n.folder.Identity.Founder {
		return nil
	}
	return n.foundCluster(ctx)
}

func (n *Node) startRouter(ctx context.Context, listener, secure net.Listener) error {
	config := n.config.Router
	config.Listener, config.MaxConnections, config.Nodes, config.Catalog = listener, connectionLimit(), &n.nodes, n.catalog
	config.Logger, config.Metrics = n.config.Logger, n.metrics
	config.CacheBytes, config.SpoolFile = n.config.cacheShare(), n.folder.Path(cluster.SpoolFile)
	if config.TLSListener, config.TLS.CacheDir = secure, n.folder.Path(cluster.CertificatesDir); secure != nil {
		n.TLSAddress = secure.Addr().String()
	}
	edge, err := router.New(config)
	if err != nil {
		return err
	}
	n.URL = localURL(listener)
	if err := n.folder.WriteLine(cluster.AddressFile, n.URL); err != nil {
		n.config.Logger.Warn("commands will need --server, since the address cannot be saved", "cause", err)
	}
	if cluster.Service(config.Only) != cluster.OnlyRedirects {
		n.ConsoleURL = n.URL + "/admin"
	}
	if n.config.SignInLink {
		if secret, err := n.adminSecret(ctx); err != nil {
			n.config.Logger.Warn("there is no sign-in link", "cause", err)
		} else {
			n.SignInURL = n.URL + edge.OneTimePath(secret)
		}
	}
	n.serve(edge.Serve, edge.Shutdown)
	return nil
}

// serve runs a server until Stop, which drains it.
func (n *Node) serve(run func() error, shutdown func(context.Context) error) {
	go func() { n.fail(errors.Join(errors.New("a server stopped by itself"), run())) }()
	n.stops = append(n.stops, func() error {
		ctx, cancel := context.WithTimeout(context.Background(), drainTimeout)
		defer cancel()
		if err := shutdown(ctx); err != nil {
			return fmt.Errorf("%w: %w", errStillServing, err)
		}
		return nil
	})
}

// fail ends Run, if it has not ended yet.
func (n *Node) fail(cause error) {
	select {
	case n.failed <- cause:
	default:
	}
}

// Identity returns who the node is.
func (n *Node) Identity() cluster.Identity {
	return n.folder.Identity
}

// Run serves until the context ends or a server fails, and then stops the node.
func (n *Node) Run(ctx context.Context) (err error) {
	select {
	case <-ctx.Done():
	case err = <-n.failed:
	}
	n.config.Logger.Info("stopping")
	if err = errors.Join(err, n.Stop()); err == nil {
		n.config.Logger.Info("stopped")
	}
	return err
}

// Stop drains requests and closes everything.
func (n *Node) Stop() (err error) {
	for _, stop := range slices.Backward(n.stops) {
		if err = errors.Join(err, stop()); errors.Is(err, errStillServing) {
			break
		}
	}
	n.stops = nil
	return err
}

func localURL(listener net.Listener) string {
	host, port, _ := net.SplitHostPort(listener.Addr().String())
	if net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	return "http://" + net.JoinHostPort(host, port)
}
