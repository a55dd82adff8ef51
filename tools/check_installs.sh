#!/usr/bin/env bash
# Installs kmcore as a user would, from the wheel, the sdist and a git URL, and runs the README's
# examples and the command on each. Then runs the wheel beside PyTorch and scikit-learn.
# shellcheck source=tools/installed.sh
source "$(dirname "$0")/installed.sh"

{
    echo "spend,visits,plan"
    for i in {1..40}; do echo "$((100 + i % 7)),$((2 + i % 3)),basic"; done
    for i in {1..40}; do echo "$((900 + i % 7)),$((30 + i % 3)),premium"; done
} >customers.csv

# check_install SOURCE: in a new environment, first with no extra and then with `cli`.
check_install() {
    python -m venv --clear user
    install_into user --no-cache-dir "$1"
    works user libgomp
    refuse "needs pyarrow" user/bin/kmcore fit customers.csv
    install_into user "kmcore[cli]" # pip finds kmcore installed, and adds only the extra.
    rm -f model.kmcore fitted.csv predicted.csv report.html
    user/bin/kmcore fit customers.csv -k 2 --model model.kmcore --labels fitted.csv --report report.html
    user/bin/kmcore predict model.kmcore customers.csv --labels predicted.csv
    cmp fitted.csv predicted.csv
    grep -q premium report.html
    groups=$(tail -n +2 fitted.csv | cut -d, -f4 | uniq -c | awk '{ print $1 }' | xargs)
    [[ $groups == "40 40" ]] || fail "the command did not find the two plans"
}

step "The wheel"
check_install "$wheel"

step "The wheel beside PyTorch and scikit-learn"
install_into user torch==2.13.0 scikit-learn
for order in "kmcore torch sklearn" "torch sklearn kmcore" "sklearn kmcore torch"; do
    # shellcheck disable=SC2086
    expect "^$first_hash$" timeout 600 user/bin/python "$root/tools/beside_peers.py" $order
done

step "The sdist"
check_install "$sdist"

step "A git URL"
copy_sources repository
git -C repository init -q
git -C repository add .
git -C repository -c user.name=check -c user.email= commit -qm "Working tree"
check_install "git+file://$scratch/repository"

step "All checks passed"
