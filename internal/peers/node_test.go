package peers

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/memberlist"

	"shortring/internal/cluster"
	"shortring/internal/format"
	"shortring/internal/testkit"
)

const anyPort = "127.0.0.1:0"

func secretOf(t *testing.T, lines ...string) *cluster.Secret {
	t.Helper()
	path := filepath.Join(testkit.Dir(t), cluster.SecretFile)
	testkit.Must(t, cluster.WriteFile(path, []byte(strings.Join(lines, "\n"))))
	secret, err := cluster.ReadSecret(path)
	testkit.Must(t, err)
	return secret
}

// configOf describes a founder, or with seeds a router.
func configOf(t *testing.T, secret *cluster.Secret, seeds ...string) Config {
	t.Helper()
	folder, err := cluster.OpenFolder(testkit.Dir(t))
	testkit.Must(t, err)
	t.Cleanup(func() { testkit.Must(t, folder.Close()) })
	config := Config{
		Folder: folder, Catalog: &cluster.Copy{}, Secret: secret, Listen: anyPort, Seeds: seeds,
		Reads: format.Latest, Logger: testkit.Logger(t),
	}
	if len(seeds) > 0 {
		testkit.Must(t, folder.Enlist(""))
	} else {
		testkit.Must(t, folder.Found())
		config.Catalog.Adopt(cluster.NewCatalog(folder.Identity.Node))
	}
	return config
}

func listen(t *testing.T, config Config) *Node {
	t.Helper()
	node, err := Listen(config)
	testkit.Must(t, err)
	t.Cleanup(func() { testkit.Must(t, node.Close()) })
	return node
}

func start(t *testing.T, config Config) *Node {
	t.Helper()
	node := listen(t, config)
	testkit.Must(t, node.Start(http.NewServeMux()))
	return node
}

func addressOf(node *Node) string {
	return node.Self().Address.String()
}

func awaitCatalog(t *testing.T, node *Node) {
	t.Helper()
	testkit.Eventually(t, "the node has a catalog", func() bool { return node.config.Catalog.Current() != nil })
}

func TestJoinIsRefusedWithTheReason(t *testing.T) {
	t.Parallel()
	ours, theirs := rand.Text(), rand.Text()
	root := start(t, configOf(t, secretOf(t, ours)))
	for _, c := range []struct {
		words   string
		secrets []string
		reads   format.Number
	}{
		{"its cluster has format 2, and this node reads formats up to 1", []string{ours}, format.First},
		{"another cluster secret", []string{theirs}, format.Latest},
		{"does not accept the first secret", []string{theirs, ours}, format.Latest},
	} {
		config := configOf(t, secretOf(t, c.secrets...), addressOf(root))
		config.Reads = c.reads
		node := listen(t, config)
		if err := node.Start(http.NewServeMux()); err == nil || !strings.Contains(err.Error(), c.words) {
			t.Errorf("Start = %v, want %q", err, c.words)
		}
		testkit.Equal(t, "the cluster that the folder is bound to", node.Self().Cluster, "")
	}
	testkit.Equal(t, "members", len(root.Members()), 1)
}

func TestSeedThatComesLateStillRefuses(t *testing.T) {
	t.Parallel()
	seed := configOf(t, secretOf(t, rand.Text()))
	seed.Listen = testkit.OwnAddress(t)
	early := start(t, configOf(t, secretOf(t, rand.Text()), seed.Listen))
	start(t, seed)
	testkit.Eventually(t, "the early node stops", func() bool { return early.Stopping().Err() != nil })
	testkit.Equal(t, "it stopped over the secret", errors.Is(context.Cause(early.Stopping()), cluster.ErrWrongSecret), true)
}

// This is how a partition ends that has outlasted memberlist's memory.
func TestPeerThatGossipHasForgottenIsJoinedAgain(t *testing.T) {
	t.Parallel()
	secret := secretOf(t, rand.Text())
	near, far := configOf(t, secret), configOf(t, secret)
	far.Listen = testkit.OwnAddress(t)
	far.Folder.Identity.Cluster = near.Folder.Identity.Cluster
	saved := []cluster.Member{{ID: far.Folder.Identity.Node, Address: netip.MustParseAddrPort(far.Listen)}}
	testkit.Must(t, near.Folder.WriteJSON(cluster.PeersFile, saved))
	// Not being alone, the near side has no other reason to look for peers.
	awaitCatalog(t, start(t, configOf(t, secret, addressOf(start(t, near)))))

	returned := start(t, far)
	testkit.Eventually(t, "the sides meet", func() bool { return len(returned.Members()) == 3 })
}

func TestEverySecretInTheFileIsAccepted(t *testing.T) {
	t.Parallel()
	old, next := rand.Text(), rand.Text()
	root := start(t, configOf(t, secretOf(t, old, next)))
	// Gossip must bring the catalog's revision, and TLS the catalog.
	awaitCatalog(t, start(t, configOf(t, secretOf(t, next, old), addressOf(root))))
}

func TestGossipKeepsOutAnotherClusterWithTheSameSecret(t *testing.T) {
	t.Parallel()
	secret := secretOf(t, rand.Text())
	one, other := start(t, configOf(t, secret)), start(t, configOf(t, secret))
	_, err := one.gossip.Join([]string{addressOf(other)})
	testkit.Must(t, err)
	testkit.Equal(t, "members", len(one.Members()), 1)
}

