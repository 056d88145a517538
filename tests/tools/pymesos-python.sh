#!/bin/sh
# Installs this checkout into DIR under Python 3.10, the last on which pymesos installs.
# Exits 3 if no Python 3.10 can be had.
set -eu
dir=${1:?usage: $0 DIR}
root=$(dirname "$0")/../..

"$root/tests/tools/old-python.sh" 3.10 "$dir"
if ! cmp -s "$root/setup.cfg" "$dir/.complete"; then
    "$dir/bin/python" -m pip install --quiet --disable-pip-version-check --editable "$root"
    cp "$root/setup.cfg" "$dir/.complete"
fi
