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

type serveCommand struct {
	nodeFlags
	edgeFlags
	foundingFlags
	NoInit bool `help:"Fail on an empty data folder, instead of founding a new cluster in it."`
}

func (c *serveCommand) Run(ctx context.Context, out *output) error {
	// Redirects must outlive whatever reads the log. Caught, the signal is only a failed write.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	config := c.config(out)
	config.NoInit, config.AdminToken = c.NoInit, string(c.AdminToken)
	c.addTo(&config)
	node, err := daemon.Start(ctx, config)
	switch {
	case errors.Is(err, daemon.ErrNoCluster):
		return fmt.Errorf("%w, and --no-init is set; mount the right disk, or run: shortring init --data %s", err, shellWord(config.Data))
	case errors.Is(err, context.Canceled):
		config.Logger.Info("stopped while starting", "cause", err)
		return nil
	case err != nil:
		return err
	}
	config.Logger.Info("serving", "url", node.URL, "data", config.Data, "version", buildVersion().Version, "founded", node.Founded)
	if err := welcome(out, node); err != nil {
		config.Logger.Warn("the address cannot be printed", "cause", err)
	}
	return node.Run(ctx)
}

// welcome names the token's file, never the token: stdout often ends up in a log.
func welcome(out *output, node *daemon.Node) error {
	lines := [][]string{row("shortring is serving at " + node.URL), row("The admin token is in " + node.AdminTokenPath())}
	if node.MetricsURL != "" {
		lines = append(lines, row("Metrics are at "+node.MetricsURL))
	}
	lines = append(lines, row(), row("Make a link from another terminal, in this folder:"), row(), row(fmt.Sprintf(
		`  curl -H "Authorization: Bearer $(cat %s)" -d '{"long_url": "https://example.com/"}' %s`,
		shellWord(node.AdminTokenPath()), shellWord(node.URL+"/api/v1/links"))), row())
	return show(out, struct {
		URL            string `json:"url"`
		MetricsURL     string `json:"metrics_url,omitempty"`
		AdminTokenFile string `json:"admin_token_file"`
	}{node.URL, node.MetricsURL, node.AdminTokenPath()}, lines...)
}

var plainWord = regexp.MustCompile(`^[\w./:-]+$`)

func shellWord(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
