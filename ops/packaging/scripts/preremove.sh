#!/bin/sh
set -e

# Stop the services only on a removal, not on an upgrade. For a removal, dpkg passes "remove" and rpm passes 0.
if { [ "$1" = remove ] || [ "$1" = 0 ]; } && [ -d /run/systemd/system ]; then
	systemctl disable --now shortring.service shortring-shard.service shortring-router.service
fi
