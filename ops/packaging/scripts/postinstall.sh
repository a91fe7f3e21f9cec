#!/bin/sh
# This script does not start or restart any service, because the nodes of a cluster must be restarted one at a time.
set -e

# The data folder is made here and is not listed in the package, so that removing the package never touches it.
[ -e /var/lib/shortring ] || install -d -o shortring -g shortring -m 0750 /var/lib/shortring

if [ -d /run/systemd/system ]; then
	systemctl daemon-reload
fi
echo "To start shortring, or to restart it after an upgrade, see /usr/share/doc/shortring/install.md"
