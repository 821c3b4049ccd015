#!/bin/sh
# sshd and Java for the tests to start, and what the mysql provider's driver is compiled with.
set -eu

missing=""
[ -x /usr/sbin/sshd ] || missing="$missing openssh-server"
command -v java >/dev/null || missing="$missing default-jre-headless"
pkg-config --exists libmariadb 2>/dev/null || missing="$missing gcc libmariadb-dev pkg-config"
[ -n "$missing" ] || exit 0

if command -v apt-get >/dev/null && [ "$(id -u)" = 0 ]; then
    apt-get update -qq
    # shellcheck disable=SC2086
    DEBIAN_FRONTEND=noninteractive exec apt-get install -y -qq --no-install-recommends $missing
fi

echo "The providers' tests need these Debian packages, or their like:$missing" >&2
exit 1
