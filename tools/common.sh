# shellcheck shell=bash disable=SC2034
# The start of every check: strict mode, the top of the checkout, and a scratch folder.
set -euo pipefail
shopt -s globstar
cd "$(dirname "${BASH_SOURCE[0]}")/.."
root=$PWD
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# For the C in src/, and for a whole build, where Cython leaves functions unused.
warnings="-Wall -Wextra -Wpedantic -Wvla -Werror"
build_warnings="-Wall -Wextra -Wno-unused-function -Werror"

step() { printf '\n== [%d:%02d] %s\n' $((SECONDS / 60)) $((SECONDS % 60)) "$*"; }

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

# expect PATTERN COMMAND...: the command must succeed and print a line that matches.
expect() {
    "${@:2}" 2>&1 | tee "$scratch/output"
    grep -Eq -- "$1" "$scratch/output" || fail "no line matches '$1'"
}

# refuse PATTERN COMMAND...: the command must fail and print a line that matches.
refuse() {
    if "${@:2}" >"$scratch/output" 2>&1; then fail "this should have failed: ${*:2}"; fi
    grep -Em1 -- "$1" "$scratch/output" || { cat "$scratch/output" && fail "no line matches '$1'"; }
}

# copy_sources FOLDER: the working tree without build products, so that no build touches it.
copy_sources() {
    mkdir "$1"
    git -C "$root" ls-files -z --cached --others --exclude-standard |
        tar -C "$root" --null --ignore-failed-read -cT - | tar -xC "$1"
}

# conda_environment FOLDER PACKAGES...: a new environment from conda-forge.
conda_environment() { micromamba create -qy --override-channels -c conda-forge -p "$@"; }

# install_into ENVIRONMENT ARGUMENTS...: pip install, in a virtual or conda environment.
install_into() { "$1/bin/python" -m pip install -q --no-compile --root-user-action=ignore "${@:2}"; }
