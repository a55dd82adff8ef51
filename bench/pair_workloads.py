"""Workloads with must-links and cannot-links.

The instances under ``KMCORE_DATA`` have pairs by González-Almagro et al. 2020 and by Piccialli,
Russo Russo and Sudoso 2022, on UCI, KEEL and UCR data. The objectives are from Baumann and Hochbaum
2024.
"""

import csv
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench import sources
from bench.workloads import Workload, distinct_rows, generate, load

_INDEX = "constraints/instances.csv"


@cache
def instances() -> dict[str, dict[str, str]]:
    """Return each instance's ``data`` file, ``k`` and published ``objective``, if it has one."""
    (path,) = sources.local_files(_INDEX)
    return {line["instance"]: line for line in csv.DictReader(path.read_text().splitlines())}


def read_instance(name: str) -> Workload:
    """Read an instance's rows and pairs."""
    (index,) = sources.local_files(_INDEX)
    table, pairs = (
        np.loadtxt(index.with_name(file), dtype=str, delimiter=",")
        for file in (instances()[name]["data"], f"{name}.pairs.csv")
    )
    X = np.ascontiguousarray(table[1:, table[0] != "class"], dtype=np.float64)
    k = int(instances()[name]["k"])
    constraints = {
        kind: pairs[pairs[:, 2] == code, :2].astype(np.int64)
        for kind, code in (("must_link", "ml"), ("cannot_link", "cl"))
    }
    return Workload(name, X, k, distinct_rows(X, k), constraints)


def fashion_apart(n_pairs: int) -> Workload:
    """Return fashion10 with distinct random cannot-links between its classes."""
    pairs = _draw_pairs(sources.fashion_classes(), 2 * n_pairs)["cannot_link"][:n_pairs]
    assert len(pairs) == n_pairs
    return replace(load("fashion10"), constraints={"cannot_link": pairs})


def blobs_with_pairs(n_rows: int, n_pairs: int, k: int = 10, halves: bool = False) -> Workload:
    """Return overlapping blobs in 16 columns, and random pairs that agree with them.

    One pair in k is a must-link, or with ``halves`` every other one.
    """
    rng = np.random.default_rng(0)
    classes = rng.integers(k, size=n_rows)
    X = rng.standard_normal((n_rows, 16), dtype=np.float32)
    X += rng.standard_normal((k, 16), dtype=np.float32)[classes]
    pairs = _draw_pairs(classes, n_pairs)
    if halves:
        order, sizes = np.argsort(classes, kind="stable"), np.bincount(classes)
        rows = rng.integers(n_rows, size=n_pairs // 2)
        mates = order[(sizes.cumsum() - sizes)[classes[rows]] + rng.integers(sizes[classes[rows]])]
        pairs["must_link"] = np.column_stack((rows, mates))
        pairs["cannot_link"] = pairs["cannot_link"][: n_pairs // 2]
    return Workload("blobs", X, k, distinct_rows(X, k), pairs)


def one_group(size: int, as_pairs: bool) -> Workload:
    """Return ``size`` rows that must stay together, by id or by a chain, and a tenth more."""
    workload = generate(size + size // 10, 16, 10, "float32", clustered=True)
    rows = np.random.default_rng(0).permutation(len(workload.X))[:size]
    if as_pairs:
        return replace(workload, constraints={"must_link": np.column_stack((rows[:-1], rows[1:]))})
    groups = np.full(len(workload.X), -1)
    groups[rows] = 0
    return replace(workload, constraints={"must_link_groups": groups})


def _draw_pairs(classes: NDArray[Any], count: int) -> dict[str, NDArray[Any]]:
    """Draw pairs evenly, and drop the few that repeat or name one row twice."""
    pairs = np.sort(np.random.default_rng(1).integers(len(classes), size=(count, 2)))
    pairs = pairs[np.sort(np.unique(pairs @ [len(classes), 1], return_index=True)[1])]
    pairs = pairs[pairs[:, 0] != pairs[:, 1]]
    same = np.equal(*classes[pairs.T])
    return {"must_link": pairs[same], "cannot_link": pairs[~same]}
