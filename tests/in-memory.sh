#!/usr/bin/env bash
# Runs a command with its temporary files in memory, if there is room. The tests write very many
# small files, about 1.5 GB in all.
set -euo pipefail
free_kb=$(df -Pk /dev/shm 2>/dev/null | awk 'NR == 2 { print $4 }') || true
if [ "${free_kb:-0}" -gt 4000000 ] && in_memory=$(mktemp -d -p /dev/shm); then
    trap 'rm -rf "$in_memory"' EXIT
    export TMPDIR=$in_memory
fi
"$@"
