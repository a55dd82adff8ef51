"""The scripts in examples/ run on tables whose right answer is known."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("matplotlib", reason="The examples draw with matplotlib, which is missing.")

EXAMPLES = Path(__file__).parent.parent / "examples"


@pytest.fixture
def run_example(python_environment, tmp_path):
    """A function that runs a script on a CSV file of some rows, and returns what it printed."""

    def run(name, rows, *options):
        lines = [["column"] * len(rows[0]), *rows]
        csv = tmp_path / "table.csv"
        csv.write_text("".join(",".join(map(str, line)) + "\n" for line in lines), "utf-8")
        result = subprocess.run(
            [sys.executable, EXAMPLES / f"{name}.py", csv, *options],
            env={**python_environment, "PYTHONIOENCODING": "utf-8"},
            cwd=tmp_path,
            capture_output=True,
            encoding="utf-8",
            timeout=120,
            check=False,
        )
        assert result.returncode == 0, result.stderr
        assert (tmp_path / f"{name}.png").read_bytes().startswith(b"\x89PNG")
        return result.stdout

    return run


def table_of(output):
    """Return the cells of a printed Markdown table, by the first of each line."""
    lines = [line[2:-2].split(" | ") for line in output.splitlines() if line.startswith("| ")]
    return {name: cells for name, *cells in lines[1:]}


def test_household_spending_finds_three_levels(run_example):
    rng = np.random.default_rng(0)
    levels = {"低": 100, "mid": 500, "high": 900}
    rows = [[f"{name}{i}", *rng.normal(v, 5, 4)] for i in range(5) for name, v in levels.items()]
    output = run_example("household_spending", rows, "--clusters", "3")

    groups = [line.split(": ")[1] for line in output.splitlines() if line.startswith("- ")]
    assert groups == [", ".join(f"{name}{i}" for i in range(5)) for name in reversed(levels)]
    # Three runs of equal count are the three levels, and random rows often miss one.
    random, _, *segments = table_of(output)["3"]
    assert all(cell.endswith("(0.0%)") for cell in segments)
    assert not random.endswith("(0.0%)")


def test_height_weight_names_separate_classes(run_example):
    rng = np.random.default_rng(0)
    means = {"M": (190, 95), "F": (155, 50)}
    rows = [[*rng.normal(mean, 2), sex] for _ in range(21) for sex, mean in means.items()]
    # Two rows sit in the other class's cluster.
    rows[0][2], rows[1][2] = "F", "M"
    results = table_of(run_example("height_weight", rows, "--labelled", "3"))

    assert list(results) == ["plain", "seeded", "segment-mean", "segment-middle"]
    for _, worst, _, swapped, _ in results.values():
        assert (worst, swapped) == (f"{34 / 36:.1%}", "0")


def test_territories_even_out_the_demand(run_example):
    rng = np.random.default_rng(0)
    # Two towns with equally many customers, and three times the demand in the second.
    rows = [[*rng.normal((x, 0), 1), demand] for x, demand in [(0, 1), (20, 3)] * 60]
    depots = ["--depot", "0", "100", "--depot", "20", "100"]
    output = run_example("territories", rows, "--territories", "2", "--tolerance", "0.05", *depots)
    plain, *balanced = ([float(c.rstrip("%")) for c in row] for row in table_of(output).values())

    assert plain[:2] == [50, 150]
    assert all(95 <= least <= most <= 105 for least, most, _ in balanced)
    assert plain[2] < balanced[0][2] < 20
    assert balanced[1][2] == pytest.approx(100, abs=2)
