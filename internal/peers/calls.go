package peers

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"shortring/internal/cluster"
	"shortring/internal/format"
	"shortring/internal/link"
)

const (
	// MaxMessageBytes bounds one message. It is larger than the largest batch of records and the largest catalog.
	MaxMessageBytes = 64 << 20

	connectTimeout = 2 * time.Second
	headerTimeout  = 10 * time.Second
	idleTimeout    = 90 * time.Second
	drainTimeout   = 5 * time.Second
	idlePerNode    = 16

	// maxUnauthenticated bounds the connections that have not yet shown that they hold the secret.
	maxUnauthenticated = 256

	// clusterHeader and nodeHeader name the cluster and the node that a call is meant for. Every call has them, because
	// an address may have passed to another node with an empty disk, which would otherwise answer that every link is
	// absent.
	clusterHeader = "Shortring-Cluster"
	nodeHeader    = "Shortring-Node"

	// speaksHeader carries the data format that the caller uses (Member.Speaks), and readsHeader the latest format that
	// the caller can read (Member.Reads). Every call has both.
	speaksHeader = "Shortring-Wire"
	readsHeader  = "Shortring-Reads"
)

// ErrUnreachable means that a call did not get to its node, and so did nothing.
var ErrUnreachable = errors.New("its node cannot be reached")

func newClient(secret *cluster.Secret) *http.Client {
	return &http.Client{Transport: &http.Transport{
		DialContext:         (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSClientConfig:     secret.TLSConfig(),
		TLSHandshakeTimeout: connectTimeout,
		MaxIdleConnsPerHost: idlePerNode,
		// The client closes idle connections before the server does, so that no call races with the server's close.
		IdleConnTimeout:    idleTimeout / 2,
		DisableCompression: true,
	}}
}

// Call sends a message to a node, at its last known address, and returns the
// answer, which the caller must close.
func (n *Node) Call(ctx context.Context, node, path string, message []byte) (io.ReadCloser, error) {
	member, found := n.roster.find(node)
	if !found {
		return nil, fmt.Errorf("%w: gossip has not found node %s", ErrUnreachable, node)
	}
	return n.call(ctx, member, path, message)
}

func (n *Node) call(ctx context.Context, to cluster.Member, path string, message []byte) (io.ReadCloser, error) {
	url := "https://" + callAddress(to.Address).String() + path
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(message))
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{
		clusterHeader: {*n.clusterID.Load()},
		nodeHeader:    {to.ID},
		speaksHeader:  {strconv.Itoa(int(n.config.Catalog.Current().ClusterFormat()))},
		readsHeader:   {strconv.Itoa(int(n.self.Reads))},
		"User-Agent":  {""},
	}
	response, err := n.client.Do(request)
	opErr, isOpErr := errors.AsType[*net.OpError](err)
	if isOpErr && opErr.Op == "dial" {
		return nil, fmt.Errorf("%w: %w", ErrUnreachable, opErr)
	}
	if trouble := cluster.SecretTrouble(err); trouble != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnreachable, refusal{trouble})
	}
	if err != nil {
		return nil, err
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	defer response.Body.Close()
	reason, _ := io.ReadAll(io.LimitReader(response.Body, 1024))
	err = errors.New(strings.TrimSpace(string(reason)))
	if response.StatusCode == http.StatusMisdirectedRequest {
		err = fmt.Errorf("%w: %w", ErrUnreachable, err)
	}
	return nil, err
}

func (n *Node) fetchJSON(ctx context.Context, from cluster.Member, path string, value any) error {
	answer, err := n.call(ctx, from, path, nil)
	if err != nil {
		return err
	}
	defer answer.Close()
	return json.NewDecoder(io.LimitReader(answer, MaxMessageBytes)).Decode(value)
}

func (n *Node) serveCalls(mux *http.ServeMux) {
	mux.HandleFunc(helloPath, func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(hello{Self: n.Self(), Members: n.Members()}) // The caller sees any failure.
	})
	mux.HandleFunc(catalogPath, n.serveCatalog)
	n.server = &http.Server{
		Handler: n.guard(mux), TLSConfig: n.config.Secret.TLSConfig(), Protocols: new(http.Protocols),
		ConnState:         KeepNewest(maxUnauthenticated, http.StateActive),
		ReadHeaderTimeout: headerTimeout, IdleTimeout: idleTimeout,
		ErrorLog: slog.NewLogLogger(n.config.Logger.With("part", "cluster").Handler(), slog.LevelDebug),
	}
	// HTTP/1 gives each call a connection of its own, so a long dump holds up no read.
	n.server.Protocols.SetHTTP1(true)
	go func() { n.stop(n.server.ServeTLS(n.listener, "", "")) }()
}

// serveCatalog sends the content of the catalog's record, which has even the members that this release does not know.
// A node that has no catalog sends null. The caller sees any failure as an answer that does not decode.
func (n *Node) serveCatalog(w http.ResponseWriter, _ *http.Request) {
	var record link.Record
	var err error
	if catalog := n.config.Catalog.Current(); catalog != nil {
		record, err = catalog.Record()
	}
	if err == nil {
		_ = json.NewEncoder(w).Encode(record.Content)
	}
}

// fetchCatalog returns a peer's catalog. If the peer has none, the result has the zero version.
func (n *Node) fetchCatalog(ctx context.Context, from cluster.Member) (*cluster.Catalog, error) {
	var record link.Record
	if err := n.fetchJSON(ctx, from, catalogPath, &record.Content); err != nil {
		return nil, err
	}
	return cluster.CatalogIn(record)
}

// guard refuses a call that fails checkCall or comes while the node is stopping, and bounds the size of any other.
func (n *Node) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !n.calls.TryRLock() {
			http.Error(w, "it is stopping", http.StatusMisdirectedRequest)
			return
		}
		defer n.calls.RUnlock()
		if err := n.checkCall(r); err != nil {
			http.Error(w, err.Error(), http.StatusMisdirectedRequest)
			return
		}
		r.Body = http.MaxBytesReader(w, r.Body, MaxMessageBytes)
		next.ServeHTTP(w, r)
	})
}

// checkCall returns why this node must not answer a call, or nil. A hello is always answered, since that is how a node
// learns why it is refused.
func (n *Node) checkCall(r *http.Request) error {
	if r.URL.Path == helloPath {
		return nil
	}
	self := n.Self()
	if r.Header.Get(nodeHeader) != self.ID || r.Header.Get(clusterHeader) != self.Cluster {
		return errors.New("its address now has another node or cluster")
	}
	// A header that is missing reads as 0, which stands for the first format.
	speaks, _ := strconv.Atoi(r.Header.Get(speaksHeader))
	reads, _ := strconv.Atoi(r.Header.Get(readsHeader))
	if formatMismatch(self, cluster.Member{Speaks: format.Number(speaks), Reads: format.Number(reads)}) != nil {
		needed := max(int(self.Speaks), speaks)
		return fmt.Errorf("the cluster has format %d, which one of the two nodes cannot read; upgrade that node", needed)
	}
	return nil
}

func (n *Node) stopServing() (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), drainTimeout)
	defer cancel()
	if n.server.Shutdown(ctx) != nil {
		err = n.server.Close()
	}
	return err
}
