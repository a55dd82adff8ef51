"""The scripts in examples/ run on tables whose right answer is known."""

import io
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

import kmcore

pytest.importorskip("matplotlib", reason="The examples draw with matplotlib, which is missing.")

EXAMPLES = Path(__file__).parent.parent / "examples"


@pytest.fixture
def run_script(tmp_path, monkeypatch, capsys):
    """A function that runs a script as `__main__` in an empty folder, and returns what it printed.

    It runs in this interpreter, since a new one would spend most of its time importing matplotlib.
    """

    def run(name, *arguments, typed=""):
        script = str(EXAMPLES / f"{name}.py")
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", [script, *map(str, arguments)])
        monkeypatch.setattr(sys, "stdin", io.StringIO(typed))
        runpy.run_path(script, run_name="__main__")
        return capsys.readouterr().out

    return run


@pytest.fixture
def run_example(run_script, tmp_path):
    """A function that runs a script on a CSV file of some rows, and checks for its picture."""

    def run(name, rows, *options, header=None):
        lines = [header or ["column"] * len(rows[0]), *rows]
        csv = tmp_path / "table.csv"
        csv.write_text("".join(",".join(map(str, line)) + "\n" for line in lines), "utf-8")
        output = run_script(name, csv, *options)
        assert (tmp_path / f"{name}.png").read_bytes().startswith(b"\x89PNG")
        return output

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


def test_territories_even_out_stops_and_load(run_example):
    rng = np.random.default_rng(0)
    # Two towns across the date line, 111 km apart. The second has three times the load.
    towns = [(179.5, 1), (-179.5, 3)] * 60
    rows = [[*rng.normal((0, east), 0.05), load] for east, load in towns]
    options = "--territories", "2", "--tolerance", "0.05", "--radius", "90", "--depot", "0", "180"
    output = run_example("territories", rows, *options)
    plain, even = ([float(c.rstrip("%")) for c in row] for row in table_of(output).values())

    assert plain[:4] == [100, 100, 50, 150]
    assert all(95 <= share <= 105 for share in even[:4])
    assert plain[5] < 25 < 55 < even[5] <= 90


def test_color_quantization_recovers_a_palette(run_script, tmp_path):
    from PIL import Image

    rng = np.random.default_rng(0)
    clean = np.array([[200, 30, 30], [20, 20, 220], [90, 200, 90]])[rng.integers(3, size=(40, 30))]
    noisy = np.vstack((clean - 4, clean + 4))
    Image.fromarray(noisy.astype(np.uint8)).save(tmp_path / "photo.png")
    results = table_of(run_script("color_quantization", "photo.png", "--colors", "3"))

    assert results["k-means"] == ["3", "4.00"]
    with Image.open(tmp_path / "quantized.png") as quantized:
        assert (np.asarray(quantized.convert("RGB")) == np.vstack((clean, clean))).all()


def test_outliers_include_one_that_would_take_a_center(run_example):
    rng = np.random.default_rng(0)
    tight, loose = rng.uniform(-1, 1, (100, 2)), rng.uniform(40, 60, (100, 2))
    # Row 201 is nearer to its center than most of the loose group are to theirs.
    output = run_example("outliers", [*tight, *loose, (5000, 0), (0, 5)], "--clusters", "2")
    assert list(table_of(output)) == ["200", "201"]


def test_customer_segments_keep_every_row(run_example, tmp_path):
    pd = pytest.importorskip("pandas")
    rng = np.random.default_rng(0)
    kinds = {"a": (10, 900), "b": (50, 100)}
    rows = [
        [f"{kind}{i}", *rng.normal(v, 2), "text"] for i in range(40) for kind, v in kinds.items()
    ]
    rows[0][1] = ""
    output = run_example("customer_segments", rows, header=["id", "visits", "$ a $", "note"])

    assert "Rule: " in output
    segments = pd.read_csv(tmp_path / "segments.csv")["segment"].tolist()
    assert segments in ([0, 1] * 40, [1, 0] * 40)
    model = kmcore.load(tmp_path / "segments.kmcore")
    assert model.predict(pd.read_csv(tmp_path / "table.csv")).tolist() == segments


@pytest.mark.filterwarnings("ignore:The rows show no clear structure")
def test_customer_segments_are_not_invented(run_script, tmp_path):
    pytest.importorskip("pandas")
    np.savetxt(
        tmp_path / "table.csv", np.random.default_rng(0).normal(size=(200, 4)), delimiter=","
    )
    assert "one cloud" in run_script("customer_segments", "table.csv")
    assert not (tmp_path / "segments.csv").exists()


def test_scatter_gather_narrows_down_and_goes_back(run_script, tmp_path):
    topics = {
        "cats": ("animal fur paws kitten", 5),
        "dogs": ("animal fur paws puppy", 4),
        "mars": ("planet orbit moon", 6),
    }
    for topic, (text, count) in topics.items():
        for number in range(count):
            (tmp_path / f"{topic}{number}.txt").write_bytes(f"The {text} ".encode() + b"\xff")
    (tmp_path / "empty.txt").touch()
    output = run_script("scatter_gather", ".", "--groups", "2", typed="1\n9\nb\n3\nl\n")
    first, animals, refused, back, empty, listing, _ = output.split("q to quit: ")

    assert {"animal", "fur", "paws"} <= set(first.split("1. (9)")[1].splitlines()[0].split())
    assert "2. (6) planet orbit moon" in first
    assert "1. (5) kitten\n    cats" in animals
    assert "2. (4) puppy\n    dogs" in animals
    assert "Type numbers from 1 to 2" in refused
    assert back == first
    assert "1. (1) (no telling words)" in empty
    assert "1: empty.txt" in listing


@pytest.mark.sampled(every=4)
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("household_spending", "region 31"),
        ("height_weight", "| seeded |"),
        ("color_quantization", "| k-means | 16 |"),
        ("mixed_table", "| housing |"),
        ("scatter_gather", " files\n 1. ("),
    ],
)
def test_runs_without_a_file(run_script, name, expected):
    assert expected in run_script(name)
