#!/bin/sh
# Makes DIR/bin/dcos the last DC/OS command line that was written in Python.
# Exits 3 if no Python 3.6 can be had.
set -eu
dir=${1:?usage: $0 DIR}

"$(dirname "$0")/old-python.sh" 3.6 "$dir"

install() {
    "$dir/bin/python" -m pip install --quiet --disable-pip-version-check "$@"
}

if [ ! -e "$dir/.complete" ]; then
    # The pip that comes with Python 3.6 knows no wheels of today's kinds.
    install pip==21.3.1
    install dcoscli==0.6.1
    touch "$dir/.complete"
fi
