package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"strings"
	"syscall"

	"shortring/cmd/shortring/internal/daemon"
)

// runDaemon starts a node, and runs it until ctx is cancelled or the node fails.
func runDaemon(ctx context.Context, out *output, config daemon.Config) error {
	// Redirects must go on even if the process that reads the log exits. With SIGPIPE caught, a write to a closed pipe
	// only fails, and does not end the process.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	go daemon.PaceCollector(ctx)
	config.Release = fmt.Sprintf("%.64s", buildVersion().Version) // It is cut to fit into gossip messages.
	node, err := daemon.Start(ctx, config)
	switch {
	case errors.Is(err, daemon.ErrNoCluster):
		return fmt.Errorf("%w, and --no-init is set; mount the right disk, or run: shortring init --data %s",
			err, shellWord(config.Data))
	case errors.Is(err, context.Canceled):
		config.Logger.Info("stopped while starting", "cause", err)
		return nil
	case err != nil:
		return err
	}
	config.Logger.Info("serving", "node", node.Identity().Node, "url", node.URL,
		"cluster_address", node.ClusterAddress, "data", config.Data, "version", config.Release, "founded", node.Founded)
	if err := printGreeting(out, node); err != nil {
		config.Logger.Warn("the address cannot be printed", "cause", err)
	}
	return node.Run(ctx)
}

// greeting is what a daemon prints once it is serving. It has the name of the admin token's file and never the token
// itself, because stdout often ends up in a log.
type greeting struct {
	Node           string `json:"node"`
	URL            string `json:"url,omitempty"`
	TLSAddress     string `json:"tls_address,omitempty"`
	ConsoleURL     string `json:"console_url,omitempty"`
	SignInURL      string `json:"sign_in_url,omitempty"`
	ClusterAddress string `json:"cluster_address,omitempty"`
	MetricsURL     string `json:"metrics_url,omitempty"`
	AdminTokenFile string `json:"admin_token_file,omitempty"`
}

func printGreeting(out *output, node *daemon.Node) error {
	identity := node.Identity()
	g := greeting{
		Node:           identity.Node,
		URL:            node.URL,
		TLSAddress:     node.TLSAddress,
		ConsoleURL:     node.ConsoleURL,
		SignInURL:      node.SignInURL,
		ClusterAddress: node.ClusterAddress,
		MetricsURL:     node.MetricsURL,
	}
	if identity.Founder {
		g.AdminTokenFile = node.AdminTokenPath()
	}
	var lines [][]string
	for _, line := range []struct{ label, value string }{
		{"shortring is serving at ", g.URL},
		{"It speaks HTTPS at ", g.TLSAddress},
		{"The console is at ", g.ConsoleURL},
		{"Sign in as the admin, once and within an hour: ", g.SignInURL},
		{"Node " + g.Node + " has the cluster address ", g.ClusterAddress},
		{"The admin token is in ", g.AdminTokenFile},
		{"Metrics are at ", g.MetricsURL},
	} {
		if line.value != "" {
			lines = append(lines, row(line.label+line.value))
		}
	}
	if g.URL != "" && g.AdminTokenFile != "" {
		example := fmt.Sprintf(
			`  curl -H "Authorization: Bearer $(cat %s)" -d '{"long_url": "https://example.com/"}' %s`,
			shellWord(g.AdminTokenFile), shellWord(g.URL+"/api/v1/links"))
		lines = append(lines, row(), row("Make a link from another terminal, in this folder:"))
		lines = append(lines, row(), row(example), row())
	}
	return show(out, g, lines...)
}

// shellSafe matches text that a shell takes literally without quotes.
var shellSafe = regexp.MustCompile(`^[\w./:-]+$`)

// shellWord quotes text where necessary, so that it can be pasted into a shell as one argument.
func shellWord(word string) string {
	if shellSafe.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
