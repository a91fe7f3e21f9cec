package fastconn_test

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"os"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"shortring/internal/testkit"
	"shortring/router/internal/edge/fastconn"
)

// overSocketBuffers is a size that exceeds the kernel's socket buffers, so that one system call cannot write it all.
const overSocketBuffers = 32 << 20

func listen(t *testing.T) net.Listener {
	t.Helper()
	inner, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	listener := fastconn.Wrap(inner)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

// connect returns both ends of a new connection. The server's is the one under test.
func connect(t *testing.T, listener net.Listener) (server net.Conn, client *net.TCPConn) {
	t.Helper()
	address, _ := listener.Addr().(*net.TCPAddr)
	client, err := net.DialTCP("tcp", nil, address)
	testkit.Must(t, err)
	server, err = listener.Accept()
	testkit.Must(t, err)
	t.Cleanup(func() {
		_ = client.Close()
		_ = server.Close()
	})
	return server, client
}

func wantError(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func wantTimeout(t *testing.T, err error) {
	t.Helper()
	wantError(t, err, os.ErrDeadlineExceeded)
	netErr, ok := errors.AsType[net.Error](err)
	if !ok || !netErr.Timeout() {
		t.Fatalf("%v does not say that it is a timeout", err)
	}
}

func readByte(conn net.Conn) error {
	_, err := conn.Read(make([]byte, 1))
	return err
}

func writeByte(conn net.Conn) error {
	_, err := conn.Write([]byte{'x'})
	return err
}

func echo(conn net.Conn) error {
	_, err := io.Copy(conn, conn)
	return errors.Join(err, conn.Close())
}

// exchangeBytes sends a byte and reads the answer, turns times, and then closes the client's sending side.
func exchangeBytes(client *net.TCPConn, turns int) error {
	for range turns {
		if err := errors.Join(writeByte(client), readByte(client)); err != nil {
			return err
		}
	}
	return client.CloseWrite()
}

func TestEveryConnectionIsServedWhileTheListenerCloses(t *testing.T) {
	listener := listen(t)
	var group errgroup.Group
	for range 32 {
		server, client := connect(t, listener)
		group.Go(func() error { return echo(server) })
		group.Go(func() error { return exchangeBytes(client, 300) })
	}
	server, client := connect(t, listener)
	group.Go(func() error { return echo(server) })
	testkit.Must(t, exchangeBytes(client, 150))
	testkit.Must(t, listener.Close())
	testkit.Must(t, group.Wait())
}

func TestRequestsSentAheadOfAHalfCloseAreAllAnswered(t *testing.T) {
	server, client := connect(t, listen(t))
	_, err := io.WriteString(client, "xxx")
	testkit.Must(t, errors.Join(err, client.CloseWrite()))
	for range 3 {
		testkit.Must(t, errors.Join(readByte(server), writeByte(server)))
	}
	wantError(t, readByte(server), io.EOF)
	testkit.Must(t, errors.Join(writeByte(server), server.Close()))
	got, err := io.ReadAll(client)
	testkit.Must(t, err)
	testkit.Equal(t, "the answers", string(got), "xxxx")
}

func TestLargeWriteArrivesIntact(t *testing.T) {
	server, client := connect(t, listen(t))
	sent := make([]byte, overSocketBuffers)
	_, _ = rand.Read(sent)
	var group errgroup.Group
	group.Go(func() error {
		_, err := server.Write(sent)
		return errors.Join(err, server.Close())
	})
	got, err := io.ReadAll(client)
	testkit.Must(t, errors.Join(err, group.Wait()))
	testkit.Equal(t, "the bytes match", bytes.Equal(got, sent), true)
}

func TestEmptyBuffers(t *testing.T) {
	server, _ := connect(t, listen(t))
	_, readErr := server.Read(nil)
	_, writeErr := server.Write(nil)
	testkit.Must(t, errors.Join(readErr, writeErr))
}

func TestResetIsAnError(t *testing.T) {
	server, client := connect(t, listen(t))
	testkit.Must(t, errors.Join(client.SetLinger(0), client.Close()))
	wantError(t, readByte(server), syscall.ECONNRESET)
	wantError(t, writeByte(server), syscall.EPIPE)
}

func TestCloseEndsARead(t *testing.T) {
	server, client := connect(t, listen(t))
	var group errgroup.Group
	group.Go(func() error { return errors.Join(writeByte(server), readByte(server)) })
	testkit.Must(t, errors.Join(readByte(client), server.Close()))
	wantError(t, group.Wait(), net.ErrClosed)
}

func TestExchangeAllocatesNothing(t *testing.T) {
	server, client := connect(t, listen(t))
	buffer := []byte{'x'}
	allocations := testing.AllocsPerRun(200, func() {
		_ = server.SetReadDeadline(time.Now().Add(time.Minute))
		_, _ = server.Write(buffer)
		_, _ = client.Read(buffer)
		_, _ = client.Write(buffer)
		_, _ = server.Read(buffer)
	})
	testkit.Equal(t, "allocations", allocations, 0)
}
