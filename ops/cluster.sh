#!/usr/bin/env bash
# This script runs a demo cluster of three prefixes and two routers on loopback, until Ctrl-C. `make cluster` calls it.
set -euo pipefail

binary=${CLUSTER_BINARY:-bin/shortring}
dir=${CLUSTER_DIR:-.cluster}
port=${CLUSTER_PORT:-8100} # The cluster uses 25 ports, starting with this one.
capacity=100
open_at_percent=80

fail() {
	echo "$*" >&2
	exit 1
}

stop_all() {
	trap '' INT TERM HUP
	local running
	running=$(jobs -pr)
	# shellcheck disable=SC2086 # The list must be split into one argument for each pid.
	[[ -z $running ]] || kill $running 2>/dev/null || true
	# make forwards the signal that this script has already received. That second signal can end a wait early, so
	# the wait is repeated.
	until wait; do :; done
}

address() {
	echo "127.0.0.1:$((port + $1))"
}

# start NUMBER NAME ARGUMENT... starts a node in the background, and returns once it is serving. NUMBER selects its
# ports.
start() {
	local number=$1 name=$2 pid
	shift 2
	rm -f "$dir/$name.out"
	# Put the node in its own process group. Otherwise it would get Ctrl-C as well as this script's signal, and the
	# second signal would end it before it has taken its checkpoint.
	set -m
	"$binary" "$@" --data "$dir/$name" --cluster-listen "$(address $((10 + 2 * number)))" \
		--metrics-listen "$(address $((20 + number)))" </dev/null >"$dir/$name.out" 2>>"$dir/$name.log" &
	pid=$!
	set +m
	until [[ -s $dir/$name.out ]]; do
		kill -0 "$pid" 2>/dev/null || fail "Node $name did not start: $(tail -n 1 "$dir/$name.log")
For other ports or another folder: make cluster CLUSTER_PORT=$((port + 100)) CLUSTER_DIR=DIR"
		sleep 0.05
	done
	printf '%-8s pid %-8s metrics at http://%s/metrics\n' "$name" "$pid" "$(address $((20 + number)))"
}

[[ $port =~ ^[1-9][0-9]{0,4}$ ]] && ((port <= 65500)) || fail "CLUSTER_PORT must be a port number up to 65500"
# Variables that were exported for another cluster must not configure these nodes.
unset "${!SHORTRING_@}"
trap stop_all EXIT
trap 'trap "" INT TERM HUP; exit 0' INT TERM HUP
mkdir -p "$dir"

# Disk usage counts towards the fill ratio, and all three prefixes share one disk. If that disk were already past the
# threshold, no standby prefix would have room, so raise the threshold.
disk_percent=$(df -P "$dir" | awk 'NR == 2 { print $(NF - 1) + 0 }')
if ((disk_percent >= open_at_percent - 1)); then
	open_at_percent=99
	echo "This disk is $disk_percent% full, so the next prefix opens at $open_at_percent% instead of 80%."
fi

join=(--join "$(address 10)" --secret-file "$dir/a/cluster-secret")
start 0 a shard --prefix a --capacity $capacity --open-next-at 0.$open_at_percent
start 1 b shard --prefix b --capacity $capacity "${join[@]}"
start 2 c shard --prefix c --capacity $capacity "${join[@]}"
start 3 router1 router --listen "$(address 0)" "${join[@]}"
start 4 router2 router --listen "$(address 1)" "${join[@]}"

client=(--server "http://$(address 0)" --data "$dir/a")
"$binary" prefix add b "$(address 12)" "${client[@]}" >/dev/null
"$binary" prefix add c "$(address 14)" "${client[@]}" >/dev/null
echo
"$binary" prefix list "${client[@]}"

cat <<TEXT

The routers are at http://$(address 0) and http://$(address 1).
A prefix has room for $capacity links, and at $open_at_percent% the next takes its place. Paste this into
another terminal, in this folder, and watch the first letter of the keys change:

    export SHORTRING_SERVER=http://$(address 0) SHORTRING_TOKEN=\$(cat $(printf %q "$dir")/a/admin-token)
    for i in \$(seq 120); do $(printf %q "$binary") link add https://example.com/\$i; sleep 0.05; done
    $(printf %q "$binary") prefix list

Data and logs stay in $dir; remove it to start afresh. Ctrl-C stops everything.
TEXT
wait
