package https

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"time"

	"github.com/caddyserver/certmagic"

	"shortring/internal/link"
	"shortring/internal/wire"
)

const (
	// keyPrefix makes the records the system's own, and so the root's.
	keyPrefix = "=tls-"

	callTimeout = 10 * time.Second
)

// item is the content of a record. One that was deleted has no value.
type item struct {
	Name     string    `json:"name"`
	Value    []byte    `json:"value,omitempty"`
	Modified time.Time `json:"modified"`

	revision uint64
}

// storage keeps certmagic's accounts, certificates, challenges and locks as records on the root.
type storage struct {
	root wire.Records

	mu sync.Mutex
	// releases has a function for each lock that this router holds.
	releases map[string]func() error
}

func newStorage(root wire.Records) *storage {
	return &storage{root: root, releases: map[string]func() error{}}
}

// keyOf hashes, since a name may be longer than a key.
func keyOf(name string) string {
	sum := sha256.Sum256([]byte(name))
	return keyPrefix + hex.EncodeToString(sum[:16])
}

// read returns an item with no value for a name that was never written.
func (s *storage) read(ctx context.Context, name string) (item, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	record, err := wire.Get(ctx, s.root, keyOf(name))
	if errors.Is(err, wire.ErrAbsent) {
		return item{Name: name}, nil
	}
	found := item{revision: record.Revision}
	if err == nil {
		err = json.Unmarshal(record.Content, &found)
	}
	return found, err
}

// replace fails with wire.ErrConflict unless old is still the stored item.
func (s *storage) replace(ctx context.Context, old item, value []byte) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	content, err := json.Marshal(item{Name: old.Name, Value: value, Modified: time.Now().UTC()})
	if err == nil {
		_, err = wire.Put(ctx, s.root, link.Record{Key: keyOf(old.Name), Revision: old.revision + 1, State: link.Active, Content: content})
	}
	return err
}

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

// List is how certmagic looks for an account when it has no e-mail address, and we always give it one.
func (s *storage) List(context.Context, string, bool) ([]string, error) {
	return nil, errors.ErrUnsupported
}
