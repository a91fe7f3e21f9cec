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

// chooseName gives a finished backup a name under which it costs nothing. It replaces a file only if it has
// all that the file has, and the file that was named only if it lacks nothing at all. Otherwise it goes
// beside that file. The result says what the file that was named has more.
func (f *backupFile) chooseName(ctx context.Context, summary backup.Summary, out *output) (lacks []string) {
	if _, err := os.Stat(f.name); err != nil || f.inPlace {
		return nil
	}
	lacks = f.lacksOf(ctx, f.name, summary, out)
	if len(lacks) > 0 || len(summary.Missing()) > 0 {
		f.name = f.nameBeside(ctx, summary, out)
	}
	return lacks
}

// nameBeside returns the first of FILE.damaged, FILE.damaged.2 and so on that is free, or holds nothing more than this backup.
func (f *backupFile) nameBeside(ctx context.Context, summary backup.Summary, out *output) string {
	name := f.name + ".damaged"
	for number := 2; ctx.Err() == nil && len(f.lacksOf(ctx, name, summary, out)) > 0; number++ {
		name = fmt.Sprintf("%s.damaged.%d", f.name, number)
	}
	return name
}

// lacksOf says what would be lost if this backup replaced a file. One that cannot be compared might hold anything.
func (f *backupFile) lacksOf(ctx context.Context, name string, summary backup.Summary, out *output) (lacks []string) {
	info, err := os.Stat(name)
	if err != nil || info.Mode().IsRegular() && info.Size() == 0 {
		return nil // If the name cannot be used, the rename says why.
	}
	more, err := f.compareWith(ctx, name, info, summary.Cluster)
	switch {
	case errors.Is(err, backup.ErrNotWhole):
		out.note("warning: nothing can be restored from the old %s: %v", name, err)
	case err != nil:
		return []string{fmt.Sprintf("%s cannot be compared with the new backup: %v", name, err)}
	}
	for _, what := range more {
		lacks = append(lacks, name+" has "+what)
	}
	return lacks
}

func (f *backupFile) compareWith(ctx context.Context, name string, info fs.FileInfo, clusterID string) ([]string, error) {
	if !info.Mode().IsRegular() {
		return nil, errors.New("it is not a regular file")
	}
	old, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer old.Close() //nolint:errcheck // only read
	of, err := backup.ClusterOf(old)
	if err != nil || of != clusterID {
		return nil, errors.New("it is not a backup of this cluster")
	}
	return backup.Compare(ctx, old, f.File, filepath.Dir(name))
}
