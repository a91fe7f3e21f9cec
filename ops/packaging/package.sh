#!/usr/bin/env bash
# package.sh FOLDER OS/ARCH... adds notices, packages and checksums to the binaries in a folder.
# `make dist` calls it, and sets the variables.
set -euo pipefail

out=$1
shift

# Makes a version that sorts rightly in dpkg and rpm of what `git describe` says:
# v1.2.0-rc1 is before v1.2.0, v1.2.0-3-gabc1234 after it, and an untagged build before all.
package_version() {
	if [[ $VERSION =~ ^v?[0-9]+\.[0-9] ]]; then
		sed -E 's/^v//; s/-([0-9]+)-g/+\1.g/; s/-dirty$/+dirty/; s/-/~/; s/-/./g' <<<"$VERSION"
	else
		echo "0~${VERSION//[^0-9A-Za-z]/.}"
	fi
}

ops/packaging/notices.sh "$@" >"$out/NOTICES.txt"

for target; do
	[[ $target == linux/* ]] || continue
	arch=${target#*/}
	for format in deb rpm; do
		PACKAGE_VERSION=$(package_version) PACKAGE_ARCH=$arch PACKAGE_BINARY=$out/shortring-linux-$arch PACKAGE_NOTICES=$out/NOTICES.txt \
			"$NFPM" package --config ops/packaging/nfpm.yaml --packager $format --target "$out"
	done
done

cd "$out"
sha256sum NOTICES.txt shortring* >SHA256SUMS
