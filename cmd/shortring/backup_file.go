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

// fileName is a path, or "-" for a standard stream.
type fileName string

func (f *fileName) UnmarshalText(text []byte) error {
	if *f = fileName(text); *f == "" {
		return errors.New("is empty; name a file")
	}
	return nil
}

func isTerminal(file *os.File) bool {
	return term.IsTerminal(int(file.Fd()))
}

// backupFile is where a backup goes. A file has a temporary name until it is kept.
type backupFile struct {
	*os.File
	name     string
	isStdout bool
	// inPlace is for a pipe or a device, which a rename would destroy.
	inPlace bool
}

// openFile can be interrupted, since opening a named pipe waits for its other end.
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

func createBackup(ctx context.Context, name fileName, out *output) (to *backupFile, err error) {
	to = &backupFile{name: string(name)}
	existing, statErr := os.Stat(to.name)
	stdout, _ := out.stdout.(*os.File)
	stdoutInfo, _ := stdout.Stat()
	switch {
	case name == "-", statErr == nil && os.SameFile(existing, stdoutInfo):
		to.File, to.isStdout, to.inPlace = stdout, true, true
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

// keep makes the file durable, and gives it its name.
func (f *backupFile) keep() error {
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		return err
	}
	if err := f.Sync(); err != nil || f.inPlace {
		return err
	}
	if err := os.Rename(f.Name(), f.name); err != nil {
		return err
	}
	return cluster.SyncDir(filepath.Dir(f.name))
}

// discard removes a file that was not kept. One that was is synced, so closing it can lose nothing.
func (f *backupFile) discard() {
	if !f.isStdout {
		_ = f.Close()
	}
	if !f.inPlace {
		_ = os.Remove(f.Name())
	}
}

// openBackup returns a backup's bytes, and shows how far they have been read until it is closed.
func openBackup(ctx context.Context, name fileName, doing string, out *output) (from io.ReadCloser, err error) {
	file := os.Stdin
	if name != "-" {
		if file, err = openFile(ctx, string(name), os.O_RDONLY); err != nil {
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
	// Through a pipe of our own, since a signal does not end a read of a stalled one.
	reader, writer := io.Pipe()
	go func() {
		_, err := io.Copy(writer, file)
		writer.CloseWithError(errors.Join(err, file.Close()))
	}()
	return &shownReader{
		from: reader, bar: out.progressBar(doing, size, true),
		stopWatching: context.AfterFunc(ctx, func() { writer.CloseWithError(ctx.Err()) }),
	}, nil
}

// shownReader tells its bar of each mebibyte, since that is drawn at every change.
type shownReader struct {
	from         io.ReadCloser
	read         int64
	bar          *progressbar.ProgressBar
	stopWatching func() bool
}

func (r *shownReader) Read(into []byte) (int, error) {
	n, err := r.from.Read(into)
	before := r.read
	if r.read += int64(n); r.read>>20 != before>>20 {
		_ = r.bar.Set64(r.read) // only drawn
	}
	return n, err
}

func (r *shownReader) Close() error {
	r.stopWatching()
	_ = r.bar.Close() // only drawn
	return r.from.Close()
}
