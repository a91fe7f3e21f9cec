package ops

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"shortring/internal/testkit"
)

// pressTab has a script for each shell, which prints the completions that Tab gives for the last word of $TYPED.
var pressTab = map[string]string{
	"bash": `eval "$(shortring completion bash)"
		COMP_LINE=$TYPED COMP_POINT=${#TYPED}
		$(complete -p shortring | sed -E 's/.*-o default -F (\w+).*/\1/')
		((${#COMPREPLY[@]})) && echo "${COMPREPLY[@]}" || compgen -f -- "${TYPED##*[ =]}"`,
	"fish": `shortring completion fish | source
		complete --do-complete $TYPED | cut -f 1`,
	// zsh completes only on a terminal, so this script opens one. After the Tab it puts a print command before
	// the completed line, which then writes the line's words to a file.
	"zsh": `zmodload zsh/zpty
		zpty shell zsh -f -i
		zpty -w shell 'bindkey -e; autoload compinit; compinit -D -u; eval "$(shortring completion zsh)"; echo LOADED$?'
		zpty -r shell seen '*LOADED[0-9]*'
		zpty -w shell "$TYPED"$'\t\C-aprint -l >line \C-e; echo DONE$?'
		zpty -r shell seen '*DONE[0-9]*'
		tail -n 1 line`,
}

func TestShellsComplete(t *testing.T) {
	t.Parallel()
	for shell, script := range pressTab {
		t.Run(shell, func(t *testing.T) {
			t.Parallel()
			program, dir := testkit.Program(t, shell), t.TempDir()
			testkit.Program(t, "sed")
			testkit.Must(t, os.WriteFile(filepath.Join(dir, "my.backup"), nil, 0o600))
			for typed, want := range map[string]string{
				"shortring link --server http://127.0.0.1:1 er": "erase",
				"shortring serve --no-in":                       "--no-init",
				"shortring serve --log-format=j":                "json",
				"shortring restore my":                          "my.backup",
				"shortring check --backup=my":                   "my.backup",
			} {
				cmd := command(t, dir, program, "-c", script)
				cmd.Env = append(cmd.Env, "TYPED="+typed, "HOME="+t.TempDir(), "TERM=dumb")
				got := output(t, cmd)
				testkit.Equal(t, typed, got[strings.LastIndex(got, "=")+1:], want)
			}
		})
	}
}
