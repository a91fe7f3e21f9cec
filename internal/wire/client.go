package wire

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"time"
)

// getLimits and putLimits bound the batches of reads and of writes that a Client sends. They allow few calls in flight,
// which makes the batches large. That pays, because a call costs far more than one more key in a call.
var (
	getLimits = batchLimits{inFlight: 2, items: 256, timeout: time.Second}
	putLimits = batchLimits{inFlight: 4, items: 256, timeout: 10 * time.Second}
)

// Network carries a message to a node, and returns that node's answer. *peers.Node implements it.
type Network interface {
	Call(ctx context.Context, node, path string, message []byte) (io.ReadCloser, error)
}

// Client calls the shard on another node. Reads that are waiting at the same time are sent as one message, and so are
// writes.
type Client struct {
	network     Network
	node        string
	gets, peeks *batcher[string]
	puts        *batcher[Write]
}

// NewClient returns a client of the shard on the node with this id.
func NewClient(network Network, node string) *Client {
	c := &Client{network: network, node: node}
	reader := func(path string) *batcher[string] {
		return &batcher[string]{limits: getLimits, send: func(ctx context.Context, keys []string) ([]Result, error) {
			return ask(ctx, c, path, encodeKeys(keys), decodeResults)
		}}
	}
	c.gets = reader(getPath)
	c.peeks = reader(peekPath)
	c.puts = &batcher[Write]{limits: putLimits, send: func(ctx context.Context, writes []Write) ([]Result, error) {
		message, err := encodeWrites(writes)
		if err != nil {
			return nil, err
		}
		return ask(ctx, c, putPath, message, decodeResults)
	}}
	return c
}

// Get implements Shard.
func (c *Client) Get(ctx context.Context, keys []string) ([]Result, error) {
	return c.gets.do(ctx, keys)
}

// Peek implements Shard.
func (c *Client) Peek(ctx context.Context, keys []string) ([]Result, error) {
	return c.peeks.do(ctx, keys)
}

// Put implements Shard.
func (c *Client) Put(ctx context.Context, writes []Write) ([]Result, error) {
	return c.puts.do(ctx, writes)
}

// List implements Shard.
func (c *Client) List(ctx context.Context, query Query) (Page, error) {
	message, err := json.Marshal(query)
	if err != nil {
		return Page{}, err
	}
	return ask(ctx, c, listPath, message, decodePage)
}

// Status implements Shard.
func (c *Client) Status(ctx context.Context) (Status, error) {
	return askJSON[Status](ctx, c, statusPath, struct{}{})
}

// Loose implements Shard.
func (c *Client) Loose(ctx context.Context, key string) (bool, error) {
	return ask(ctx, c, loosePath, []byte(key), func(answer []byte) (bool, error) { return len(answer) > 0, nil })
}

// Pack implements Shard.
func (c *Client) Pack(ctx context.Context) error {
	return c.stream(ctx, packPath, nil, func([]byte) error { return nil })
}

// Watch implements Shard.
func (c *Client) Watch(ctx context.Context, receive func(News) error) error {
	return c.stream(ctx, watchPath, nil, func(part []byte) error {
		news, err := decodeNews(part)
		if err != nil {
			return err
		}
		return receive(news)
	})
}

// Dump implements Shard.
func (c *Client) Dump(ctx context.Context, request DumpRequest, to io.Writer) error {
	message, err := json.Marshal(request)
	if err != nil {
		return err
	}
	return c.stream(ctx, dumpPath, message, func(part []byte) error {
		_, err := to.Write(part)
		return err
	})
}

// Replicate implements Shard.
func (c *Client) Replicate(ctx context.Context, message []byte) ([]byte, error) {
	return ask(ctx, c, replicatePath, message, func(answer []byte) ([]byte, error) { return answer, nil })
}

// ask makes a call whose answer has one part.
func ask[T any](ctx context.Context, c *Client, path string, message []byte, decode func([]byte) (T, error)) (answer T, err error) {
	err = c.stream(ctx, path, message, func(part []byte) (err error) {
		answer, err = decode(part)
		return err
	})
	return answer, err
}

// stream makes a call, passes each part of the answer to take, and returns the call's outcome.
func (c *Client) stream(ctx context.Context, path string, message []byte, take func(part []byte) error) error {
	answer, err := c.network.Call(ctx, c.node, path, message)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	defer answer.Close()
	// This buffer can be small, since the transport has one of its own and large reads bypass it.
	frames := bufio.NewReaderSize(answer, 64)
	for {
		kind, field, err := readFrame(frames)
		if err != nil {
			return fmt.Errorf("%w: its answer broke off: %w", ErrUnavailable, err)
		}
		if kind == endFrame {
			return errorIn(field)
		}
		if err := take(field); err != nil {
			return err
		}
	}
}
