package https

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"net"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/caddyserver/certmagic"

	"shortring/internal/cluster"
)

const (
	// renewCheckInterval also bounds how long a router takes to notice another's renewal.
	renewCheckInterval = time.Minute

	// These pauses follow a failure of the root. certmagic paces the calls to the authority itself.
	firstPause, longestPause = time.Second, 5 * time.Minute
)

// issuer keeps an authority's certificate for each of a changing set of hosts.
type issuer struct {
	cache  *certmagic.Cache
	magic  *certmagic.Config
	acme   *certmagic.ACMEIssuer
	logger *slog.Logger
}

func newIssuer(config Config) *issuer {
	i, log := &issuer{logger: config.Logger}, zapOnto(config.Logger)
	i.cache = certmagic.NewCache(certmagic.CacheOptions{
		GetConfigForCert:   func(certmagic.Certificate) (*certmagic.Config, error) { return i.magic, nil },
		RenewCheckInterval: renewCheckInterval, Logger: log,
	})
	i.magic = certmagic.New(i.cache, certmagic.Config{
		Storage: newStorage(config.Root), LocalCache: newLocalCopy(config.CacheDir), DefaultServerName: config.BaseHost, Logger: log,
		// Both would write under ever new names, and a record is never removed.
		DisableStorageCheck: true, OCSP: certmagic.OCSPConfig{DisableStapling: true},
	})
	// certmagic opens a port for a challenge unless something listens there, so it is given ours.
	host, securePort := hostAndPort(config.Secure)
	_, plainPort := hostAndPort(config.Plain)
	i.acme = certmagic.NewACMEIssuer(i.magic, certmagic.ACMEIssuer{
		CA: config.Directory, Email: config.Email, Agreed: true, Logger: log,
		ListenHost: host, AltHTTPPort: plainPort, AltTLSALPNPort: securePort,
	})
	i.magic.Issuers = []certmagic.Issuer{i.acme}
	return i
}

func hostAndPort(address net.Addr) (string, int) {
	host, digits, _ := net.SplitHostPort(address.String()) // a TCP listener's
	port, _ := strconv.Atoi(digits)
	return host, port
}

// follow takes up and drops hosts as the catalog changes, until the context ends. They come sorted.
func (i *issuer) follow(ctx context.Context, catalogs *cluster.Copy, hostsOf func(*cluster.Catalog) []string) {
	var loads sync.WaitGroup
	defer i.cache.Stop()
	defer loads.Wait()
	for drops := map[string]context.CancelFunc{}; ; {
		catalog, changed := catalogs.Watch()
		hosts := hostsOf(catalog)
		for host, drop := range drops {
			if _, kept := slices.BinarySearch(hosts, host); !kept {
				drop()
				delete(drops, host)
				i.cache.RemoveManaged([]certmagic.SubjectIssuer{{Subject: host}})
			}
		}
		for _, host := range hosts {
			if drops[host] == nil {
				wanted, drop := context.WithCancel(ctx)
				drops[host] = drop
				loads.Go(func() { i.insist(wanted, host) })
			}
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}

// insist returns once the cache holds the host's certificate. From then on the cache renews it.
func (i *issuer) insist(ctx context.Context, host string) {
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		err := i.load(ctx, host)
		if err == nil || ctx.Err() != nil {
			return
		}
		i.logger.Warn("a host has no certificate yet", "host", host, "cause", err, "next_try_in", pause)
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
}

func (i *issuer) load(ctx context.Context, host string) error {
	certificate, err := i.magic.CacheManagedCertificate(ctx, host)
	if errors.Is(err, fs.ErrNotExist) {
		// Despite its name it waits: for whichever router holds the host's lock, or through its own retries.
		if err = i.magic.ObtainCertAsync(ctx, host); err == nil {
			certificate, err = i.magic.CacheManagedCertificate(ctx, host)
		}
	}
	if err == nil && certificate.NeedsRenewal(i.magic) {
		return i.cache.RenewManagedCertificates(ctx) // without waiting for the next check
	}
	return err
}
