#compdef shortring

_shortring() {
	local -a offered=(${(f)"$(${~words[1]} complete -- "${(@)words[2,CURRENT-1]}" "$PREFIX" 2>/dev/null)"})
	if ((${#offered})); then
		offered=(${${offered%$'\t'}/$'\t'/:})
		_describe shortring offered
	else
		compset -P '--*='
		_files
	fi
}

# From $fpath this file is the body of the function, and otherwise it is sourced.
if [[ $funcstack[1] == _shortring ]]; then
	_shortring "$@"
else
	compdef _shortring shortring
fi
