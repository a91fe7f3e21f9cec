package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"shortring/ops/backup"
)

// chooseName sets the name under which a finished backup is saved, so that saving it destroys no data. If the requested
// file exists, the backup replaces it only if the backup has everything that the file has, and its summary reports
// nothing missing. Otherwise the backup gets an alternative name in the same folder. chooseName returns sentences that
// describe what the requested file has and the backup lacks.
func (f *backupFile) chooseName(ctx context.Context, summary backup.Summary, out *output) (losses []string) {
	if _, err := os.Stat(f.name); err != nil || f.inPlace {
		return nil
	}
	losses = f.lossesIfReplacing(ctx, f.name, summary, out)
	if len(losses) > 0 || len(summary.Missing()) > 0 {
		f.name = f.alternativeName(ctx, summary, out)
	}
	return losses
}

// alternativeName returns the first of FILE.damaged, FILE.damaged.2 and so on that either does not exist, or holds
// nothing that this backup lacks.
func (f *backupFile) alternativeName(ctx context.Context, summary backup.Summary, out *output) string {
	name := f.name + ".damaged"
	for number := 2; ctx.Err() == nil && len(f.lossesIfReplacing(ctx, name, summary, out)) > 0; number++ {
		name = fmt.Sprintf("%s.damaged.%d", f.name, number)
	}
	return name
}

// lossesIfReplacing returns sentences that describe what would be lost if this backup replaced the named file. A file
// that cannot be compared counts as a loss, because it might hold anything. A backup of this cluster that is cut short
// or damaged does not, because nothing can be restored from it.
func (f *backupFile) lossesIfReplacing(
	ctx context.Context, name string, summary backup.Summary, out *output,
) (losses []string) {
	info, err := os.Stat(name)
	if err != nil || info.Mode().IsRegular() && info.Size() == 0 {
		return nil // If the name cannot be used, the later rename reports the reason.
	}
	onlyInOld, err := f.compareWith(ctx, name, info, summary.Cluster)
	switch {
	case errors.Is(err, backup.ErrNotIntact):
		out.note("warning: nothing can be restored from the old %s: %v", name, err)
	case err != nil:
		return []string{fmt.Sprintf("%s cannot be compared with the new backup: %v", name, err)}
	}
	for _, what := range onlyInOld {
		losses = append(losses, name+" has "+what)
	}
	return losses
}

// compareWith returns what the named file has and this backup lacks. It fails unless that file is a backup of the given
// cluster.
func (f *backupFile) compareWith(ctx context.Context, name string, info fs.FileInfo, clusterID string) ([]string, error) {
	if !info.Mode().IsRegular() {
		return nil, errors.New("it is not a regular file")
	}
	old, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer old.Close() //nolint:errcheck // The file is only read.
	oldCluster, err := backup.ClusterOf(old)
	if err != nil || oldCluster != clusterID {
		return nil, errors.New("it is not a backup of this cluster")
	}
	return backup.Compare(ctx, old, f.File, filepath.Dir(name))
}
