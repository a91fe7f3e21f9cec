#!/usr/bin/env bash
# package.sh FOLDER OS/ARCH... takes the binaries in FOLDER, and writes the licence notices, the deb and rpm packages
# and the checksums beside them. `make dist` calls it, and sets the environment variables that it reads.
set -euo pipefail

out=$1
shift

# package_version converts $VERSION, the output of `git describe`, to a version that dpkg and rpm sort correctly.
# v1.2.0-rc1 sorts before v1.2.0, v1.2.0-3-gabc1234 sorts after it, and an untagged build sorts before every release.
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
