#!/bin/sh
# Installs each peer into an environment of its own under the given folder (about 3 GB).
# promptfoo needs Node 22.22 or later on the PATH.
set -eu
peers=${1:?usage: install.sh FOLDER}

with_pip() {
    name=$1
    shift
    python3 -m venv "$peers/$name"
    "$peers/$name/bin/pip" install -q "$@"
}

with_pip alpaca alpaca_eval==0.6.6 'setuptools<81' 'pandas<3'
with_pip inspect inspect_ai==0.3.298 openai
with_pip pydantic-evals pydantic-evals==2.82.0 'pydantic-ai-slim[openai]==2.82.0'

npm install --silent --no-audit --no-fund --ignore-scripts --prefix "$peers/promptfoo" promptfoo@0.126.0
ln -sf "$(command -v node)" "$peers/promptfoo/node"
