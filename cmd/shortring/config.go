package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
	"go.yaml.in/yaml/v4"
)

const (
	configFlagName = "config"
	maxConfigBytes = 1 << 20
)

type configFlags struct {
	Config string `placeholder:"FILE" help:"A YAML file of settings, named as these flags. A flag or a variable overrides it."`
}

// BeforeResolve has kong take from the config file each flag that neither the command line nor a variable gives.
func (*commands) BeforeResolve(parsed *kong.Context) error {
	flags := parsed.Flags()
	at := slices.IndexFunc(flags, isConfigFlag)
	if at < 0 {
		return nil
	}
	path, _ := parsed.FlagValue(flags[at]).(string)
	if path == "" {
		return nil
	}
	settings, err := readConfig(path, settingNames(parsed.Model.Node))
	if err != nil {
		return fmt.Errorf("--config %s: %w", path, err)
	}
	parsed.AddResolver(kong.ResolverFunc(func(_ *kong.Context, _ *kong.Path, flag *kong.Flag) (any, error) {
		if value := settings[flag.Name]; value != "" && os.Getenv(flag.Envs[0]) == "" {
			return value, nil
		}
		return nil, nil
	}))
	return nil
}

func isConfigFlag(flag *kong.Flag) bool {
	return flag.Name == configFlagName
}

// settingNames returns those of all daemons, so that one file can serve them all.
// An action such as --new-admin-token is no setting.
func settingNames(application *kong.Node) (names []string) {
	for _, command := range application.Children {
		if slices.ContainsFunc(command.Flags, isConfigFlag) && command.Name != "init" {
			for _, flag := range command.Flags {
				names = append(names, flag.Name)
			}
		}
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == configFlagName })
}

// readConfig returns each value as it would stand on the command line.
func readConfig(path string, known []string) (map[string]string, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer file.Close() //nolint:errcheck // only read
	content, err := io.ReadAll(io.LimitReader(file, maxConfigBytes+1))
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	if len(content) > maxConfigBytes {
		return nil, fmt.Errorf("it is over the limit of %d MiB", maxConfigBytes>>20)
	}
	var document yaml.Node
	if err := yaml.Unmarshal(content, &document); err != nil || len(document.Content) == 0 || document.Content[0].Tag == "!!null" {
		return nil, err
	}
	top := document.Content[0]
	if top.Kind != yaml.MappingNode {
		return nil, fmt.Errorf(`line %d: a setting is written as "name: value"`, top.Line)
	}
	settings := map[string]string{}
	for entry := range slices.Chunk(top.Content, 2) {
		name := settingName(entry[0].Value)
		_, twice := settings[name]
		value, ok := flagText(entry[1])
		switch {
		case !slices.Contains(known, name):
			return nil, fmt.Errorf("line %d: no daemon has a flag --%s", entry[0].Line, name)
		case twice:
			return nil, fmt.Errorf("line %d: %s is set twice; several values go in a list, as [a, b]", entry[0].Line, name)
		case !ok:
			return nil, fmt.Errorf("line %d: %s takes a value or a list of values", entry[0].Line, name)
		}
		settings[name] = value
	}
	return settings, nil
}

// settingName also takes a name as it is spelt in a flag or a variable.
func settingName(typed string) string {
	name := strings.ToLower(strings.TrimPrefix(strings.ToUpper(typed), variablePrefix))
	return strings.TrimLeft(strings.ReplaceAll(name, "_", "-"), "-")
}

func flagText(value *yaml.Node) (text string, ok bool) {
	switch {
	case value.Kind == yaml.AliasNode:
		return flagText(value.Alias)
	case value.Tag == "!!null":
		return "", true
	case value.Kind != yaml.SequenceNode:
		return value.Value, value.Kind == yaml.ScalarNode
	}
	var items []string
	if err := value.Decode(&items); err != nil {
		return "", false
	}
	return kong.JoinEscaped(items, ','), true
}
