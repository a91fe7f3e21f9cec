#!/usr/bin/env bash
# notices.sh OS/ARCH... prints the licences of all the code that is linked into the binaries for these targets.
set -euo pipefail
export LC_ALL=C
shopt -s nullglob nocasematch

# linked OS/ARCH... prints a line for each linked package that belongs to another module. The line has the module, the
# module's folder and the package's folder, separated by "|".
linked() {
	local target
	for target; do
		CGO_ENABLED=0 GOOS=${target%/*} GOARCH=${target#*/} go list -deps -f \
			'{{with .Module}}{{if not .Main}}{{.Path}}@{{.Version}}|{{.Dir}}|{{$.Dir}}{{end}}{{end}}' ./cmd/shortring || return
	done | sort -u
}

# licences MODULE TOP FOLDER prints the licence files in FOLDER, which holds a package, and in each folder above it up
# to TOP, the module's folder. It looks in all of them because code that a module copied from elsewhere has its own
# licence beside it. It fails if it finds no such file.
licences() {
	local module=$1 top=$2 folder=$3 file found=
	while [[ $folder == "$top"* ]]; do
		for file in "$folder"/*; do
			if [[ -f $file && $file != *.go && ${file##*/} =~ ^((un)?licen[cs]e|copying|copyright|notice|patents) ]]; then
				echo "$module: ${file#"$top"/}|$file"
				found=yes
			fi
		done
		folder=${folder%/*}
	done
	[[ $found ]] || { echo "$module has no licence file" >&2 && return 1; }
}

# A distribution's Go package may keep its licence outside GOROOT. The licence of x/sys has the same text, so that is
# used instead.
go_folder=$(go env GOROOT)
[[ -f $go_folder/LICENSE ]] || go_folder=$(go list -m -f '{{.Dir}}' golang.org/x/sys)

files=$(
	{
		echo "Go@$(go env GOVERSION)|$go_folder|$go_folder"
		linked "$@"
	} | while IFS='|' read -r module top folder; do
		licences "$module" "$top" "$folder" || exit
	done | sort -u
)

echo 'shortring contains the following, unchanged. To get the source of a module: go mod download MODULE@VERSION'
while IFS='|' read -r title file; do
	printf '\n======== %s\n\n' "$title"
	cat "$file"
done <<<"$files"
