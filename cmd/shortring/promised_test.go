package main

import (
	"strings"
	"testing"

	"github.com/alecthomas/kong"

	"shortring/internal/testkit"
)

func TestCommandsFlagsAndVariablesStay(t *testing.T) {
	t.Parallel()
	root := kong.Must(&commands{}).Model.Node
	nameVariables(root)
	testkit.Promised(t, "flags", describeCommand("shortring", root))
}

func describeCommand(name string, command *kong.Node) []string {
	lines := []string{name}
	for _, flag := range command.Flags {
		long := name + " --" + flag.Name
		lines = append(lines, strings.Join(append([]string{long}, flag.Envs...), " $"))
		for _, alias := range flag.Aliases {
			lines = append(lines, long+" or --"+alias)
		}
		if flag.Tag.Negatable != "" {
			lines = append(lines, name+" --no-"+flag.Name)
		}
		if flag.Short != 0 {
			lines = append(lines, long+" or -"+string(flag.Short))
		}
	}
	for _, child := range command.Children {
		lines = append(lines, describeCommand(name+" "+child.Name, child)...)
		for _, alias := range child.Aliases {
			lines = append(lines, name+" "+child.Name+" or "+alias)
		}
	}
	return lines
}
