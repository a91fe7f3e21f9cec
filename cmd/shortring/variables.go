package main

import (
	"os"
	"regexp"
	"strings"

	"github.com/alecthomas/kong"
)

const variablePrefix = "SHORTRING_"

// nameVariables gives every flag a variable. A setting has the plain name, as in
// SHORTRING_DATA. A subcommand's own flag has that command in its name, or an
// exported SHORTRING_URL would make every "link edit" change the destination.
// A top-level command marks such flags with envprefix.
func nameVariables(command *kong.Node) {
	prefix := variablePrefix
	if command.Depth() > 0 {
		prefix += command.Parent.Name + "_" + command.Name + "_"
	}
	for _, flag := range command.Flags {
		if flag.Name != "help" {
			flag.Envs = []string{strings.ToUpper(strings.ReplaceAll(prefix+flag.Tag.EnvPrefix+flag.Name, "-", "_"))}
			flag.Tag.Envs = flag.Envs
		}
	}
	for _, child := range command.Children {
		nameVariables(child)
	}
}

// dropEmptyVariables makes an empty variable mean "not set", which is how unit
// and compose files leave one out.
func dropEmptyVariables() {
	for _, variable := range os.Environ() {
		if name, value, _ := strings.Cut(variable, "="); value == "" && strings.HasPrefix(name, variablePrefix) {
			_ = os.Unsetenv(name) // fails only for a name that cannot have been set
		}
	}
}

var quotedVariable = regexp.MustCompile(`\(from envar (\w+)=".*"\)`)

// withoutVariableValue returns kong's complaint less the value that it quotes,
// which may be a token.
func withoutVariableValue(err error) string {
	return quotedVariable.ReplaceAllString(err.Error(), "(from $1)")
}
