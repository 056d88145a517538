#!/bin/sh
# Makes DIR/bin/python a Python 3.7 with TensorFlow 1.15 and mlxtend's digits.
# Exits 3 if no Python 3.7 can be had, or TensorFlow 1.15 has no wheel for this platform.
set -eu
dir=${1:?usage: $0 DIR}

if [ "$(uname -m)" != x86_64 ]; then
    echo "TensorFlow 1.15 has no wheel for $(uname -sm)." >&2
    exit 3
fi
"$(dirname "$0")/old-python.sh" 3.7 "$dir"

install() {
    "$dir/bin/python" -m pip install --quiet --disable-pip-version-check "$@"
}

# The stamp comes last, so an interrupted run is picked up by the next one.
if [ ! -e "$dir/.complete" ]; then
    install tensorflow==1.15.5 'protobuf<3.21'
    install --no-deps mlxtend==0.23.1
    touch "$dir/.complete"
fi
