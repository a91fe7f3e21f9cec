_shortring() {
	local line=${COMP_LINE:0:COMP_POINT} words word
	# COMP_WORDS would also split at the ":" of an address.
	read -ra words <<<"$line"
	[[ $line == *[[:space:]] ]] && words+=("")
	COMPREPLY=()
	while IFS=$'\t' read -r word _; do
		COMPREPLY+=("${word#*=}") # bash replaces only what follows a "="
	done < <("${words[0]/#\~/$HOME}" complete -- "${words[@]:1}" 2>/dev/null)
}

complete -o default -F _shortring shortring
