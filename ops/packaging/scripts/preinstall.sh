#!/bin/sh
# The user and its group are created before the files are installed, because that group owns the config file.
set -e

getent group shortring >/dev/null || groupadd --system shortring
getent passwd shortring >/dev/null ||
	useradd --system --gid shortring --home-dir /var/lib/shortring --no-create-home --shell /usr/sbin/nologin shortring
