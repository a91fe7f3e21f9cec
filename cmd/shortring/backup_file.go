package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"shortring/internal/cluster"
)

// fileName is the path of a file, or "-" for standard input or standard output.
type fileName string

func (f *fileName) UnmarshalText(text []byte) error {
	*f = fileName(text)
	if *f == "" {
		return errors.New("is empty; name a file")
	}
	return nil
}

func isTerminal(file *os.File) bool {
	return term.IsTerminal(int(file.Fd()))
}

// backupFile is the destination of a backup or an export. A regular file is written under a temporary name, and commit
// renames it.
type backupFile struct {
	*os.File
	// name is the path that the file will have once it is committed.
	name     string
	isStdout bool
	// inPlace is true if the destination is written directly, with no temporary file. That is the case for standard
	// output, and for a pipe or a device, which a rename would replace.
	inPlace bool
}

// openFile is like os.OpenFile, but returns early if ctx is cancelled. Opening a named pipe blocks until another
// process opens its other end.
func openFile(ctx context.Context, name string, flag int) (*os.File, error) {
	var file *os.File
	opened := make(chan error, 1)
	go func() {
		var err error
		file, err = os.OpenFile(name, flag, 0)
		opened <- err
	}()
	select {
	case err := <-opened:
		return file, err
	case <-ctx.Done():
		return nil, orInterrupted(ctx, ctx.Err())
	}
}

// createBackup opens the destination of a backup or an export. If name is a symbolic link to a regular file, its target
// will be replaced. A terminal is refused.
func createBackup(ctx context.Context, name fileName, out *output) (to *backupFile, err error) {
	to = &backupFile{name: string(name)}
	existing, statErr := os.Stat(to.name)
	stdout, _ := out.stdout.(*os.File)
	stdoutInfo, _ := stdout.Stat()
	switch {
	case name == "-", statErr == nil && os.SameFile(existing, stdoutInfo):
		to.File = stdout
		to.isStdout = true
		to.inPlace = true
	case statErr == nil && !existing.Mode().IsRegular():
		to.inPlace = true
		to.File, err = openFile(ctx, to.name, os.O_WRONLY)
	default:
		if target, err := filepath.EvalSymlinks(to.name); err == nil {
			to.name = target
		}
		to.File, err = os.CreateTemp(filepath.Dir(to.name), "."+filepath.Base(to.name)+".*.part")
	}
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("write %s: %w", name, failed.Err)
	}
	if err == nil && isTerminal(to.File) {
		return nil, errors.New("a backup is not written to a terminal; name a file, or pipe it to a program")
	}
	return to, err
}

// commit syncs the file, and renames it from its temporary name to f.name. It does nothing for a pipe or a device.
func (f *backupFile) commit() error {
	info, err := f.Stat()
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return nil
	}
	if err := f.Sync(); err != nil {
		return err
	}
	if f.inPlace {
		return nil
	}
	if err := os.Rename(f.Name(), f.name); err != nil {
		return err
	}
	return cluster.SyncDir(filepath.Dir(f.name))
}

// cleanUp closes the file, and removes the temporary file if commit has not renamed it. An error from Close can be
// ignored, because a committed file is already synced.
func (f *backupFile) cleanUp() {
	if !f.isStdout {
		_ = f.Close()
	}
	if !f.inPlace {
		_ = os.Remove(f.Name())
	}
}

// openBackup opens a backup for reading. A progress bar with the given description shows how much has been read, until
// the reader is closed.
func openBackup(ctx context.Context, name fileName, description string, out *output) (from io.ReadCloser, err error) {
	file := os.Stdin
	if name != "-" {
		file, err = openFile(ctx, string(name), os.O_RDONLY)
		if err != nil {
			return nil, err
		}
	}
	if isTerminal(file) {
		return nil, errors.New("a backup is not read from a terminal; name a file, or pipe it in")
	}
	var size int64
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
		size = info.Size()
	}
	// The file is read through an io.Pipe, which can be closed when ctx is cancelled. A signal would not end a direct
	// read from a stalled pipe.
	reader, writer := io.Pipe()
	go func() {
		_, err := io.Copy(writer, file)
		writer.CloseWithError(errors.Join(err, file.Close()))
	}()
	return &progressReader{
		from:         reader,
		bar:          out.progressBar(description, size, true),
		stopWatching: context.AfterFunc(ctx, func() { writer.CloseWithError(ctx.Err()) }),
	}, nil
}

// progressReader updates a progress bar as it is read. It does so only once for each mebibyte, because the bar is
// redrawn at every update.
type progressReader struct {
	from         io.ReadCloser
	read         int64
	bar          *progressbar.ProgressBar
	stopWatching func() bool
}

func (r *progressReader) Read(into []byte) (int, error) {
	n, err := r.from.Read(into)
	before := r.read
	r.read += int64(n)
	if r.read>>20 != before>>20 {
		_ = r.bar.Set64(r.read) // A failure to draw the bar does not matter.
	}
	return n, err
}

func (r *progressReader) Close() error {
	r.stopWatching()
	_ = r.bar.Close() // A failure to draw the bar does not matter.
	return r.from.Close()
}
