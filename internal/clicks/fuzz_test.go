package clicks

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"shortring/internal/testkit"
)

func sampleTally(events int) []byte {
	var tally Tally
	random := rand.New(rand.NewPCG(3, 3))
	for range events {
		tally.Add(randomEvent(random))
	}
	return tally.AppendTo(nil)
}

// A shard must be able to store, read back and add to any tally that it has accepted.
func FuzzTally(f *testing.F) {
	for _, events := range []int{0, 3, 3000} {
		f.Add(sampleTally(events))
	}
	other := sampleTally(50)
	f.Fuzz(func(t *testing.T, data []byte) {
		var tally, again Tally
		if _, err := tally.Merge(data); err != nil {
			return
		}
		for _, counts := range tally.counts {
			if len(counts) > 2*keptNames {
				t.Fatalf("it keeps %d names", len(counts))
			}
		}
		stored := tally.AppendTo(nil)
		if _, err := again.Merge(stored); err == nil && !bytes.Equal(again.AppendTo(nil), stored) {
			t.Fatalf("%x was read back as %x", stored, again.AppendTo(nil))
		}
		again.Reset()
		for _, part := range [][]byte{other, data} {
			_, err := again.Merge(part)
			testkit.Must(t, err)
		}
	})
}

func FuzzBatch(f *testing.F) {
	batch := Batch{Prefix: 'k', Sender: 7, Sequence: 2, Made: 500_000}
	batch.Add("key", 500_000, sampleTally(3))
	f.Add(batch.Encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		batch, err := DecodeBatch(data)
		if err != nil {
			return
		}
		again, err := DecodeBatch(batch.Encode())
		testkit.Must(t, err)
		if !bytes.Equal(again.Encode(), batch.Encode()) {
			t.Fatalf("%+v was read back as %+v", batch, again)
		}
		testkit.WithinMemory(t, data, func() {
			_ = batch.Each(func(key []byte, _ Hour, _ []byte) error {
				testkit.Equal(t, "an entry has a key", len(key) > 0, true)
				return nil
			})
		})
	})
}
