// Command shortring is the product's only binary. It contains the daemons, and the commands that talk to them.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/alecthomas/kong"
)

const (
	exitFailure = 1
	exitUsage   = 2
)

type commands struct {
	JSON bool `help:"Print JSON, for programs."`

	Serve   serveCommand   `cmd:"" group:"Run a node"   help:"Run a shard and a router in one process."`
	Shard   shardCommand   `cmd:"" group:"Run a node"   help:"Run the shard of one prefix."`
	Router  routerCommand  `cmd:"" group:"Run a node"   help:"Run a router: redirects and the API, for all prefixes."`
	Init    initCommand    `cmd:"" group:"Run a node"   help:"Found a cluster in an empty data folder, and exit."`
	Status  statusCommand  `cmd:"" group:"Cluster" help:"Show the nodes and the prefixes."`
	Prefix  prefixCommand  `cmd:"" group:"Cluster" help:"Manage prefixes."`
	Replica replicaCommand `cmd:"" group:"Cluster" help:"Add and remove copies of a prefix."`
	Pack    packCommand    `cmd:"" group:"Cluster" help:"Move links from their files into the pack."`
	Backup  backupCommand  `cmd:"" group:"Backup and repair" help:"Write all links and users of a running cluster to one file."`
	Restore restoreCommand `cmd:"" group:"Backup and repair" help:"Make the data folder of one prefix from a backup."`
	Recover recoverCommand `cmd:"" group:"Backup and repair" help:"Let a stopped replica go on without the others, or without its log."`
	Check   checkCommand   `cmd:"" group:"Backup and repair" help:"Verify the data folder of a stopped node, and repair it."`
	Link    linkCommand    `cmd:"" group:"Links"        help:"Make, find and change links."`
	Tag     tagCommand     `cmd:"" group:"Links" help:"List, rename and merge tags."`
	Import  importCommand  `cmd:"" group:"Links" help:"Bring in links from another shortener, or from a table."`
	Export  exportCommand  `cmd:"" group:"Links" help:"Write links as CSV, JSON Lines or a map for nginx."`
	Domain  domainCommand  `cmd:"" group:"Links" help:"Manage branded domains."`
	Stats   statsCommand   `cmd:"" group:"Links" help:"Add up the clicks of all links or of some, in all or by group."`
	Locate  locateCommand  `cmd:"" group:"Links"        help:"Say where a key is stored."`
	Block   blockCommand   `cmd:"" group:"Abuse" help:"Say to which hosts links may lead."`
	Limit   limitCommand   `cmd:"" group:"Abuse" help:"Manage rate limits."`
	Audit   auditCommand   `cmd:"" group:"Abuse" help:"Show who made, changed or deleted what."`
	User    userCommand    `cmd:"" group:"Users"        help:"Manage users and their roles."`
	Team    teamCommand    `cmd:"" group:"Users"        help:"Manage teams, which share links, and pass links on."`
	Token   tokenCommand   `cmd:"" group:"Users"        help:"Manage API tokens."`
	Session sessionCommand `cmd:"" group:"Users"        help:"List and end sign-ins to the console."`
	Version versionCommand `cmd:""                      help:"Print the version."`

	Completion completionCommand `cmd:"" help:"Print the script that completes commands in a shell."`
	Complete   completeCommand   `cmd:"" hidden:""`
}

func main() {
	ctx, stopListening := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// Stop catching signals after the first, so that a second signal ends the process at once.
	context.AfterFunc(ctx, stopListening)
	dropEmptyVariables()
	os.Exit(run(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

// run parses the arguments, runs the command that they name, and returns the exit code of the process.
func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	var cli commands
	parser := kong.Must(&cli,
		kong.Name("shortring"),
		kong.Description("A URL shortener that needs no database server.\n\nStart with: shortring serve"),
		kong.PostBuild(func(k *kong.Kong) error {
			nameVariables(k.Model.Node)
			return nil
		}),
		kong.Writers(stdout, stderr),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
		kong.BindTo(ctx, (*context.Context)(nil)),
	)
	command, err := parser.Parse(normalizeArgs(args))
	if err != nil {
		path := ""
		if parseErr, ok := errors.AsType[*kong.ParseError](err); ok {
			// Build the command's path here, because kong's Node.Path includes aliases and so cannot be pasted into a
			// shell.
			for node := parseErr.Context.Selected(); node != nil && node.Parent != nil; node = node.Parent {
				path = node.Name + " " + path
			}
		}
		fmt.Fprintf(stderr, "shortring: %s\nSee: shortring %s--help\n", withoutVariableValue(err), path)
		return exitUsage
	}
	out := &output{stdout: stdout, stderr: stderr, json: cli.JSON}
	if err := command.Run(out); err != nil {
		out.fail(err)
		return exitFailure
	}
	return 0
}

// normalizeArgs rewrites the other common ways of asking for help or the version into those that the parser knows. No
// arguments and "help" become --help, and --version becomes the version command.
func normalizeArgs(args []string) []string {
	switch {
	case len(args) == 0:
		return []string{"--help"}
	case args[0] == "help":
		return slices.Concat(args[1:], []string{"--help"})
	case args[0] == "--version":
		return slices.Concat([]string{"version"}, args[1:])
	}
	return args
}
