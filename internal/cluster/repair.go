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

// checksummedFile is a small file that holds its own checksum. A node can start without any such file.
type checksummedFile struct {
	name string
	// discard removes or resets the file when it is damaged. afterwards says, for the damage report, what the node does
	// without the file's content.
	discard    func(path string) error
	afterwards string
}

var checksummedFiles = []checksummedFile{
	{catalogFile, removeFile, "the node takes the catalog from the root's record or from a peer"},
	{"scrub", removeFile, "the scrub begins again"},
	// The clock's file is marked as lost, and not removed. Without that file, a shard that is still on its first start
	// after an upgrade would trust the time of its newest log entry.
	{"clock", markLost, "the node deletes nothing by age until its clock is confirmed"},
}

// markLost replaces a file with an intact one that holds none of its usual fields.
func markLost(path string) error {
	return writeChecksummed(path, []byte(`{"lost":true}`))
}

// Damage describes a small file of the data folder that is not as it was written.
type Damage struct {
	Path     string
	Detail   string
	Repaired bool
}

// IsRepairable reports whether a file is damaged, but ReadLine can still tell what it held.
func IsRepairable(path string) bool {
	found, err := plainFileAt(path).compare()
	return err == nil && found.condition == repairable
}

// FindDamage returns the small files that are damaged, and changes nothing. From then on the folder's catalog is not
// saved either, so that any damage to that file can still be seen afterwards.
func (f *Folder) FindDamage() []Damage {
	f.keepCatalog = true
	pass := filePass{folder: f, logger: slog.New(slog.DiscardHandler)}
	return pass.run()
}

// Repair returns the folder's small files that are damaged, and repairs those that it can. It also gives a checksum to
// each file that has none, and accepts the files that were replaced by hand. It logs the findings that are not damage.
func (f *Folder) Repair(logger *slog.Logger) []Damage {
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
	// Errors of this walk are ignored, because most nodes have no certificates directory, and the root has a copy of
	// every certificate file.
	_ = filepath.WalkDir(p.folder.Path(CertificatesDir), func(path string, entry fs.DirEntry, err error) error {
		isCheckOrScratch := strings.HasSuffix(path, checkSuffix) || strings.HasPrefix(filepath.Base(path), ".")
		if err == nil && entry.Type().IsRegular() && !isCheckOrScratch {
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
		p.updateChecksum(file.path, func() error { return removeFile(file.checkPath()) })
	case err != nil:
		p.report(file.path, "it cannot be read: "+err.Error(), nil)
	case found.condition == unchecked:
		p.updateChecksum(file.path, renewCheck)
	case found.condition == replaced:
		p.logger.Info("a file has been replaced, and is taken as it is", "file", file.path)
		p.updateChecksum(file.path, renewCheck)
	case found.condition == checkDamaged:
		p.report(file.checkPath(), "it fails its checksum", renewCheck)
	case found.condition == repairable:
		detail := "it is damaged, and " + filepath.Base(file.checkPath()) +
			" tells what it held; to keep such a change, remove that file first"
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
	case predatesChecksums(content) && file.name != catalogFile:
		// The file is from before checksums, so it gets a checksum. The catalog's file is left out, because OpenCopy
		// must first see that it had no checksum.
		p.updateChecksum(path, func() error { return writeChecksummed(path, bytes.TrimSpace(content)) })
	}
}

// report adds damage to what the pass has found. If the pass repairs and fix is not nil, it also calls fix.
func (p *filePass) report(path, detail string, fix func() error) {
	damage := Damage{Path: path, Detail: detail}
	if p.repair && fix != nil {
		err := fix()
		damage.Repaired = err == nil
		if err != nil {
			damage.Detail += "; it cannot be repaired: " + err.Error()
		}
	}
	p.found = append(p.found, damage)
}

// updateChecksum calls update to bring the checksum of a file up to date, if the pass repairs. It only logs a failure,
// because a node must start even on a full disk.
func (p *filePass) updateChecksum(path string, update func() error) {
	if !p.repair {
		return
	}
	if err := update(); err != nil {
		p.logger.Warn("the checksum of a file cannot be saved", "file", path, "cause", err)
	}
}
