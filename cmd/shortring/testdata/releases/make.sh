#!/bin/bash
# make.sh BINARY FOLDER keeps what a release stores, for TestReleasedDataOpensWhole:
# a data folder after a crash, a backup, and the answers that the node gave.
# Run it once for each new format. Never replace the folder of a released one.
set -euo pipefail
binary=$(realpath "$1") out=$(realpath "$2") today=$(date -u +%F)
work=$(mktemp -d)
trap 'kill -9 $node 2>/dev/null || true; rm -rf "$work"' EXIT
cd "$work"

sr() { "$binary" "$@" >/dev/null; }
start() {
	rm -f started
	"$binary" serve --listen 127.0.0.1:0 --base-url https://go.example.com --json >started 2>>log &
	node=$!
	until [[ -s started ]]; do kill -0 $node && sleep 0.1; done
	url=$(sed -E 's/.*"url": ?"([^"]+)".*/\1/;t;d' started)
}
api() { curl -fsS -H "Authorization: Bearer $SHORTRING_ADMIN_TOKEN" "$url/api/v1/$1" | tr -d '\n'; }
ask() { for path; do printf '{"api":"%s","answer":%s}\n' "$path" "$(api "$path")"; done; }
visit() {
	for link; do
		curl -sS -o /dev/null -H "Host: ${link%%/*}" "$url/${link#*/}" \
			-w '{"visit":"'"$link"'","status":%{http_code},"location":"%header{location}"}\n'
	done
}

export SHORTRING_ADMIN_TOKEN=sr_only-for-the-tests-of-released-data
start
sr user add marketing --role author
sr token create --user marketing --name newsletter
sr domain add brand.example.org --root-url https://example.org/home
sr block add blocked.example.net --reason phishing
sr limit set marketing --rate 600/min --user marketing

seq -f 'https://example.com/packed/%g' 40 | sr link add --from - --tag bulk
sr link add https://example.com/first --alias edited
sr link add https://example.com/popular --alias popular --title 'Čaj & <cake>' --tag spring,sale
sr pack
sr link edit edited --url https://example.com/second # a file that hides the pack
for n in 1 2 3 4 5; do sr link add "https://example.com/loose/$n"; done
sr link add https://example.com/docs --alias docs/api --forward-path --forward-query --redirect-code 301 --cache-seconds 60
sr link add https://example.com/tea --alias 茶 --expires 2999-01-01 --utm-source poster
sr link add https://example.com/app --alias app --rule 'device=ios https://example.com/ios' --analytics counts
sr link add https://example.com/locked --alias locked --password 'open sesame'
sr link add https://example.com/later --alias later --starts 2999-01-01
sr link add https://example.com/once --alias once --max-clicks 1 --expired-url https://example.com/over
sr link add https://example.com/private --unguessable
sr link add https://example.org/brand --alias popular --domain brand.example.org
for state in disable delete erase; do sr link add "https://example.com/$state" --alias $state; done
sr link disable disable
sr link delete delete
sr link erase erase

for key in popular popular popular once; do
	curl -sS -o /dev/null -e https://news.example.net/ -A 'Mozilla/5.0 (X11; Linux x86_64; rv:130.0) Gecko/20100101 Firefox/130.0' "$url/$key"
done
until api links/popular | grep -q '"clicks":3'; do sleep 0.2; done
kill $node && wait $node # a checkpoint
start
sr link add https://example.com/logged --alias logged

sr backup "$out/links.backup"
{
	ask 'links?limit=100' 'links?tag=sale' 'links?state=deleted' "links/popular/stats?from=$today&to=$today" users tokens domains blocks limits 'audit?limit=100'
	kill -STOP $node
	cp -a data crashed
	kill -CONT $node
	visit brand.example.org/{,popular} go.example.com/{edited,docs/api/more?q=1,%E8%8C%B6,app,locked,later,once,disable,delete,erase,logged,never}
} >"$out/answers.jsonl"

# As after a power cut, the newest link is in the log alone.
rm -r crashed/{ballast,address,admin-token} crashed/l/*/_/logged
tar -C crashed --owner=0 --group=0 --numeric-owner --sort=name -cf - . | gzip -9n >"$out/data.tar.gz"
