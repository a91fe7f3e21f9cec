package pace

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
)

func TestSyncsReachTheKernelAndReportItsErrors(t *testing.T) {
	file, err := os.Create(filepath.Join(t.TempDir(), "file"))
	if err != nil {
		t.Fatal(err)
	}
	pipe, other, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	for _, sync := range []func(File) error{Sync, SyncData} {
		if err := sync(file); err != nil {
			t.Errorf("the sync of a file failed: %v", err)
		}
		if err := sync(pipe); !errors.Is(err, syscall.EINVAL) {
			t.Errorf("the sync of a pipe returned %v", err)
		}
	}
	if err := errors.Join(file.Close(), pipe.Close(), other.Close()); err != nil {
		t.Fatal(err)
	}
	if Sync(file) == nil {
		t.Error("a closed file was synced")
	}
	if err := SyncFilesystem(-1); !errors.Is(err, syscall.EBADF) {
		t.Errorf("the sync of no filesystem returned %v", err)
	}
}

// The collector reads the stack of a goroutine that is in a system call, and would crash if the call were entered wrongly.
func TestSyncsSurviveTheCollector(t *testing.T) {
	collected := make(chan struct{})
	go func() {
		defer close(collected)
		for range 20 {
			runtime.GC()
		}
	}()
	for {
		if err := SyncFilesystem(-1); !errors.Is(err, syscall.EBADF) {
			t.Fatal(err)
		}
		select {
		case <-collected:
			return
		default:
		}
	}
}
