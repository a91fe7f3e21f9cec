package https

import (
	"crypto/tls"
	"fmt"
	"log/slog"
	"sync"

	"shortring/router/internal/edge/watched"
)

// maxFileBytes limits the size of a certificate or key file. It is far larger than any certificate chain.
const maxFileBytes = 1 << 20

// pair is a certificate file and its key file. An operator replaces the two files one after the other, so they may
// briefly not match. The last certificate that matched its key stays in use meanwhile.
type pair struct {
	name              string
	certFile, keyFile *watched.File[[]byte]
	logger            *slog.Logger

	mu                  sync.Mutex
	triedCert, triedKey *[]byte
	certificate         *tls.Certificate
}

func openPair(certFile, keyFile string, logger *slog.Logger) (p *pair, err error) {
	unparsed := func(content []byte) (*[]byte, error) { return &content, nil }
	p = &pair{name: certFile + " with " + keyFile, logger: logger}
	p.certFile, err = watched.Open(certFile, maxFileBytes, unparsed)
	if err != nil {
		return nil, fmt.Errorf("--tls-cert: %w", err)
	}
	p.keyFile, err = watched.Open(keyFile, maxFileBytes, unparsed)
	if err != nil {
		return nil, fmt.Errorf("--tls-key: %w", err)
	}
	return p, p.reload()
}

// reload builds the certificate from the files' current contents, unless it has already tried those contents. After an
// error the previous certificate stays.
func (p *pair) reload() error {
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
	if err := p.reload(); err != nil {
		p.logger.Warn("a certificate's files cannot be used, so the old certificate stays in force", "cause", err)
	}
	return p.certificate
}
