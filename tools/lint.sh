#!/usr/bin/env bash
# Runs every linter, and fails if any does. With --fix, formats and fixes what it can first.
# Needs `pip install --group lint`.
# shellcheck source=tools/common.sh
source "$(dirname "$0")/common.sh"
c_files=(src/**/*.[ch] bench/*.c tools/**/*.[ch])

if [[ ${1-} == --fix ]]; then
    ruff check --fix-only --quiet
    ruff format --quiet
    clang-format -i "${c_files[@]}"
fi

failed=()
ruff check || failed+=("ruff check")
ruff format --check || failed+=("ruff format")
mypy || failed+=(mypy)
cython-lint src/*/*.p{yx,xd,xi} kmcore/_native/*.pxd || failed+=(cython-lint)
clang-format --dry-run --Werror "${c_files[@]}" || failed+=(clang-format)
((${#failed[@]} == 0)) || fail "${failed[*]}"
