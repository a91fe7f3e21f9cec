package cluster

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"shortring/internal/format"

	"github.com/gofrs/flock"
)

// The small files of a data folder.
const (
	formatFile      = "FORMAT"
	lockFile        = "lock"
	catalogFile     = "catalog"
	foundingFile    = "founding"
	PeersFile       = "peers"
	SecretFile      = "cluster-secret"
	AdminTokenFile  = "admin-token"
	AddressFile     = "address"
	SpoolFile       = "clicks-unsent"
	MirrorFile      = "mirror"
	CertificatesDir = "certificates"
)

var errInUse = errors.New("is in use by another shortring process")

// Identity is the content of a folder's FORMAT file.
type Identity struct {
	Format format.Number `json:"format"`
	// Cluster is empty until a node that joins has met its cluster.
	Cluster string `json:"cluster"`
	Node    string `json:"node"`
	// Prefix is the prefix that the folder's shard is for, or empty for a router.
	Prefix string `json:"prefix,omitempty"`
	// Founder says that the node may write its cluster's first catalog.
	Founder bool `json:"founder,omitempty"`
}

// Folder is a node's data folder, locked against other processes.
type Folder struct {
	// Identity is the folder's identity as it was at the start. It is zero until the folder is given one.
	Identity Identity

	dir  string
	lock *flock.Flock
	// keepCatalog stops a Copy from overwriting the folder's saved catalog.
	keepCatalog bool

	// changing guards saved, which is the identity as it is on disk. saved is nil until the identity is first changed
	// after the folder was opened.
	changing sync.Mutex
	saved    *Identity
}

// OpenFolder makes the folder if need be, locks it and reads its identity.
func OpenFolder(dir string) (*Folder, error) {
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return nil, fmt.Errorf("make the data folder: %w", err)
	}
	folder := &Folder{dir: dir, lock: flock.New(filepath.Join(dir, lockFile))}
	locked, err := folder.lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("lock the data folder: %w", err)
	}
	if !locked {
		holder, _ := os.ReadFile(folder.Path(lockFile))
		return nil, fmt.Errorf("the data folder %s %w (pid %s)", dir, errInUse, holder)
	}
	// The pid is written to the lock file only for the error message above. A failure is ignored, so that a full disk
	// does not stop the start.
	_ = os.WriteFile(folder.Path(lockFile), []byte(strconv.Itoa(os.Getpid())), 0o600)
	if err := folder.readIdentity(); err != nil {
		return nil, errors.Join(err, folder.Close())
	}
	return folder, nil
}

// OpenNodeFolder is OpenFolder for the folder of a node that is stopped. It fails if the folder is missing or has no
// identity.
func OpenNodeFolder(dir string) (*Folder, error) {
	unlocked := &Folder{dir: dir}
	if err := unlocked.readIdentity(); err != nil {
		return nil, err
	}
	if unlocked.Empty() {
		return nil, fmt.Errorf("%s is not a data folder, since it has no %s file; check --data", dir, formatFile)
	}
	folder, err := OpenFolder(dir)
	if errors.Is(err, errInUse) {
		err = fmt.Errorf("%w; stop that node first", err)
	}
	return folder, err
}

// OpenShardFolder is OpenNodeFolder, but refuses a router's folder.
func OpenShardFolder(dir string) (*Folder, error) {
	folder, err := OpenNodeFolder(dir)
	if err == nil && folder.Identity.Prefix == "" {
		return nil, errors.Join(fmt.Errorf("the data folder %s is a router's, and holds no links", dir), folder.Close())
	}
	return folder, err
}

func (f *Folder) readIdentity() error {
	err := f.ReadJSON(formatFile, &f.Identity)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		if _, err := os.Stat(f.Path(restoringFile)); err == nil {
			return unfinishedRestore(f.dir)
		}
		if _, err := os.Stat(f.Path("log")); err == nil {
			return fmt.Errorf("the data folder %s has a log but no %s file; %s", f.dir, formatFile, f.howToGetFormat())
		}
		return nil
	case errors.Is(err, errNotJSON):
		return fmt.Errorf("%w; put that file back from a copy of this folder, or else replace the node or restore a backup", err)
	case err != nil:
		return err
	case f.Identity.Format < format.First:
		return fmt.Errorf("the data folder %s has a %s file that names no format; %s", f.dir, formatFile, f.howToGetFormat())
	}
	return f.Identity.Format.CheckReadable("the data folder " + f.dir)
}

// howToGetFormat returns the advice for a folder whose FORMAT file is gone.
func (f *Folder) howToGetFormat() string {
	if _, err := os.Stat(f.Path(formatFile + checkSuffix)); err == nil {
		return "put that file back, or make it an empty file, which the next start fills in from " + formatFile + checkSuffix
	}
	return "put that file back, or choose another folder"
}

