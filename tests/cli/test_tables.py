"""``kmcore fit`` and ``kmcore predict``."""

import csv
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

import kmcore


def read(path, **dialect):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.reader(file, **dialect))


def test_a_process_gives_the_labels_of_the_library(run, customers, as_csv, python_environment):
    Path("in.csv").write_text(as_csv(customers), encoding="utf-8")
    command = [sys.executable, "-m", "kmcore", "fit", "in.csv", "--labels", "out.csv"]
    environment = {**python_environment, "PYTHONIOENCODING": "ascii"}
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    frame = pd.read_csv("in.csv", dtype={"id": str})
    labels = kmcore.TableClustering().fit_predict(frame)
    assert pd.read_csv("out.csv")["cluster"].tolist() == labels.tolist()
    assert not result.stderr
    description = kmcore.describe(frame, labels).table
    assert all(f"Rule: {rule} (" in result.stdout for rule in description["rule"])
    first = description["typical_rows"][0][0]
    assert f"Typical rows: {first + 1} ({first:03})" in result.stdout


@pytest.mark.parametrize(
    ("delimiter", "end", "encoding", "flag"),
    [(",", "\n", "utf-8", ""), (";", "\r\n", "utf-8-sig", ""), (",", "\r\n", "utf-16", "utf-16")],
)
def test_the_rows_are_written_as_they_came(run, customers, as_csv, delimiter, end, encoding, flag):
    customers[3][3], customers[4][3] = 'a "b"\r\nc; d', " NA "
    customers.insert(9, [""] * 5)
    content = as_csv(customers, delimiter, end).encode(encoding)
    flags = f"--encoding {flag}" if flag else ""
    run(f"fit in.csv -k 3 --labels out.npy --model m {flags}", content)
    run(f"predict m in.csv --labels out.csv {flags}")
    added = zip(customers, ["cluster", *np.load("out.npy")], strict=True)
    expected = as_csv([[*row, label] for row, label in added], delimiter, end)
    assert Path("out.csv").read_bytes() == expected.encode(encoding)


def test_only_formulas_are_escaped(run, as_csv):
    formulas = ["=1+1", "+SUM(A1)", "-2+3", "@x", " =A1", "\tx", '=HYPERLINK("a","b")', "-1-A1"]
    harmless = ["-5", "+3.2", "-1,5", "-1e-3", "-$1,200.50", "-7 %", "-", "a=b", "'x", "007"]
    rows = [["=name", "x"], *([cell, at % 2] for at, cell in enumerate(formulas + harmless))]
    run("fit in.csv -k 2 --labels out.tsv --ignore =name", as_csv(rows))
    written = [row[0] for row in read("out.tsv", delimiter="\t")]
    assert written == ["'" + cell for cell in ["=name", *formulas]] + harmless


def test_parquet_keeps_its_types(run):
    table = pa.table(
        {
            "x": pa.array([1, 2, None, 50, 51, 52], pa.int8()),
            "when": pa.array([1, 2, 3, 10**18, 10**18 + 1, None], pa.timestamp("ns", "UTC")),
            "tags": [["=a"], [], None, ["b"], ["c"], ["d"]],
        }
    )
    parquet.write_table(table, "in.parquet")
    run("fit in.parquet -k 2 --labels out.parquet --model m --report r.html")
    written = parquet.read_table("out.parquet")
    assert written.drop_columns("cluster").equals(table)
    assert written["cluster"].to_pylist() in ([0, 0, 0, 1, 1, 1], [1, 1, 1, 0, 0, 0])
    assert "the new one is 'cluster.1'" in run("predict m out.parquet --labels out.csv").err
    header, *rows = read("out.csv")
    assert header == ["x", "when", "tags", "cluster", "cluster.1"]
    assert all(row[3] == row[4] for row in rows)


