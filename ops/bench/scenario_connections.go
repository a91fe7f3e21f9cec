//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// connectionKeys is small, so that storing the clicks is next to none of a visit's cost.
	connectionKeys = 100
	// connectionClients is enough to keep one core busy.
	connectionClients = 16
)

// arrival is a way in which visitors reach a server.
type arrival struct {
	name string
	// host is the name that the TLS handshake asks for. It is empty for plain HTTP.
	host               string
	keptAlive, resumed bool
}

// arrivals lists those without TLS first, because a node serves visits either with TLS or without.
var arrivals = []arrival{
	{name: "plain, kept alive", keptAlive: true},
	{name: "plain, a new connection"},
	{name: "TLS, kept alive", host: ecdsaHost, keptAlive: true},
	{name: "TLS, a resumed session", host: ecdsaHost, resumed: true},
	{name: "TLS, a full handshake with ECDSA P-256", host: ecdsaHost},
	{name: "TLS, a full handshake with RSA 2048", host: rsaHost},
}

// measureConnections compares the CPU time of a visit with nginx's, for each of arrivals. It reports no rates, because a
// handshake costs the client about as much as the server.
func measureConnections(ctx context.Context, b *bench) ([]figure, error) {
	loadCore, serverCore, err := b.machine.twoCores()
	if err != nil {
		return nil, err
	}
	n, err := b.startNode(ctx, b.Dir, serverCore)
	if err != nil {
		return nil, err
	}
	links, linksErr := createLinks(ctx, n, connectionKeys)
	certificates, trusted, certificatesErr := writeCertificates(n.dir)
	secure, err := freeAddresses(1)
	if err := errors.Join(linksErr, certificatesErr, err); err != nil {
		return nil, err
	}
	nginx, err := b.startNginx(ctx,
		nginxSettings{Links: links, AccessLog: noAccessLog, TLSAddress: secure[0], Certificates: certificates}, serverCore)
	if err != nil {
		return nil, err
	}
	var figures []figure
	ours, theirs := n.webServer, nginx
	for _, a := range arrivals {
		if a.host != "" && theirs == nginx {
			theirs = &webServer{server: nginx.server, url: "https://" + secure[0]}
			ours, err = b.restartWithTLS(ctx, n, serverCore, certificates, caller{a, trusted, joinKeys(links)})
			if err != nil {
				return figures, err
			}
		}
		c := caller{a, trusted, joinKeys(links)}
		sides := []*contender{b.calling(ctx, c, "shortring", ours, loadCore), b.calling(ctx, c, "nginx", theirs, loadCore)}
		b.say(a.name)
		if err := b.alternate(sides...); err != nil {
			return figures, fmt.Errorf("%s: %w", a.name, err)
		}
		figures = append(figures, compare("a visit's CPU, "+a.name, microseconds, sample.cpuMicros, sides[0], sides[1], nil))
	}
	return figures, nil
}

// restartWithTLS stops a node, and starts it again with the certificates. It returns once a visit by probe succeeds.
func (b *bench) restartWithTLS(ctx context.Context, n *node, cores []int, certificates []certificate, probe caller) (*webServer, error) {
	n.stop()
	addresses, err := freeAddresses(2)
	if err != nil {
		return nil, err
	}
	args := []string{"serve", "--data", "data", "--listen", addresses[0], "--tls-listen", addresses[1]}
	for _, c := range certificates {
		args = append(args, "--tls-cert", c.CertFile, "--tls-key", c.KeyFile)
	}
	s, err := b.start(ctx, program{path: b.Binary, args: args, dir: n.dir, cores: cores}, func(ctx context.Context) error {
		_, err := probe.visitUntil(ctx, addresses[1], time.Now())
		return err
	})
	return &webServer{server: s, url: "https://" + addresses[1]}, err
}

// calling returns a contender in whose rounds connectionClients callers visit a server from the given cores.
func (b *bench) calling(ctx context.Context, c caller, name string, target *webServer, cores []int) *contender {
	return &contender{name: name, round: func() (sample, error) {
		var visits atomic.Int64
		before, beforeErr := target.cpuTime()
		began := time.Now()
		err := onCores(cores, func() error {
			group, ctx := errgroup.WithContext(ctx)
			for range connectionClients {
				group.Go(func() error {
					made, err := c.visitUntil(ctx, target.address(), began.Add(b.Duration))
					visits.Add(int64(made))
					return err
				})
			}
			return group.Wait()
		})
		after, afterErr := target.cpuTime()
		s := sample{requests: int(visits.Load()), rate: float64(visits.Load()) / time.Since(began).Seconds(), cpu: after - before}
		return s, errors.Join(beforeErr, err, afterErr)
	}}
}
