#!/usr/bin/env bash
# install.sh SOURCE HOME: puts tfmend's commands in HOME/bin, and nothing that could shadow the job's own Python.
set -euo pipefail

# -I keeps the checkout's files from being imported as modules.
for python in python3 python3.14 python3.13 python3.12 python3.11; do
  if "$python" -I -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
    "$python" -I -m venv "$2/venv"
    "$2/venv/bin/python" -I -m pip install --quiet --disable-pip-version-check --no-compile "$1"
    mkdir -p "$2/bin"
    ln -sf "$2"/venv/bin/tfmend* "$2/bin"
    exit
  fi
done
echo "tfmend needs Python 3.11 or later on PATH. Add actions/setup-python before it." >&2
exit 1