func TestCallPortTakesOnlyTheClustersCertificate(t *testing.T) {
	t.Parallel()
	secret := secretOf(t, rand.Text())
	root := start(t, configOf(t, secret))
	greets := func(scheme string, certificates ...tls.Certificate) bool {
		transport := &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true, Certificates: certificates}}
		defer transport.CloseIdleConnections()
		response, err := (&http.Client{Transport: transport}).Get(scheme + "://" + callAddress(root.Self().Address).String() + helloPath)
		if err != nil {
			return false
		}
		defer response.Body.Close()
		return response.StatusCode == http.StatusOK
	}
	foreign := secretOf(t, rand.Text()).TLSConfig().Certificates[0]
	testkit.Equal(t, "with our certificate", greets("https", secret.TLSConfig().Certificates[0]), true)
	testkit.Equal(t, "with none", greets("https"), false)
	testkit.Equal(t, "with another cluster's", greets("https", foreign), false)
	wrongKey := tls.Certificate{Certificate: secret.TLSConfig().Certificates[0].Certificate, PrivateKey: foreign.PrivateKey}
	testkit.Equal(t, "with ours but not its key", greets("https", wrongKey), false)
	testkit.Equal(t, "in plain HTTP", greets("http"), false)
}

// A write that is known not to have arrived may go to another prefix.
func TestCallToAnAddressThatAnotherNodeHasTakenIsUnreachable(t *testing.T) {
	t.Parallel()
	secret := secretOf(t, rand.Text())
	caller := start(t, configOf(t, secret))
	for name, usurper := range map[string]Config{
		"node":    configOf(t, secret, addressOf(caller)),
		"cluster": configOf(t, secret),
		"secret":  configOf(t, secretOf(t, rand.Text())),
	} {
		former := cluster.Member{ID: cluster.NewID(), Address: start(t, usurper).Self().Address}
		if err := caller.fetchJSON(t.Context(), former, catalogPath, new(cluster.Catalog)); !errors.Is(err, ErrUnreachable) {
			t.Errorf("with another %s there, the call ended in %v", name, err)
		}
	}
}

func TestPlainMemberlistCannotJoin(t *testing.T) {
	t.Parallel()
	root := start(t, configOf(t, secretOf(t, rand.Text())))
	config := memberlist.DefaultLocalConfig()
	config.BindAddr = "127.0.0.1"
	config.BindPort = 0
	config.Logger = log.New(io.Discard, "", 0)
	plain, err := memberlist.Create(config)
	testkit.Must(t, err)
	defer func() { testkit.Must(t, plain.Shutdown()) }()
	_, err = plain.Join([]string{addressOf(root)})
	testkit.Equal(t, "it joined", err == nil, false)
	testkit.Equal(t, "the members that it knows", plain.NumMembers(), 1)
}

func TestGossipPacketsHoldNoNodeID(t *testing.T) {
	t.Parallel()
	secret := secretOf(t, rand.Text())
	config := configOf(t, secret)
	config.Listen = testkit.OwnAddress(t)
	config.Advertise = testkit.OwnAddress(t)
	// The root says that it is at this socket, so its peer's packets come here.
	tap, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(netip.MustParseAddrPort(config.Advertise)))
	testkit.Must(t, err)
	defer func() { testkit.Must(t, tap.Close()) }()
	root, peer := start(t, config), start(t, configOf(t, secret, config.Listen))

	testkit.Must(t, tap.SetReadDeadline(time.Now().Add(time.Minute)))
	buffer := make([]byte, 1<<16)
	// Five packets always include a probe, which is too short for compression to hide an id in it.
	for range 5 {
		size, err := tap.Read(buffer)
		testkit.Must(t, err)
		if slices.ContainsFunc([]*Node{root, peer}, func(n *Node) bool { return bytes.Contains(buffer[:size], []byte(n.self.ID)) }) {
			t.Fatalf("a packet names a node: %q", buffer[:size])
		}
	}
}

// lines is a log that a test can count.
type lines chan string

func (l lines) Write(line []byte) (int, error) {
	l <- string(line)
	return len(line), nil
}

func TestTroubleWithAPeerIsLoggedOnce(t *testing.T) {
	t.Parallel()
	stranger, logged := start(t, configOf(t, secretOf(t, rand.Text()))), make(lines, 100)
	config := configOf(t, secretOf(t, rand.Text()))
	config.Logger = slog.New(slog.NewTextHandler(logged, &slog.HandlerOptions{Level: slog.LevelWarn}))
	testkit.Must(t, config.Folder.WriteJSON(cluster.PeersFile, []cluster.Member{stranger.Self()}))
	node := listen(t, config)
	for range 3 {
		testkit.Must(t, node.joinAbsent(false))
	}
	if len(logged) != 1 || !strings.Contains(<-logged, cluster.ErrWrongSecret.Error()) {
		t.Errorf("want one line, about the secret; %d are left", len(logged))
	}
}

func TestClosedNodeIgnoresLaterGossip(t *testing.T) {
	t.Parallel()
	node, err := Listen(configOf(t, secretOf(t, rand.Text())))
	testkit.Must(t, err)
	testkit.Must(t, node.Close())
	delegate{node}.NotifyLeave(&memberlist.Node{Meta: []byte(`{"id": "suspected"}`)})
	_, noted := node.roster.find("suspected")
	testkit.Equal(t, "the gossip was recorded", noted, false)
}
