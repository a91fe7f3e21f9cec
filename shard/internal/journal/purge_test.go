package journal

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"shortring/internal/testkit"
)

// filesHold reports whether any file in dir has the given bytes.
func filesHold(t *testing.T, dir string, text []byte) bool {
	t.Helper()
	files, err := os.ReadDir(dir)
	testkit.Must(t, err)
	found := false
	for _, file := range files {
		content, err := os.ReadFile(filepath.Join(dir, file.Name()))
		testkit.Must(t, err)
		found = found || bytes.Contains(content, text)
	}
	return found
}

func TestErasedEntriesAreKeptForOthersOnlyForTheDelay(t *testing.T) {
	const delay = 50 * time.Minute
	f := startFollower(t, 10)
	f.config.HasRoom = func() bool { return true }
	f.retainUntil.Store(new(time.Now().Add(time.Hour)))
	testkit.Must(t, f.install(10))
	began := time.Now()
	wantAfter := func(elapsed time.Duration, firstKept uint64) {
		t.Helper()
		_, err := f.Purge(began.Add(elapsed), delay)
		testkit.Must(t, err)
		testkit.Equal(t, "the log's start", f.log.State().oldest().Index, firstKept-1)
		for index := uint64(11); index <= f.machine.Applied(); index++ {
			testkit.Equal(t, "the files have an entry", filesHold(t, f.dir, command(index, fmt.Sprint(index)).Data), index >= firstKept)
		}
	}

	f.appendCommitted(11, 12)
	testkit.Must(t, f.log.NoteErased(12))
	wantAfter(0, 11)
	f.appendCommitted(13, 14)
	testkit.Must(t, f.log.NoteErased(14))
	wantAfter(10*time.Minute, 11)
	f.appendCommitted(15, 16)
	f.checkpoint()
	wantAfter(delay-time.Second, 11)
	wantAfter(delay, 13)
	wantAfter(delay+10*time.Minute, 15)
	wantAfter(24*time.Hour, 15)
	testkit.Equal(t, "plans", len(f.log.State().Purges), 0)
}
