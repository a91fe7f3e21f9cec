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

	// The write can only end by its deadline. A slow machine writes less by then, never more.
	testkit.Must(t, server.SetWriteDeadline(time.Now().Add(200*time.Millisecond)))
	taken, err := server.Write(make([]byte, overSocketBuffers))
	if !errors.Is(err, os.ErrDeadlineExceeded) || taken > 1<<20 {
		t.Errorf("the kernel took %d bytes, and the write ended with %v", taken, err)
	}
}
