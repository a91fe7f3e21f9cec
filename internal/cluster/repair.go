package cluster

import (
	"bytes"
	"errors"
	"io/fs"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

// checksummedFile is a small file that holds its own checksum. A node can do without any of them.
type checksummedFile struct {
	name string
	// discard gets rid of damaged content, and afterwards says what the node does then.
	discard    func(path string) error
	afterwards string
}

var checksummedFiles = []checksummedFile{
	{catalogFile, removeFile, "the node takes the catalog from the root's record or from a peer"},
	{"scrub", removeFile, "the scrub begins again"},
	// With no such file, a shard that is still on its first start after an upgrade would trust the time of its newest entry.
	{"clock", markLost, "the node deletes nothing by age until its clock is confirmed"},
}

// markLost leaves an intact file that holds none of its usual fields.
func markLost(path string) error {
	return writeChecksummed(path, []byte(`{"lost":true}`))
}

// Damage describes a small file of the data folder that is not as it was written.
type Damage struct {
	Path     string
	Detail   string
	Repaired bool
}

// IsMendable reports whether a file is damaged, but ReadLine can still tell what it held.
func IsMendable(path string) bool {
	found, err := plainFileAt(path).compare()
	return err == nil && found.condition == mendable
}

// FindDamage returns the small files that are damaged. It changes nothing, and from
// then on the folder's catalog is not saved either, so that its damage stays to be seen.
func (f *Folder) FindDamage() []Damage {
	f.keepCatalog = true
	pass := filePass{folder: f, logger: slog.New(slog.DiscardHandler)}
	return pass.run()
}

// Mend is FindDamage, but mends what it can. It also gives a checksum to each file that has
// none, and accepts those that were replaced by hand. It logs what is not damage.
func (f *Folder) Mend(logger *slog.Logger) []Damage {
	pass := filePass{folder: f, repair: true, logger: logger}
	return pass.run()
}

// filePass is one pass over the small files of a folder.
type filePass struct {
	folder *Folder
	repair bool
	logger *slog.Logger
	found  []Damage
}

func (p *filePass) run() []Damage {
	for _, name := range slices.Sorted(maps.Keys(rules)) {
		file, _ := p.folder.plainFile(name)
		p.visitPlain(file)
	}
	for _, file := range checksummedFiles {
		p.visitChecksummed(file)
	}
	// Most nodes have no such directory, and the root has all that is in it, so errors are ignored.
	_ = filepath.WalkDir(p.folder.Path(CertificatesDir), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && !strings.HasSuffix(path, checkSuffix) && !strings.HasPrefix(entry.Name(), ".") {
			p.visitPlain(plainFile{path: path, rule: certificateRule})
		}
		return nil
	})
	return p.found
}

func (p *filePass) visitPlain(file plainFile) {
	found, err := file.compare()
	renewCheck := func() error { return file.writeCheck(found.content) }
	switch {
	case errors.Is(err, fs.ErrNotExist) || file.isLink():
		p.keepUp(file.path, func() error { return removeFile(file.checkPath()) })
	case err != nil:
		p.report(file.path, "it cannot be read: "+err.Error(), nil)
	case found.condition == unchecked:
		p.keepUp(file.path, renewCheck)
	case found.condition == replaced:
		p.logger.Info("a file has been replaced, and is taken as it is", "file", file.path)
		p.keepUp(file.path, renewCheck)
	case found.condition == checkDamaged:
		p.report(file.checkPath(), "it fails its checksum", renewCheck)
	case found.condition == mendable:
		detail := "it is damaged, and " + filepath.Base(file.checkPath()) + " tells what it held; to keep such a change, remove that file first"
		p.report(file.path, detail, func() error { return WriteFile(file.path, found.content) })
	case found.condition == unusable:
		p.report(file.path, file.rule.ifUnusable, nil)
	}
}

func (p *filePass) visitChecksummed(file checksummedFile) {
	path := p.folder.Path(file.name)
	content, err := readChecksummed(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case errors.Is(err, ErrDamaged):
		p.report(path, "it fails its checksum; once it is discarded, "+file.afterwards, func() error { return file.discard(path) })
	case err != nil:
		p.report(path, "it cannot be read: "+err.Error(), nil)
	case predatesChecksums(content) && file.name != catalogFile: // OpenCopy must first learn that the catalog had none
		p.keepUp(path, func() error { return writeChecksummed(path, bytes.TrimSpace(content)) })
	}
}

// report notes damage. If the pass repairs and there is a way to mend it, it does so.
func (p *filePass) report(path, detail string, mend func() error) {
	damage := Damage{Path: path, Detail: detail}
	if p.repair && mend != nil {
		err := mend()
		damage.Repaired = err == nil
		if err != nil {
			damage.Detail += "; it cannot be mended: " + err.Error()
		}
	}
	p.found = append(p.found, damage)
}

// keepUp brings the checksum of a file up to date, if the pass repairs. A node starts even if that fails, as on a full disk.
func (p *filePass) keepUp(path string, update func() error) {
	if !p.repair {
		return
	}
	if err := update(); err != nil {
		p.logger.Warn("the checksum of a file cannot be saved", "file", path, "cause", err)
	}
}
