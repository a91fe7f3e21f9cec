#!/bin/sh
set -e

# For a removal, as against an upgrade, dpkg passes "remove" and rpm 0.
if { [ "$1" = remove ] || [ "$1" = 0 ]; } && [ -d /run/systemd/system ]; then
	systemctl disable --now shortring.service shortring-shard.service shortring-router.service
fi
