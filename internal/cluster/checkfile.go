package cluster

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
)

// checkSuffix is added to a file's name to name its check file, which holds that file's checksum.
const checkSuffix = ".check"

// checkFile holds the size, the hash and usually a copy of a small file (a plainFile) as a node last wrote or accepted
// that file. It is stored beside the plain file, with a checksum of its own.
type checkFile struct {
	Size   int    `json:"size"`
	SHA256 []byte `json:"sha256"`
	// Copy is the plain file's content. It is left out for the admin token, and for a secret that is kept outside the
	// folder.
	Copy []byte `json:"copy,omitempty"`
}

func (c checkFile) matches(content []byte) bool {
	sum := sha256.Sum256(content)
	return bytes.Equal(sum[:], c.SHA256)
}

// maxSearchedBytes bounds the size of the files in which undoFlip tries every bit. It is far above the size of any
// token or list of secrets.
const maxSearchedBytes = 4096

// undoFlip returns the content that the check file describes, if the given content differs from that in one bit. It
// needs only the hash, so it works for a check file that has no copy.
func (c checkFile) undoFlip(content []byte) (original []byte, found bool) {
	if len(content) != c.Size || len(content) > maxSearchedBytes {
		return nil, false
	}
	candidate := bytes.Clone(content)
	for bit := range 8 * len(candidate) {
		candidate[bit/8] ^= 1 << (bit % 8)
		if c.matches(candidate) {
			return candidate, true
		}
		candidate[bit/8] = content[bit/8]
	}
	return nil, false
}

// plainFile is a small file that cannot hold a checksum, because people, scripts or older
// releases read it as it is. Its checksum is in a check file beside it.
type plainFile struct {
	path string
	rule rule
}

// condition is how a plain file compares with its check file.
type condition int

const (
	intact condition = iota
	// unchecked means that there is no check file: the file is new, or an older release wrote it.
	unchecked
	// replaced means that someone has changed the file on purpose.
	replaced
	// checkDamaged means that the check file is damaged, so the plain file is taken to be right.
	checkDamaged
	// repairable means that the file is damaged, and that its true content is known.
	repairable
	// unusable means that the file is damaged or in doubt, and that only an operator can put it right.
	unusable
)

// comparison is the outcome of comparing a plain file with its check file.
type comparison struct {
	condition condition
	// content is what the file should hold. It is nil if the file is unusable.
	content []byte
}

// plainFile returns the plain file that has this name in the folder. It reports false if no plain file has that name.
func (f *Folder) plainFile(name string) (plainFile, bool) {
	rule, found := rules[name]
	return plainFile{path: f.Path(name), rule: rule}, found
}

// plainFileAt returns the plain file at a path, which may be in another node's folder or in no data folder at all.
func plainFileAt(path string) plainFile {
	rule, found := rules[filepath.Base(path)]
	if !found {
		rule = textRule
	}
	return plainFile{path: path, rule: rule}
}

func (p plainFile) checkPath() string {
	return p.path + checkSuffix
}

// compare returns how the file compares with its check file. It needs no lock, because it reads the file first and the
// check file second, and write removes the check file before it changes the file.
func (p plainFile) compare() (comparison, error) {
	content, err := os.ReadFile(p.path)
	if err != nil {
		return comparison{}, err
	}
	stored, err := os.ReadFile(p.checkPath())
	if err != nil || p.isLink() {
		return comparison{unchecked, content}, nil //nolint:nilerr // Whoever may not read the check file can still use the file.
	}
	var check checkFile
	if !checksumHolds(stored) || json.Unmarshal(stored, &check) != nil {
		return comparison{checkDamaged, content}, nil
	}
	if check.matches(content) {
		return comparison{intact, content}, nil
	}
	return p.rule.classify(content, check), nil
}

// isLink reports whether the file is a symbolic link. Its content is then kept elsewhere, and this node must not copy
// or repair it.
func (p plainFile) isLink() bool {
	_, err := os.Readlink(p.path)
	return err == nil
}

// read returns the file's content or, if the file is damaged, the original content as its check file tells it. It fails
// with ErrDamaged if the original is not known.
func (p plainFile) read() ([]byte, error) {
	found, err := p.compare()
	if err == nil && found.condition == unusable {
		err = fmt.Errorf("%s %w: %s", p.path, ErrDamaged, p.rule.ifUnusable)
	}
	return found.content, err
}

// write replaces the file and its check file. It removes the old check file first. So a crash, or a reader that comes
// in between, finds a file that has no check file, and never a check file that disagrees with its file.
func (p plainFile) write(content []byte) error {
	if err := removeFile(p.checkPath()); err != nil {
		return err
	}
	if err := WriteFile(p.path, content); err != nil {
		return err
	}
	return p.writeCheck(content)
}

func (p plainFile) writeCheck(content []byte) error {
	sum := sha256.Sum256(content)
	check := checkFile{Size: len(content), SHA256: sum[:]}
	if !p.rule.noCopy {
		check.Copy = content
	}
	object, err := json.Marshal(check)
	if err != nil {
		return err
	}
	return writeChecksummed(p.checkPath(), object)
}

// ReadCertificateFile reads a file that WriteCertificateFile wrote. If the file is damaged, it returns what the file
// held before.
func ReadCertificateFile(path string) ([]byte, error) {
	return plainFile{path: path, rule: certificateRule}.read()
}

// WriteCertificateFile replaces a file under CertificatesDir, and its check file.
func WriteCertificateFile(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return plainFile{path: path, rule: certificateRule}.write(content)
}

// RemoveCertificateFile removes a file or a directory under CertificatesDir, and its check file.
func RemoveCertificateFile(path string) error {
	if err := removeFile(path + checkSuffix); err != nil {
		return err
	}
	return os.RemoveAll(path)
}
