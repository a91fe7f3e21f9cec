//go:build linux

package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
)

// anyClusterPort makes a node choose a free pair of cluster ports itself.
const anyClusterPort = "127.0.0.1:0"

var greetingAddress = regexp.MustCompile(`has the cluster address (\S+)\n`)

// root is a `shortring shard` process that has founded a cluster.
type root struct {
	*server
	data, address string
}

// startRoot founds a cluster in a new folder under parent.
func (b *bench) startRoot(ctx context.Context, parent string, cores []int) (*root, error) {
	dir, err := b.folder(parent)
	if err != nil {
		return nil, err
	}
	r := &root{data: filepath.Join(dir, "data")}
	p := program{
		path: b.Binary, args: []string{"shard", "--prefix", "a", "--data", "data", "--cluster-listen", anyClusterPort},
		dir: dir, cores: cores,
	}
	r.server, err = b.start(ctx, p, func(context.Context) (err error) {
		r.address, err = clusterAddress(p.logPath())
		return err
	})
	return r, err
}

func clusterAddress(logPath string) (string, error) {
	log, err := os.ReadFile(logPath)
	if found := greetingAddress.FindSubmatch(log); found != nil {
		return string(found[1]), nil
	}
	return "", errors.Join(errors.New("it has not printed its cluster address"), err)
}

// startRouter starts a router that joins the root's cluster.
func (b *bench) startRouter(ctx context.Context, r *root, cores []int, flags ...string) (*node, error) {
	n, err := b.startHTTPNode(ctx, b.Dir, cores, append([]string{
		"router", "--cluster-listen", anyClusterPort, "--join", r.address, "--secret-file", filepath.Join(r.data, "cluster-secret"),
	}, flags...))
	if err != nil {
		return nil, err
	}
	n.token, err = readToken(r.data)
	return n, err
}
