package https

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"time"

	"github.com/caddyserver/certmagic"

	"shortring/internal/jsonrest"
	"shortring/internal/link"
	"shortring/internal/wire"
)

const (
	// keyPrefix begins the keys of these records. Its "=" makes them system records, which the root holds.
	keyPrefix = "=tls-"

	// callTimeout limits each read and write on the root.
	callTimeout = 10 * time.Second
)

// item is the content of one record: a value that certmagic stores under a name. A deleted item has no value.
type item struct {
	Name     string    `json:"name"`
	Value    []byte    `json:"value,omitempty"`
	Modified time.Time `json:"modified"`

	// revision is that of the item's record, or 0 if the name was never written.
	revision uint64
	// These hold the JSON members that this release does not know, so that replace can write them back.
	unknownInRecord, unknownInContent jsonrest.Unknown
}

// storage keeps certmagic's accounts, certificates, challenges and locks as records on the root.
type storage struct {
	root wire.Records

	mu sync.Mutex
	// releases holds, for each lock that this router has, the function that releases it.
	releases map[string]func() error
}

func newStorage(root wire.Records) *storage {
	return &storage{root: root, releases: map[string]func() error{}}
}

// keyOf returns the key of the record for a name. It hashes the name, which may be longer than a key can be.
func keyOf(name string) string {
	sum := sha256.Sum256([]byte(name))
	return keyPrefix + hex.EncodeToString(sum[:16])
}

// read returns the item with this name. If the name was never written, the item has no value.
func (s *storage) read(ctx context.Context, name string) (item, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	record, err := wire.Get(ctx, s.root, keyOf(name))
	if errors.Is(err, wire.ErrAbsent) {
		return item{Name: name}, nil
	}
	found := item{revision: record.Revision, unknownInRecord: record.Unknown}
	if err == nil {
		found.unknownInContent, err = jsonrest.Unmarshal(record.Content, &found)
	}
	return found, err
}

// replace gives an item a new value. It fails with wire.ErrConflict if the item has changed since old was read.
func (s *storage) replace(ctx context.Context, old item, value []byte) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	content, err := jsonrest.Marshal(&item{Name: old.Name, Value: value, Modified: time.Now().UTC()}, old.unknownInContent)
	if err != nil {
		return err
	}
	_, err = wire.Put(ctx, s.root, link.Record{
		Key: keyOf(old.Name), Revision: old.revision + 1, State: link.Active, Content: content, Unknown: old.unknownInRecord,
	})
	return err
}

// existing is read, but fails with fs.ErrNotExist for an item that has no value, as certmagic expects.
func (s *storage) existing(ctx context.Context, name string) (item, error) {
	found, err := s.read(ctx, name)
	if err == nil && found.Value == nil {
		err = fmt.Errorf("%s: %w", name, fs.ErrNotExist)
	}
	return found, err
}

func (s *storage) Store(ctx context.Context, name string, value []byte) error {
	for {
		old, err := s.read(ctx, name)
		if err == nil {
			err = s.replace(ctx, old, value)
		}
		if !errors.Is(err, wire.ErrConflict) {
			return err
		}
	}
}

func (s *storage) Delete(ctx context.Context, name string) error {
	return s.Store(ctx, name, nil)
}

func (s *storage) Load(ctx context.Context, name string) ([]byte, error) {
	found, err := s.existing(ctx, name)
	return found.Value, err
}

func (s *storage) Exists(ctx context.Context, name string) bool {
	_, err := s.existing(ctx, name)
	return err == nil
}

func (s *storage) Stat(ctx context.Context, name string) (certmagic.KeyInfo, error) {
	found, err := s.existing(ctx, name)
	return certmagic.KeyInfo{Key: name, Modified: found.Modified, Size: int64(len(found.Value)), IsTerminal: true}, err
}

// List is not supported. certmagic calls it only to look for an account when it has no e-mail address, and it is always
// given an address.
func (s *storage) List(context.Context, string, bool) ([]string, error) {
	return nil, errors.ErrUnsupported
}
