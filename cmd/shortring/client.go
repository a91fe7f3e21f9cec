package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"shortring/internal/api"
	"shortring/internal/cluster"
)

const defaultServer = "http://127.0.0.1:8080"

// clientFlags are those of every command that talks to a router.
type clientFlags struct {
	Server string `placeholder:"URL"   help:"The router to talk to. By default the one that serves --data, or else http://127.0.0.1:8080."`
	Token  string `placeholder:"TOKEN" help:"An API token. By default the admin token in --data."`
	Data   string `placeholder:"DIR"   help:"A local data folder to take the address and the token from (default: data)." default:"data"`
}

// ProvideClient is called by kong for the commands that need a client.
func (f *clientFlags) ProvideClient() (*api.Client, error) {
	token := strings.TrimSpace(f.Token)
	if token == "" {
		path := filepath.Join(f.Data, cluster.AdminTokenFile)
		var err error
		if token, err = cluster.ReadLine(path); errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("no token: there is no %s, so pass --token or --data, or set SHORTRING_TOKEN", path)
		} else if err != nil {
			return nil, fmt.Errorf("no token: %w", err)
		}
	}
	local, _ := cluster.ReadLine(filepath.Join(f.Data, cluster.AddressFile)) // absent where no router has run
	server := cmp.Or(f.Server, local, defaultServer)
	if !strings.Contains(server, "://") {
		server = "http://" + server
	}
	return api.NewClient(server, token), nil
}
