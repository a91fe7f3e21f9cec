package powercut

import (
	"errors"
	"math/rand/v2"
	"testing"

	"shortring/fsstore"
	"shortring/internal/testkit"
)

func TestWriteOfACrashedProcessIsDurableOnceItIsKept(t *testing.T) {
	for seed := range uint64(10) {
		dir := t.TempDir()
		on, err := New(dir, func(Op) bool { return false })
		testkit.Must(t, err)
		open := func() *fsstore.Store {
			store, err := fsstore.Open(dir, fsstore.Options{LooseLimit: fsstore.NeverPack, Disk: on, Logger: testkit.Logger(t)})
			testkit.Must(t, err)
			return store
		}
		crashed := open()
		testkit.Must(t, errors.Join(crashed.Put("aK3x9Qz", []byte("value")), crashed.Close())) // Close syncs no file.

		on.SyncsFileByFile = true
		replaying := open()
		testkit.Must(t, errors.Join(replaying.Keep("aK3x9Qz"), replaying.Sync()))
		on.Cut()
		testkit.Must(t, replaying.Close())

		on, err = on.Restart(rand.New(rand.NewPCG(seed, 0)))
		testkit.Must(t, err)
		restarted := open()
		value, err := restarted.Get("aK3x9Qz")
		testkit.Must(t, errors.Join(err, restarted.Close()))
		testkit.Equal(t, "the value", string(value), "value")
	}
}
