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
	// renewCheckInterval is how often certificates are checked for renewal. It is therefore also the longest that a
	// router takes to notice that another router has renewed one.
	renewCheckInterval = time.Minute

	// After a failure to load or store a certificate on the root, the pause before a retry doubles from firstPause to
	// longestPause. certmagic spaces out its own retries of calls to the authority.
	firstPause   = time.Second
	longestPause = 5 * time.Minute
)

// issuer obtains and renews an ACME certificate for each host in a set that changes over time.
type issuer struct {
	cache  *certmagic.Cache
	magic  *certmagic.Config
	acme   *certmagic.ACMEIssuer
	logger *slog.Logger
}

func newIssuer(config Config) *issuer {
	i := &issuer{logger: config.Logger}
	log := newZapLogger(config.Logger)
	i.cache = certmagic.NewCache(certmagic.CacheOptions{
		GetConfigForCert:   func(certmagic.Certificate) (*certmagic.Config, error) { return i.magic, nil },
		RenewCheckInterval: renewCheckInterval, Logger: log,
	})
	i.magic = certmagic.New(i.cache, certmagic.Config{
		Storage:           newStorage(config.Root),
		LocalCache:        newLocalCopy(config.CacheDir),
		DefaultServerName: config.BaseHost,
		Logger:            log,
		// The storage check and OCSP stapling are off because both keep writing under new names, and a record on the
		// root is never removed.
		DisableStorageCheck: true, OCSP: certmagic.OCSPConfig{DisableStapling: true},
	})
	// Give certmagic the router's own ports. It opens a port for a challenge unless something already listens there.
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
	host, digits, _ := net.SplitHostPort(address.String()) // A TCP listener's address always parses.
	port, _ := strconv.Atoi(digits)
	return host, port
}

// manageHosts starts and stops managing hosts' certificates as the catalog changes, until the context ends. hostsOf
// must return the hosts sorted.
func (i *issuer) manageHosts(ctx context.Context, catalogs *cluster.Copy, hostsOf func(*cluster.Catalog) []string) {
	var loads sync.WaitGroup
	defer i.cache.Stop()
	defer loads.Wait()
	cancels := map[string]context.CancelFunc{}
	for {
		catalog, changed := catalogs.Watch()
		hosts := hostsOf(catalog)
		for host, cancel := range cancels {
			_, kept := slices.BinarySearch(hosts, host)
			if !kept {
				cancel()
				delete(cancels, host)
				i.cache.RemoveManaged([]certmagic.SubjectIssuer{{Subject: host}})
			}
		}
		for _, host := range hosts {
			if cancels[host] == nil {
				hostCtx, cancel := context.WithCancel(ctx)
				cancels[host] = cancel
				loads.Go(func() { i.loadWithRetries(hostCtx, host) })
			}
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}

// loadWithRetries retries until the cache holds the host's certificate or the context ends. Once the cache holds a
// certificate, the cache renews it.
func (i *issuer) loadWithRetries(ctx context.Context, host string) {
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

// load puts the host's certificate into the cache. It first obtains a certificate from the authority if none is stored.
func (i *issuer) load(ctx context.Context, host string) error {
	certificate, err := i.magic.CacheManagedCertificate(ctx, host)
	if errors.Is(err, fs.ErrNotExist) {
		// Despite its name, ObtainCertAsync blocks. It waits for any other router that holds the host's lock, and
		// during its own retries.
		err = i.magic.ObtainCertAsync(ctx, host)
		if err == nil {
			certificate, err = i.magic.CacheManagedCertificate(ctx, host)
		}
	}
	if err == nil && certificate.NeedsRenewal(i.magic) {
		return i.cache.RenewManagedCertificates(ctx) // Renew now instead of at the next periodic check.
	}
	return err
}
