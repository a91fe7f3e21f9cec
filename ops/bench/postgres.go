//go:build linux

package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"syscall"
)

// postgres is a temporary PostgreSQL server. It has the default settings, so its commits are durable.
type postgres struct {
	*server
	bench      *bench
	tools, dir string
	user       *syscall.Credential
	connection string
	// filled is how many rows fill has added.
	filled int
}

func (b *bench) startPostgres(ctx context.Context) (*postgres, error) {
	initdb, err := findProgram("initdb", "/usr/lib/postgresql/*/bin")
	if err != nil {
		return nil, err
	}
	// The other tools are in the same folder as the real initdb, but may be missing beside a symbolic link to it.
	initdb, err = filepath.EvalSymlinks(initdb)
	if err != nil {
		return nil, err
	}
	p := &postgres{bench: b, tools: filepath.Dir(initdb)}
	p.dir, err = b.folder(b.Dir)
	if err != nil {
		return nil, err
	}
	if err := p.dropRoot(); err != nil {
		return nil, err
	}
	// Without a password, any local user could run programs as the server's user.
	password := rand.Text()
	if err := p.writeFile("password", password); err != nil {
		return nil, err
	}
	if err := p.writeFile("passfile", "*:*:*:*:"+password); err != nil {
		return nil, err
	}
	if _, err := b.output(ctx, p.tool("initdb", "--pgdata=data", "--username=bench", "--auth=password", "--pwfile=password",
		"--locale=C", "--no-sync")); err != nil {
		return nil, err
	}
	addresses, err := freeAddresses(1)
	if err != nil {
		return nil, err
	}
	host, port, _ := net.SplitHostPort(addresses[0])
	p.connection = fmt.Sprintf("host=%s port=%s user=bench passfile=passfile dbname=postgres", host, port)
	p.server, err = b.start(ctx, p.tool("postgres", "-D", "data", "-h", host, "-p", port, "-k", ""), func(ctx context.Context) error {
		_, err := p.query(ctx, "SELECT 1")
		return err
	})
	return p, err
}

// dropRoot chooses another user to run PostgreSQL and gives it the folder, if this process runs as root. PostgreSQL
// refuses to run as root.
func (p *postgres) dropRoot() error {
	if os.Geteuid() != 0 {
		return nil
	}
	account, err := user.Lookup("postgres")
	if err != nil {
		account, err = user.Lookup("nobody")
		if err != nil {
			return err
		}
	}
	p.user = &syscall.Credential{}
	if _, err := fmt.Sscan(account.Uid+" "+account.Gid, &p.user.Uid, &p.user.Gid); err != nil {
		return fmt.Errorf("the ids of %s: %w", account.Username, err)
	}
	return p.chownToUser(p.dir)
}

func (p *postgres) chownToUser(path string) error {
	if p.user == nil {
		return nil
	}
	return os.Chown(path, int(p.user.Uid), int(p.user.Gid))
}

// writeFile writes a file in the folder in which PostgreSQL's tools run, and makes their user its owner.
func (p *postgres) writeFile(name, text string) error {
	path := filepath.Join(p.dir, name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		return err
	}
	return p.chownToUser(path)
}

func (p *postgres) tool(name string, args ...string) program {
	return program{path: filepath.Join(p.tools, name), args: args, dir: p.dir, user: p.user}
}

func (p *postgres) query(ctx context.Context, sql string) (string, error) {
	printed, err := p.bench.output(ctx, p.tool("psql", "--no-psqlrc", "--tuples-only", "--command", sql, p.connection))
	return strings.TrimSpace(printed), err
}
