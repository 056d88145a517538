#!/bin/sh
# Makes DIR/bin/python a Python 3.7 with TensorFlow 1.15 and mlxtend's digits. Needs no root.
# Exits 3 if no Python 3.7 can be had, or TensorFlow 1.15 has no wheel for this platform.
set -eu

if [ $# -ne 1 ]; then
    echo "usage: $0 DIR" >&2
    exit 2
fi
case $1 in
    /*) dir=$1 ;;
    *) dir=$PWD/$1 ;;
esac

unavailable() {
    echo "No TensorFlow 1.15: $1" >&2
    exit 3
}

# Runs it, because a pyenv shim is on PATH even when it leads nowhere.
is_python37() {
    "$1" -c 'import ensurepip, ssl, sys; sys.exit(sys.version_info[:2] != (3, 7))' 2>/dev/null
}

create() {
    pyenv_root=$(pyenv root 2>/dev/null || echo "${PYENV_ROOT:-$HOME/.pyenv}")
    for python in python3.7 "$pyenv_root"/versions/3.7*/bin/python; do
        if is_python37 "$python"; then
            "$python" -m venv "$dir"
            return
        fi
    done
    for conda in micromamba mamba conda; do
        if command -v "$conda" >/dev/null; then
            "$conda" create --yes --quiet --prefix "$dir" \
                --override-channels --channel conda-forge python=3.7 pip
            return
        fi
    done
    unavailable "found no working python3.7, on PATH or in pyenv, and no micromamba, mamba or conda."
}

install() {
    "$dir/bin/python" -m pip install --quiet --disable-pip-version-check "$@"
}

case $(uname -sm) in
    "Linux x86_64" | "Darwin x86_64") ;;
    *) unavailable "it has no wheel for $(uname -sm)." ;;
esac

# The stamp comes last, so an interrupted run is picked up by the next one.
if ! is_python37 "$dir/bin/python" || ! "$dir/bin/python" -c 'import pip' 2>/dev/null; then
    rm -f "$dir/.complete"
    create
fi
if [ ! -e "$dir/.complete" ]; then
    install tensorflow==1.15.5 'protobuf<3.21'
    install --no-deps mlxtend==0.23.1
    touch "$dir/.complete"
fi
