package https

import (
	"crypto/tls"
	"fmt"
	"log/slog"
	"sync"

	"shortring/router/internal/edge/watched"
)

// maxFileBytes is far above any chain of certificates.
const maxFileBytes = 1 << 20

// pair is a certificate's file and its key's. They are replaced one after the
// other, so the last two that fitted together stay in force.
type pair struct {
	name              string
	certFile, keyFile *watched.File[[]byte]
	logger            *slog.Logger

	mu                  sync.Mutex
	triedCert, triedKey *[]byte
	certificate         *tls.Certificate
}

func openPair(certFile, keyFile string, logger *slog.Logger) (p *pair, err error) {
	whole := func(content []byte) (*[]byte, error) { return &content, nil }
	p = &pair{name: certFile + " with " + keyFile, logger: logger}
	if p.certFile, err = watched.Open(certFile, maxFileBytes, whole); err != nil {
		return nil, fmt.Errorf("--tls-cert: %w", err)
	}
	if p.keyFile, err = watched.Open(keyFile, maxFileBytes, whole); err != nil {
		return nil, fmt.Errorf("--tls-key: %w", err)
	}
	return p, p.join()
}

func (p *pair) join() error {
	certPEM, keyPEM := p.certFile.Current(), p.keyFile.Current()
	if certPEM == p.triedCert && keyPEM == p.triedKey {
		return nil
	}
	p.triedCert, p.triedKey = certPEM, keyPEM
	certificate, err := tls.X509KeyPair(*certPEM, *keyPEM)
	if err != nil {
		return fmt.Errorf("%s: %w", p.name, err)
	}
	p.certificate = &certificate
	return nil
}

func (p *pair) current() *tls.Certificate {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.join(); err != nil {
		p.logger.Warn("a certificate's files cannot be used, so the old certificate stays in force", "cause", err)
	}
	return p.certificate
}
