package main

import (
	"os"
	"regexp"
	"strings"

	"github.com/alecthomas/kong"
)

const variablePrefix = "SHORTRING_"

// nameVariables gives every flag of a command and of its subcommands an environment variable.
//
// The variable of a top-level command's flag has only the flag's name, as in SHORTRING_DATA. The variable of a
// subcommand's flag includes the command, as in SHORTRING_LINK_EDIT_URL. Otherwise an exported SHORTRING_URL would make
// every "link edit" change the destination. A top-level command gets the same protection for a flag by giving it an
// envprefix tag.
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

// dropEmptyVariables unsets every SHORTRING_ variable that is empty. systemd units and Compose files use an empty value
// to mean that a setting is left out.
func dropEmptyVariables() {
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		if value == "" && strings.HasPrefix(name, variablePrefix) {
			_ = os.Unsetenv(name) // This fails only for a name that cannot have been set.
		}
	}
}

var quotedVariable = regexp.MustCompile(`\(from envar (\w+)=".*"\)`)

// withoutVariableValue returns the text of a parse error from kong, without the value of the environment variable that
// it quotes. That value may be a token.
func withoutVariableValue(err error) string {
	return quotedVariable.ReplaceAllString(err.Error(), "(from $1)")
}
