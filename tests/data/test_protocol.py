"""Every form of `Dataset` answers alike, so no estimator needs to ask where its rows live."""

import ast
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import kmcore
from containers import Sliced, blobs
from kmcore._data import Limits, group_means, open_dataset

PACKAGE = Path(kmcore.__file__).parent

# These check or read the user's containers. All else gets its rows from them.
MAY_ASK = {"_data", "_input", "_mappings.py", "_estimator"}

# These ask about a model's arrays, not rows: `init` may be a lazy array, joblib may map a loaded
# model, and the labels that `save` writes may lie in the file that `out` named.
EXCEPTIONS = {
    ("seeding/_initializer.py", "is_lazy_array"),
    ("kmeans/_center_cache.py", "memmap"),
    ("_model_file/_values.py", "memmap"),
}


def questions(code):
    """Return the names by which some code could tell the forms of rows apart."""
    found = set()
    for node in ast.walk(ast.parse(code)):
        name = getattr(node, "id", None) or getattr(node, "attr", None)
        if name in {"ChunkedDataset", "DaskDataset", "is_dask_array", "is_lazy_array", "memmap"}:
            found.add(name)
        if isinstance(node, ast.Call) and getattr(node.func, "id", None) == "isinstance":
            kinds = ast.unparse(node.args[1])
            found |= {kind for kind in ("Dataset", "MemoryAssigner", "Chunk") if kind in kinds}
    return found


def test_no_estimator_asks_where_its_rows_live():
    assert questions("isinstance(rows, MemoryDataset) or np.memmap") == {"Dataset", "memmap"}
    paths = [path.relative_to(PACKAGE) for path in PACKAGE.rglob("*.py")]
    asked = {
        (path.as_posix(), name)
        for path in paths
        if path.parts[0] not in MAY_ASK
        for name in questions((PACKAGE / path).read_text(encoding="utf-8"))
    }
    assert not asked - EXCEPTIONS


@pytest.fixture(params=["array", "slices", "dask"])
def container(request):
    """A function that puts rows into the container of one form."""
    if request.param == "dask":
        da = pytest.importorskip("dask.array")
        return lambda X: da.from_array(X, chunks=(700, -1))
    return Sliced if request.param == "slices" else np.asarray


def test_every_form_agrees_with_numpy(container):
    X, weights = blobs().astype(float), np.linspace(0, 3, 3000)
    rows, centers = container(X), X[:4].copy()
    limits = Limits.of(1, None if rows is X else 400_000)
    dataset = open_dataset(rows, weights, "euclidean", limits).persist(4)
    assert dataset.is_one_chunk == (rows is X)
    dataset.reserve_labels(4, None)
    dataset.scan()

    numbers = np.array([2999, 0, 1500, 0])
    assert_array_equal(dataset.take(numbers), X[numbers])
    assert_array_equal(dataset.subset(numbers).weights, weights[numbers] / 4)

    sq_distances = ((X[:, None] - centers) ** 2).sum(axis=2)
    labels = sq_distances.argmin(axis=1).astype(np.int32)
    means = [np.average(X[labels == j], 0, weights[labels == j]) for j in range(4)]
    assigner = dataset.assigner("auto", 2)
    assert_allclose(assigner.step(centers).means(centers).centers, means)
    assert_allclose(group_means(dataset, labels, 4), means)
    assert dataset.inertia(assigner.cost()) == pytest.approx(weights @ sq_distances.min(axis=1))
    assert_array_equal(dataset.labels(centers, assigner.labels(), None), labels)
    y = np.where(np.arange(3000) % 7, -1, 1)
    given = partial(dataset.read_classes(y, "y")[1], 4)
    assigner.step(centers)
    n_reads = len(getattr(rows, "reads", ()))
    assert dataset.count_overruled(centers, assigner.labels(), given) == sum(labels[::7] != 1)
    assert len(getattr(rows, "reads", ())) == n_reads  # The step's labels serve.
    assert dataset.count_overruled(centers[::-1].copy(), None, given) == sum(labels[::7] != 2)
    assert assigner.fills_clusters(centers.copy())
    assert not assigner.fills_clusters(centers[[0, 1, 2, 2]])


@pytest.mark.parametrize(
    "name",
    [
        "KMeans",
        "SeededKMeans",
        "ConstrainedKMeans",
        "MiniBatchKMeans",
        "BisectingKMeans",
        "FuzzyCMeans",
    ],
)
def test_center_models_share_one_predict(name, container):
    X, out = blobs(), np.empty(3000, np.uint8)
    model = getattr(kmcore, name)(3, random_state=0).fit(X[::30])
    assert model.predict(container(X), out=out) is out
    assert_array_equal(out, model.predict(X))
    assert_array_equal(np.asarray(model.transform(container(X))), model.transform(X), strict=True)
    if name != "FuzzyCMeans":  # Its objective is no exact sum, so chunks would change its bits.
        assert model.score(container(X)) == model.score(X)
