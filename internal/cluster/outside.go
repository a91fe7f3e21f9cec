package cluster

import (
	"log/slog"
)

// outsideSecret is the name under which a folder keeps the check file of a --secret-file.
const outsideSecret = "secret-file"

// ReadOutsideSecret reads the cluster secret from a file other than the data folder's own secret file. That file is
// never written to or copied. The folder keeps only the file's hash, which is enough to notice a change and to undo a
// flipped bit.
func (f *Folder) ReadOutsideSecret(path string, logger *slog.Logger) (*Secret, error) {
	content, err := readSecretFile(path)
	if err != nil {
		return nil, err
	}
	record := plainFile{path: f.Path(outsideSecret), rule: rule{noCopy: true}}
	var check checkFile
	known := f.ReadJSON(outsideSecret+checkSuffix, &check) == nil
	if check.matches(content) {
		return parseSecret(path, content)
	}
	if original, found := check.undoFlip(content); found {
		logger.Error("a bit of the cluster secret is flipped, so it is used as it was before; copy the file from another node again",
			"file", path, "to_keep_the_change_remove", record.checkPath())
		return parseSecret(path, original)
	}
	secret, err := parseSecret(path, content)
	if err != nil {
		return nil, err
	}
	if known {
		logger.Warn("the cluster secret has changed since the last start; unless you changed it, copy the file from another node again",
			"file", path)
	}
	if err := record.writeCheck(content); err != nil {
		logger.Warn("the checksum of a file cannot be saved", "file", path, "cause", err)
	}
	return secret, nil
}