@pytest.mark.exhaustive
def test_a_process_reads_nanoseconds(run, python_environment):
    parquet.write_table(pa.table({"when": pa.array([1, 2] * 9, pa.timestamp("ns"))}), "in.parquet")
    command = "-m kmcore fit in.parquet -k 2 --category when --labels out.npy"
    subprocess.run([sys.executable, *command.split()], env=python_environment, check=True)
    assert np.load("out.npy").tolist() in ([0, 1] * 9, [1, 0] * 9)


def test_arrays_and_other_estimators(run, blobs):
    X = blobs[0]
    np.save("in.npy", X)
    run("fit in.npy -k 4 --labels out.npy")
    assert np.load("out.npy").tolist() == kmcore.TableClustering(4).fit_predict(X).tolist()

    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "kind": np.where(X[:, 0] > 0, "p", "q")})
    frame[["kind", "b", "a"]].to_csv("in.csv", index=False)
    for model, name in [
        (kmcore.KMeans(4).fit(X), "in.npy"),
        (kmcore.KMeans(4).fit(frame[["a", "b"]]), "in.csv"),
        (kmcore.KPrototypes(3, n_init=1).fit(frame), "in.csv"),
    ]:
        kmcore.save(model, "m")
        run(f"predict m {name} --labels out.npy")
        assert np.load("out.npy").tolist() == model.labels_.tolist()


def test_known_labels_name_the_clusters(run, customers, as_csv):
    known = ["tier", "low", "mid", "top", " Low", "mid", "NA", "low", *[""] * 83]
    rows = [[*row, label] for row, label in zip(customers, known, strict=True)]
    printed = run("fit in.csv --known-labels Tier --labels out.csv --model m", as_csv(rows))
    assert "Cluster 2 (top): 30 rows" in printed.out
    run("predict m in.csv --labels new.csv", as_csv(customers))
    for name in "out.csv", "new.csv":
        assert [row[-1] for row in read(name)] == ["class", *["low", "mid", "top"] * 30]


def test_sizes_kinds_and_progress(run, customers, as_csv):
    command = "fit in.csv -k 4 --size-min 21 --size-max 23 --labels out.npy --ignore town"
    printed = run(command + " --progress", as_csv(customers))
    assert all(21 <= size <= 23 for size in np.bincount(np.load("out.npy")))
    assert "town" not in printed.out.partition("Cluster 0")[2]
    assert all(step in printed.err for step in ("Reading in.csv", "100%", "Writing out.npy"))


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit absent.csv", "Cannot read absent.csv: no such file"),
        ("fit in.csv --labels ./in.csv", "is the input file"),
        ("fit in.csv --model a --report a", "is the file of --model"),
        ("fit in.csv --labels out.xlsx", "must end in .csv"),
        ("fit in.csv -k 0", "-k must be"),
        ("fit in.csv -k 91 --labels out.csv", "There are 90 rows for 91 clusters"),
        ("fit in.csv -k 2 --size-max 10 --report r.html", "--size-max"),
        ("fit in.csv --ignore spent", "Did you mean 'spend'?"),
        ("fit in.csv --ignore id --number id", "both name 'id'"),
        ("fit in.csv --date town", "Column 'town' should hold dates"),
        ("fit in.csv --skip 99", "is empty below line 99"),
        ("predict in.csv in.csv --labels out.csv", "in.csv"),
        ("predict absent in.csv --labels out.csv", "Cannot read absent"),
        ("predict m.csv in.csv --labels m.csv", "is the model"),
    ],
)
def test_refusals(run, customers, as_csv, command, message):
    assert message in run(command, as_csv(customers), status=1).err


def test_a_failed_write_leaves_no_output(run, customers, as_csv, monkeypatch):
    def save_a_part(model, file):
        file.write(b"PK")
        raise OSError("No space left")

    monkeypatch.setattr(kmcore, "save", save_a_part)
    printed = run("fit in.csv -k 3 --labels out.csv --model m", as_csv(customers), status=1)
    assert "Cannot write m: No space left" in printed.err
