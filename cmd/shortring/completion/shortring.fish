function __shortring_offers
    set -l words (commandline --current-process --tokenize --cut-at-cursor)
    set -l word (commandline --current-token --cut-at-cursor)
    set -l program (string replace --regex '^~' $HOME -- $words[1])
    $program complete -- $words[2..] "$word" 2>/dev/null | string match --entire --regex .
end

complete --command shortring --condition '__shortring_offers >/dev/null' --no-files --arguments '(__shortring_offers)'
