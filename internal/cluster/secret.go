package cluster

import (
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
)

// minSecretBytes is the shortest allowed cluster secret. The minimum keeps out passwords, which could be guessed: keys
// are derived from a secret quickly, and anyone who can connect to a node sees a public key against which to test
// guesses.
const minSecretBytes = 24

var (
	// ErrWrongSecret means that a peer has none of this node's secrets.
	ErrWrongSecret = errors.New("it has another cluster secret")

	// ErrSecretRefused means that a peer lacks the secret that this node uses. That happens if a new secret is put
	// first in one file before all nodes have it.
	ErrSecretRefused = errors.New("it does not accept the first secret in this node's file; " +
		"give every node a new secret as a later line before any has it first")
)

// SecretTrouble returns ErrWrongSecret or ErrSecretRefused if that is why a call failed, and otherwise nil.
func SecretTrouble(err error) error {
	if errors.Is(err, ErrWrongSecret) {
		return ErrWrongSecret
	}
	// The error is matched by its text, because crypto/tls has no type for an alert that it receives.
	if alert, ok := errors.AsType[*net.OpError](err); ok && alert.Op == "remote error" && alert.Err.Error() == "tls: bad certificate" {
		return ErrSecretRefused
	}
	return nil
}

// Secret holds the keys that are derived from a cluster's secrets. The node uses the keys of the first secret, and
// accepts those of all. That is how a secret can be replaced one node at a time.
type Secret struct {
	gossipKeys  [][]byte
	identities  []ed25519.PublicKey
	certificate tls.Certificate
}

// ReadSecret reads a file that has one secret on each line. If the file is damaged, the copy in its check file is used
// instead.
func ReadSecret(path string) (*Secret, error) {
	content, err := readSecretFile(path)
	if err != nil {
		return nil, err
	}
	return parseSecret(path, content)
}

func readSecretFile(path string) ([]byte, error) {
	content, err := plainFile{path: path, rule: secretRule}.read()
	if err != nil {
		return nil, fmt.Errorf("read the cluster secret (--secret-file takes a copy of the root's %s): %w", SecretFile, err)
	}
	return content, nil
}

func parseSecret(path string, content []byte) (*Secret, error) {
	secret := &Secret{}
	for line := range strings.FieldsSeq(strings.TrimPrefix(string(content), "\ufeff")) {
		if len(line) < minSecretBytes {
			return nil, fmt.Errorf("%s holds a secret of under %d characters; it should be a copy of the root's %s",
				path, minSecretBytes, SecretFile)
		}
		if err := secret.add([]byte(line)); err != nil {
			return nil, fmt.Errorf("derive keys from %s: %w", path, err)
		}
	}
	if secret.gossipKeys == nil {
		return nil, fmt.Errorf("%s holds no secret", path)
	}
	return secret, nil
}

func (s *Secret) add(secret []byte) error {
	gossipKey, gossipErr := hkdf.Key(sha256.New, secret, nil, "shortring gossip", 32)
	seed, seedErr := hkdf.Key(sha256.New, secret, nil, "shortring tls", ed25519.SeedSize)
	if err := errors.Join(gossipErr, seedErr); err != nil {
		return err
	}
	private := ed25519.NewKeyFromSeed(seed)
	public, _ := private.Public().(ed25519.PublicKey)
	s.gossipKeys = append(s.gossipKeys, gossipKey)
	s.identities = append(s.identities, public)
	if len(s.identities) > 1 {
		return nil
	}
	certificate, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, public, private)
	s.certificate = tls.Certificate{Certificate: [][]byte{certificate}, PrivateKey: private}
	return err
}

// GossipKeys returns the keys that encrypt gossip. The first is the one to send with.
func (s *Secret) GossipKeys() [][]byte {
	return s.gossipKeys
}

// TLSConfig returns the TLS settings for both ends of a call between nodes. A peer is trusted if it proves that it
// holds a key derived from one of the secrets, so no host name, certificate authority or clock is involved.
func (s *Secret) TLSConfig() *tls.Config {
	return &tls.Config{
		MinVersion:         tls.VersionTLS13,
		Certificates:       []tls.Certificate{s.certificate},
		ClientAuth:         tls.RequireAnyClientCert,
		InsecureSkipVerify: true, // VerifyConnection does the verifying instead.
		VerifyConnection: func(state tls.ConnectionState) error {
			if len(state.PeerCertificates) == 0 || !slices.ContainsFunc(s.identities, func(ours ed25519.PublicKey) bool {
				return ours.Equal(state.PeerCertificates[0].PublicKey)
			}) {
				return ErrWrongSecret
			}
			return nil
		},
	}
}
