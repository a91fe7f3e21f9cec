package https

import (
	"context"

	"github.com/caddyserver/certmagic"

	"shortring/internal/cluster"
)

// localCopy is certmagic's local cache of certificates. It stores a check file beside each file, because certmagic
// itself would not notice damage to a certificate's signature or chain, and would serve the damaged certificate. It
// overrides Load, Store and Delete, which are the only methods that certmagic calls on a local cache.
type localCopy struct {
	*certmagic.FileStorage
}

func newLocalCopy(dir string) localCopy {
	return localCopy{&certmagic.FileStorage{Path: dir}}
}

func (c localCopy) Load(_ context.Context, name string) ([]byte, error) {
	return cluster.ReadCertificateFile(c.Filename(name))
}

func (c localCopy) Store(_ context.Context, name string, value []byte) error {
	return cluster.WriteCertificateFile(c.Filename(name), value)
}

func (c localCopy) Delete(_ context.Context, name string) error {
	return cluster.RemoveCertificateFile(c.Filename(name))
}
