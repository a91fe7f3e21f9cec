package fastconn_test

import (
	"errors"
	"io"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"shortring/internal/testkit"
)

const soon = 20 * time.Millisecond

func TestDeadlineHoldsWhileBytesKeepComing(t *testing.T) {
	for name, pause := range map[string]time.Duration{"trickle": time.Millisecond, "flood": 0} {
		t.Run(name, func(t *testing.T) {
			server, client := connect(t, listen(t))
			var group errgroup.Group
			group.Go(func() error {
				for writeByte(client) == nil {
					time.Sleep(pause)
				}
				return nil
			})
			testkit.Must(t, server.SetReadDeadline(time.Now().Add(soon)))
			_, err := io.Copy(io.Discard, server)
			testkit.Must(t, errors.Join(client.Close(), group.Wait()))
			wantTimeout(t, err)
		})
	}
}

func TestOnlyTheLastDeadlineCounts(t *testing.T) {
	past := time.Unix(1, 0)
	for name, later := range map[string]time.Time{"moved": time.Now().Add(time.Hour), "lifted": {}} {
		t.Run(name, func(t *testing.T) {
			server, client := connect(t, listen(t))
			testkit.Must(t, errors.Join(writeByte(client), writeByte(client)))
			testkit.Must(t, errors.Join(server.SetDeadline(past), server.SetDeadline(later)))
			testkit.Must(t, errors.Join(readByte(server), writeByte(server)))

			testkit.Must(t, server.SetDeadline(past))
			wantTimeout(t, readByte(server))
			wantTimeout(t, writeByte(server))
		})
	}
}

func TestDeadlineMovedLaterStillFires(t *testing.T) {
	server, _ := connect(t, listen(t))
	testkit.Must(t, server.SetReadDeadline(time.Now().Add(soon)))
	testkit.Must(t, server.SetReadDeadline(time.Now().Add(2*soon)))
	wantTimeout(t, readByte(server))
}

func TestDeadlineMovedEarlierEndsARead(t *testing.T) {
	server, client := connect(t, listen(t))
	testkit.Must(t, server.SetReadDeadline(time.Now().Add(time.Hour)))
	var group errgroup.Group
	group.Go(func() error { return errors.Join(writeByte(server), readByte(server)) })
	testkit.Must(t, errors.Join(readByte(client), server.SetReadDeadline(time.Now())))
	wantTimeout(t, group.Wait())
}

func TestWriteToAStalledClientTimesOutAndCountsItsBytes(t *testing.T) {
	server, client := connect(t, listen(t))
	testkit.Must(t, server.SetWriteDeadline(time.Now().Add(soon)))
	testkit.Must(t, server.SetWriteDeadline(time.Now().Add(2*soon)))
	written, err := server.Write(make([]byte, overSocketBuffers))
	wantTimeout(t, err)
	testkit.Must(t, server.Close())
	arrived, err := io.Copy(io.Discard, client)
	testkit.Must(t, err)
	testkit.Equal(t, "bytes that arrived", int(arrived), written)
}
