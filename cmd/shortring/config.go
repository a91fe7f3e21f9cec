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

	// maxConfigBytes limits the size of the config file, which is read into memory.
	maxConfigBytes = 1 << 20
)

type configFlags struct {
	Config string `placeholder:"FILE" help:"A YAML file of settings, named as these flags. A flag or a variable overrides it."`
}

// BeforeResolve reads the file that --config names. It makes kong take from that file the value of each flag that is
// set neither on the command line nor by an environment variable.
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
		value := settings[flag.Name]
		if value != "" && os.Getenv(flag.Envs[0]) == "" {
			return value, nil
		}
		return nil, nil
	}))
	return nil
}

func isConfigFlag(flag *kong.Flag) bool {
	return flag.Name == configFlagName
}

// settingNames returns the names that a config file may use. They are the flags of all daemons, so that one file can
// serve every kind of daemon. Flags that only init has, such as --new-admin-token, are actions and not settings.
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

// readConfig returns the settings in a config file by flag name, with each value written as it would be on the command
// line. A name that is not in known is an error.
func readConfig(path string, known []string) (map[string]string, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer file.Close() //nolint:errcheck // The file is only read.
	content, err := io.ReadAll(io.LimitReader(file, maxConfigBytes+1))
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	if len(content) > maxConfigBytes {
		return nil, fmt.Errorf("it is over the limit of %d MiB", maxConfigBytes>>20)
	}
	var document yaml.Node
	if err := yaml.Unmarshal(content, &document); err != nil {
		return nil, err
	}
	if len(document.Content) == 0 || document.Content[0].Tag == "!!null" {
		return nil, nil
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
			return nil, fmt.Errorf("line %d: %s is set twice; several values go in a list, as [a, b]",
				entry[0].Line, name)
		case !ok:
			return nil, fmt.Errorf("line %d: %s takes a value or a list of values", entry[0].Line, name)
		}
		settings[name] = value
	}
	return settings, nil
}

// settingName returns the flag name that a key of the config file stands for. The key may also be spelled like the flag
// or its environment variable: base-url, --base-url and SHORTRING_BASE_URL are the same setting.
func settingName(typed string) string {
	name := strings.ToLower(strings.TrimPrefix(strings.ToUpper(typed), variablePrefix))
	return strings.TrimLeft(strings.ReplaceAll(name, "_", "-"), "-")
}

// flagText returns a YAML value as the text of a flag, with the items of a list joined by commas. ok is false if the
// value is neither a scalar nor a list of scalars.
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
