"""examples/mixed_table.py on a table whose right answer is known."""

import subprocess
import sys
from pathlib import Path

SCRIPT = Path(__file__).parents[2] / "examples" / "mixed_table.py"


def test_groups_are_described_in_the_files_units(python_environment, tmp_path):
    # Unscaled, the balance, which says nothing about the groups, would split the rows.
    young = [f"{i},{20 + i % 2 * 4},rent,1,{i % 4 * 1000}" for i in range(12)]
    old = [f'{i},{60 + i % 2 * 4},"own, outright",2,{i % 4 * 1000}' for i in range(12, 20)]
    lines = ["id,age,home,zone,balance", *young, *old, "20,?,rent,1,", "21,62,,2,1500"]
    path = tmp_path / "table.csv"
    path.write_text("\n".join(lines) + "\n", "utf-8")
    options = ["--clusters", "2", "--drop", "id", "--categorical", "zone"]
    output = subprocess.check_output(
        [sys.executable, SCRIPT, path, *options], env=python_environment, text=True, timeout=120
    )
    assert [line for line in output.splitlines() if line.startswith("| ")] == [
        "| Column | 13 rows | 9 rows |",
        "| age | 22 | 62 |",
        "| home | rent (100%) | own, outright (89%) |",
        "| zone | 1 (100%) | 2 (100%) |",
        "| balance | 1500 | 1500 |",
    ]
