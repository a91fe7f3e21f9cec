package fastconn_test

import (
	"errors"
	"os"
	"testing"
	"time"

	"shortring/internal/testkit"
)

func TestTheKernelHoldsLittleForAClientThatDoesNotRead(t *testing.T) {
	server, _ := connect(t, listen(t))

	// The client never reads, so only the deadline can end the write. A slow machine writes less by then, never more,
	// so it cannot fail the test.
	testkit.Must(t, server.SetWriteDeadline(time.Now().Add(200*time.Millisecond)))
	taken, err := server.Write(make([]byte, overSocketBuffers))
	if !errors.Is(err, os.ErrDeadlineExceeded) || taken > 1<<20 {
		t.Errorf("the kernel took %d bytes, and the write ended with %v", taken, err)
	}
}
