package powercut

import (
	"errors"
	"log/slog"
	"math/rand/v2"
	"path/filepath"
	"testing"

	"github.com/cockroachdb/pebble/v2"

	"shortring/internal/disk"
	"shortring/internal/testkit"
)

// The random cuts in the shard's tests seldom fall between the few steps that replace Pebble's manifest. This test cuts
// the power at each step in turn.
func TestPebbleOpensAfterACutAtAnyStepOfItsStart(t *testing.T) {
	dir := testkit.Dir(t)
	random := rand.New(rand.NewPCG(1, 2))
	use := func(on *Disk, do func(*pebble.DB) error) {
		db, err := pebble.Open(filepath.Join(dir, "pack"), disk.PebbleOptions(on, 0, slog.New(slog.DiscardHandler)))
		testkit.Must(t, err)
		testkit.Must(t, errors.Join(do(db), db.Close()))
	}
	write := func(db *pebble.DB) error {
		return errors.Join(db.Set([]byte("k"), nil, pebble.NoSync), db.Flush())
	}
	read := func(db *pebble.DB) error {
		_, closer, err := db.Get([]byte("k"))
		if err != nil {
			return err
		}
		return closer.Close()
	}
	for nth := 1; ; nth++ {
		opsLeft := 0
		on, err := New(dir, func(Op) bool {
			opsLeft--
			return opsLeft == 0
		})
		testkit.Must(t, err)
		use(on, write)
		opsLeft = nth
		use(on, write)
		if on.On() {
			return
		}
		for range 10 {
			after, err := on.Restart(random)
			testkit.Must(t, err)
			use(after, read)
		}
	}
}
