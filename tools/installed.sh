# shellcheck shell=bash disable=SC2034
# The start of every check of an installed kmcore. It goes on in the scratch folder, where Python
# cannot import the checkout. tools/build_linux_wheel.sh must have run.
# shellcheck source=tools/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"
unset PYTHONPATH KMCORE_OPENMP KMCORE_ISA
cd "$scratch" || exit

wheel=$(echo "$root"/build/linux/dist/*.whl)
sdist=$(echo "$root"/build/linux/dist/*.tar.gz)
[[ -f $wheel && -f $sdist ]] || fail "run tools/build_linux_wheel.sh first"

# works ENVIRONMENT OPENMP: the README's examples run, with this runtime and the first call's bits.
works() {
    "$1/bin/python" -m doctest "$root/README.md"
    "$1/bin/python" -m kmcore >/dev/null
    expect "^OpenMP: +$2" "$1/bin/python" "$root/tools/fingerprint.py"
    first_hash=${first_hash:-$(tail -1 output)}
    [[ $(tail -1 output) == "$first_hash" ]] || fail "this install gives other bits"
}

# oldest KEYS...: the lower bounds in these lists of pyproject.toml, as exact requirements.
oldest() {
    python - "$root/pyproject.toml" "$@" <<'END'
import sys, tomllib

with open(sys.argv[1], "rb") as file:
    settings = tomllib.load(file)
lists = settings["project"] | settings["project"]["optional-dependencies"] | settings["build-system"]
for key in sys.argv[2:]:
    print(*(text.replace(">=", "==") for text in lists[key] if ">=" in text), sep="\n")
END
}

# run_tests ENVIRONMENT WHEEL ARGUMENTS...: pytest, in a copy of the checkout that holds the wheel.
run_tests() {
    rm -rf "$scratch/tree"
    copy_sources "$scratch/tree"
    python -m zipfile --extract "$2" "$scratch/tree"
    (cd "$scratch/tree" && "$scratch/$1/bin/python" -m pytest -q "${@:3}")
}
