"""A small customer file, and a way to run the command on it."""

import csv
import io

import numpy as np
import pytest

from kmcore._cli import main


@pytest.fixture
def customers():
    """The header and 90 rows in three segments, as text. Row i is in segment i % 3."""
    rng, rows = np.random.default_rng(0), [["id", "spend", "score", "town", "joined"]]
    for row in range(90):
        segment = row % 3
        spend = f"{rng.normal(1, 0.05) * 200 * 4**segment:.2f}"
        day = np.datetime64("2020-01-01") + np.timedelta64(400 * segment + rng.integers(60), "D")
        town = ("Köln", "Wien, AT", "Malmö")[segment]
        score = f"{rng.normal(segment - 1, 0.1):.2f}"
        rows.append([f"{row:03}", "" if row == 7 else spend, score, town, str(day)])
    return rows


@pytest.fixture
def as_csv():
    """A function that writes rows as the text of a CSV file."""

    def write(rows, delimiter=",", lineterminator="\n", **dialect):
        text = io.StringIO()
        csv.writer(text, delimiter=delimiter, lineterminator=lineterminator, **dialect).writerows(
            rows
        )
        return text.getvalue()

    return write


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """A function that runs a command in an empty folder, with `content` as in.csv.

    It returns what was printed. A command that fails must leave the folder as it was.
    """
    pytest.importorskip("clevercsv", reason="needs the extra cli")
    monkeypatch.chdir(tmp_path)

    def run(command, content=None, status=0):
        if content is not None:
            (tmp_path / "in.csv").write_bytes(content.encode() if type(content) is str else content)
        before = {path: path.read_bytes() for path in tmp_path.iterdir()}
        returned, printed = main(command.split()), capsys.readouterr()
        assert returned == status, printed.err
        if status:
            assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
            assert not printed.out
        return printed

    return run
