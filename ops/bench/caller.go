//go:build linux

package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"
)

// caller is a client that visits keys with a browser's headers, and connects as its arrival says.
type caller struct {
	arrival
	trusted *x509.CertPool
	keys    []byte
}

// visitUntil makes one visit after another until a time, and at least one. It returns how many it made.
func (c caller) visitUntil(ctx context.Context, address string, end time.Time) (made int, err error) {
	// nginx 1.22 has no post-quantum key exchange, so both servers are held to X25519.
	config := &tls.Config{ServerName: c.host, RootCAs: c.trusted, MinVersion: tls.VersionTLS13, CurvePreferences: []tls.CurveID{tls.X25519}}
	if c.resumed {
		config.ClientSessionCache = tls.NewLRUClientSessionCache(1)
	}
	visits := browserVisits(address, c.keys, inTurn())
	buffer := make([]byte, maxAnswerBytes)
	for made == 0 || time.Now().Before(end) {
		conn, err := c.dial(ctx, address, config, c.resumed && made > 0)
		if err != nil {
			return made, err
		}
		for again := true; again; made++ {
			err = exchange(conn, visits.next(buffer[:0]), buffer)
			again = err == nil && c.keptAlive && time.Now().Before(end) && ctx.Err() == nil
		}
		if err := errors.Join(err, conn.Close()); err != nil {
			return made, err
		}
	}
	return made, nil
}

// dial opens a connection. With TLS, it fails unless the session is resumed exactly if it should be.
func (c caller) dial(ctx context.Context, address string, config *tls.Config, resumed bool) (net.Conn, error) {
	dialer := &net.Dialer{Timeout: requestTimeout, KeepAlive: -1}
	if c.host == "" {
		return dialer.DialContext(ctx, "tcp", address)
	}
	conn, err := (&tls.Dialer{NetDialer: dialer, Config: config}).DialContext(ctx, "tcp", address)
	if err == nil && conn.(*tls.Conn).ConnectionState().DidResume != resumed {
		return nil, errors.Join(fmt.Errorf("a handshake has resumed=%t", !resumed), conn.Close())
	}
	return conn, err
}

// exchange sends a request, and reads its answer into buffer. It fails unless that is a 302.
func exchange(conn net.Conn, request, buffer []byte) error {
	if err := conn.SetDeadline(time.Now().Add(requestTimeout)); err != nil {
		return err
	}
	if _, err := conn.Write(request); err != nil {
		return err
	}
	for have := 0; have < len(buffer); {
		read, err := conn.Read(buffer[have:])
		if err != nil {
			return err
		}
		have += read
		status, size, err := parseAnswer(buffer[:have])
		switch {
		case err != nil:
			return err
		case have < size:
			continue
		case status != http.StatusFound:
			return fmt.Errorf("an answer is not a 302: %q", buffer[:have])
		}
		return nil
	}
	return fmt.Errorf("an answer has over %d bytes", len(buffer))
}
