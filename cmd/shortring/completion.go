package main

import (
	"embed"
	"fmt"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

// completionScripts holds the completion script for each shell. The scripts list no commands or flags themselves. They
// run "shortring complete" instead, so they never go out of date.
//
//go:embed completion
var completionScripts embed.FS

type completionCommand struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish."`
}

func (c *completionCommand) Help() string {
	return "In bash or zsh: eval \"$(shortring completion SHELL)\"\n\nIn fish: shortring completion fish | source"
}

func (c *completionCommand) Run(out *output) error {
	script, err := completionScripts.ReadFile("completion/shortring." + c.Shell)
	if err == nil {
		_, err = out.stdout.Write(script)
	}
	return err
}

// completeCommand prints the possible completions of the last word. Each is on its own line, followed by a tab and the
// first sentence of its help. If the command prints nothing, the scripts offer file names.
type completeCommand struct {
	Words []string `arg:"" help:"The words after shortring, up to the cursor."`
}

type candidate struct{ word, help string }

func (c *completeCommand) Run(parsed *kong.Context, out *output) error {
	last := len(c.Words) - 1
	at := cursor{command: parsed.Model.Node}
	for _, word := range c.Words[:last] {
		at.advance(word)
	}
	var lines strings.Builder
	for _, offered := range at.candidates(c.Words[last]) {
		if strings.HasPrefix(offered.word, c.Words[last]) {
			summary, _, _ := strings.Cut(offered.help, ". ")
			fmt.Fprintf(&lines, "%s\t%s\n", offered.word, strings.TrimSuffix(summary, "."))
		}
	}
	_, err := fmt.Fprint(out.stdout, lines.String())
	return err
}

// cursor tracks a position in a command line. Completion cannot use kong's parser, which refuses an unfinished line.
type cursor struct {
	// command is the innermost command so far, and arguments counts the positional arguments that have followed it.
	command   *kong.Node
	arguments int
	// valueOf is the flag whose value is the next word, or nil.
	valueOf *kong.Flag
	// flagsEnded is true after "--".
	flagsEnded bool
}

// advance moves the cursor past one finished word.
func (c *cursor) advance(word string) {
	switch {
	case c.valueOf != nil:
		c.valueOf = nil
	case word == "--":
		c.flagsEnded = true
	case c.isFlag(word):
		flag := c.flag(word)
		if flag != nil && !flag.IsBool() {
			c.valueOf = flag
		}
	default:
		named := func(child *kong.Node) bool { return child.Name == word || slices.Contains(child.Aliases, word) }
		i := slices.IndexFunc(c.command.Children, named)
		if i >= 0 {
			c.command = c.command.Children[i]
		} else {
			c.arguments++
		}
	}
}

func (c *cursor) isFlag(word string) bool {
	return !c.flagsEnded && word != "-" && strings.HasPrefix(word, "-")
}

func (c *cursor) flags() []*kong.Flag {
	return slices.Concat(c.command.AllFlags(true)...)
}

func (c *cursor) flag(word string) *kong.Flag {
	for _, flag := range c.flags() {
		if word == "--"+flag.Name || word == "-"+string(flag.Short) ||
			slices.Contains(flag.Aliases, strings.TrimPrefix(word, "--")) {
			return flag
		}
	}
	return nil
}

// candidates returns the commands, flags or values that may stand at the cursor. word is what has been typed there so
// far. It selects the kind of candidate, and the caller filters the result by it.
func (c *cursor) candidates(word string) (offered []candidate) {
	name, _, hasValue := strings.Cut(word, "=")
	switch {
	case c.valueOf != nil:
		return choices("", c.valueOf.Value)
	case c.isFlag(word) && hasValue:
		flag := c.flag(name)
		if flag != nil {
			return choices(name+"=", flag.Value)
		}
	case !c.flagsEnded && strings.HasPrefix(word, "-"):
		for _, flag := range c.flags() {
			offered = append(offered, candidate{"--" + flag.Name, flag.Help})
			if flag.Tag.Negatable != "" {
				offered = append(offered, candidate{"--no-" + flag.Name, "The opposite of --" + flag.Name})
			}
		}
	case c.arguments < len(c.command.Positional):
		return choices("", c.command.Positional[c.arguments])
	case c.arguments == 0:
		for _, child := range c.command.Children {
			if !child.Hidden {
				offered = append(offered, candidate{child.Name, child.Help})
			}
		}
	}
	return offered
}

// choices returns the values of a flag or an argument, each with prefix before it. They are those of its enum tag, or
// of its suggest tag if it is the router that checks the value.
func choices(prefix string, value *kong.Value) (offered []candidate) {
	for _, choice := range slices.Concat(value.EnumSlice(), strings.Split(value.Tag.Get("suggest"), ",")) {
		if choice != "" {
			offered = append(offered, candidate{word: prefix + choice})
		}
	}
	return offered
}
