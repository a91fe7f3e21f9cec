package pace

import (
	"os"
	"runtime"
	"sync/atomic"
	"testing"
	"time"
)

// With one processor, a goroutine that waits for a pipe or a socket runs only after a poll. The runtime's own poll,
// every 10 ms, could not serve most of these exchanges.
func TestYieldLetsWaitingRequestsRun(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	requests, client, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	var answered atomic.Int32
	done := make(chan struct{})
	go func() {
		defer close(done)
		for one := make([]byte, 1); ; answered.Add(1) {
			if _, err := requests.Read(one); err != nil {
				return
			}
		}
	}()
	prompt := 0
	for sent := int32(1); sent <= 100; sent++ {
		if _, err := client.Write([]byte{0}); err != nil {
			t.Fatal(err)
		}
		// The first poll wakes the job and the request together, and either may run first.
		for range 2 {
			sliceEnd.Store(0)
			Yield()
		}
		if answered.Load() == sent {
			prompt++
		}
		// One late answer must not make the following ones late too.
		for answered.Load() < sent {
			time.Sleep(time.Millisecond)
		}
	}
	// A few may be late, because the kernel can suspend a thread in the middle of its read.
	if prompt < 50 {
		t.Errorf("only %d of 100 requests were answered within two slices", prompt)
	}
	_ = client.Close()
	<-done
	_ = requests.Close()
}

func TestAJobThatWaitedLongGetsALongerSlice(t *testing.T) {
	for waited, want := range map[time.Duration]time.Duration{0: minSlice, 10 * ms: 4 * ms, time.Minute: maxSlice} {
		if got := sliceAfter(waited, 2); got != want {
			t.Errorf("after a wait of %v the slice is %v, want %v", waited, got, want)
		}
	}
}