// Empty reports whether the folder has no identity yet.
func (f *Folder) Empty() bool {
	return f.Identity.Node == ""
}

// MakeSecret writes a cluster secret, unless the operator has put one in the folder.
func (f *Folder) MakeSecret() error {
	if _, err := os.Stat(f.Path(SecretFile)); err == nil {
		return nil
	}
	return f.WriteLine(SecretFile, rand.Text()+rand.Text())
}

// Found makes an empty folder the first node of a new cluster.
func (f *Folder) Found() error {
	return f.begin(Identity{Cluster: NewID(), Prefix: string(Root), Founder: true})
}

// Enlist makes an empty folder that of a node which will join a cluster. The node is a shard for the prefix, or a
// router if the prefix is empty.
func (f *Folder) Enlist(prefix string) error {
	return f.begin(Identity{Prefix: prefix})
}

func (f *Folder) begin(identity Identity) error {
	identity.Format = format.Latest
	identity.Node = NewID()
	f.Identity = identity
	return errors.Join(f.WriteJSON(formatFile, f.Identity), SyncDir(f.Path("..")))
}

// BeginFounding writes a marker file, which says that the node is creating a new cluster. It is called before the node
// stores the cluster's first data.
func (f *Folder) BeginFounding() error {
	return WriteFile(f.Path(foundingFile), nil)
}

// IsFounding reports whether the folder has the mark of BeginFounding.
func (f *Folder) IsFounding() bool {
	_, err := os.Stat(f.Path(foundingFile))
	return err == nil
}

// EndFounding removes the mark of BeginFounding, if the folder has it. It must succeed before the node serves anyone.
func (f *Folder) EndFounding() error {
	if !f.IsFounding() {
		return nil
	}
	return removeFile(f.Path(foundingFile))
}

// SaveClusterID records on disk which cluster a new node has joined. It leaves the field Identity as it was at the
// start.
func (f *Folder) SaveClusterID(cluster string) error {
	return f.changeIdentity(func(identity *Identity) { identity.Cluster = cluster })
}

// RaiseFormat marks the folder as having the latest format, so that older releases refuse it. It must succeed before
// anything is stored in the folder that those releases could not read.
func (f *Folder) RaiseFormat() error {
	return f.changeIdentity(func(identity *Identity) { identity.Format = format.Latest })
}

// changeIdentity saves a change to the identity, unless it changes nothing.
func (f *Folder) changeIdentity(change func(*Identity)) error {
	f.changing.Lock()
	defer f.changing.Unlock()
	before := *cmp.Or(f.saved, &f.Identity)
	after := before
	change(&after)
	if after == before {
		return nil
	}
	if err := f.WriteJSON(formatFile, after); err != nil {
		return fmt.Errorf("save %s: %w", f.Path(formatFile), err)
	}
	f.saved = &after
	return nil
}

// SavedPeers returns the other nodes that the folder's node knew when it last ran. Each is marked as gone, with
// GoneSince set to the current time. If their file cannot be read, it logs a warning and returns none.
func (f *Folder) SavedPeers(logger *slog.Logger) []Member {
	var peers []Member
	if err := f.ReadJSON(PeersFile, &peers); err != nil {
		if !errors.Is(err, fs.ErrNotExist) {
			logger.Warn("the saved peers cannot be read", "cause", err)
		}
		return nil
	}
	for i := range peers {
		peers[i].GoneSince = time.Now()
	}
	return peers
}

// FoldsCase reports whether the filesystem treats two names that differ only in letter case as the same name.
func (f *Folder) FoldsCase() bool {
	lower, lowerErr := os.Stat(f.Path(lockFile))
	upper, upperErr := os.Stat(f.Path(strings.ToUpper(lockFile)))
	return lowerErr == nil && upperErr == nil && os.SameFile(lower, upper)
}

// Path returns the path of a file in the folder.
func (f *Folder) Path(name string) string {
	return filepath.Join(f.dir, name)
}

// Close unlocks the folder.
func (f *Folder) Close() error {
	return f.lock.Unlock()
}

// NewID returns a random id for a cluster, a node, a user or a token. Its 50 bits are plenty for the few thousand
// nodes that a cluster can have. Users and tokens are far more numerous, so the root refuses an id of theirs that has
// been given before.
func NewID() string {
	return strings.ToLower(rand.Text()[:10])
}

// NewSecret returns the secret of a new token. Its fixed start lets scanners find a token that has leaked.
func NewSecret() string {
	return "sr_" + rand.Text()
}
