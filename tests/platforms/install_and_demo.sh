#!/usr/bin/env bash
# Installs the last commit as users do, from a wheel and from git, and runs the demo in an empty folder.
set -euo pipefail
project=$(cd "$(dirname "$0")/../.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

for source in wheel git; do
    "${PYTHON:-python3}" -m venv "$scratch/$source"
    pip="$scratch/$source/bin/pip"
    if [[ $source == wheel ]]; then
        "$pip" wheel --quiet --no-deps --wheel-dir "$scratch" "git+file://$project"
        "$pip" install --quiet "$(echo "$scratch"/*.whl)[local]"
    else
        "$pip" install --quiet --upgrade pip  # pip 23 takes a git URL without a host for a path.
        "$pip" install --quiet "mcbc-spark[local] @ git+file://$project"
    fi
    folder=$(mktemp -d "$scratch/empty.XXXX")
    (cd "$folder" && "$scratch/$source/bin/mcbc-spark" demo)
    test -s "$folder/mcbc-demo/scored.csv"
done
echo "The demo ran from both installs."
