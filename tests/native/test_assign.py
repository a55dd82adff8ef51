"""Every strategy on every instruction set gives the reference formula's labels."""

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import adversary
import kmcore
import reference
from adversary import KINDS, SETTINGS, forced
from kmcore._native import engine

DTYPES = [np.float32, np.float64]


def check_walk(X, walk):
    """Take every strategy through a sequence of centers, so that bounds carry over."""
    expected = [reference.assign(X, centers)[0] for centers in walk]
    values = X
    if scipy.sparse.issparse(X):
        values = X.data, X.indices.astype(np.int32), X.indptr.astype(np.int64), X.shape
    for setting in SETTINGS:
        with forced(*setting):
            native = engine.Assigner(engine.Rows(values), "auto", len(walk), 2)
        for step, centers in enumerate(walk):
            native.assign(centers)
            assert_array_equal(native.labels, expected[step], err_msg=f"{setting}, step {step}")


def random_walk(rng, X, k):
    """Return centers that creep, rest, jump, coincide and change in number."""
    rows = reference.dense(X)
    walk = [rows[rng.integers(len(rows), size=k)]]
    for size in [1e-9, 1e-3, 0, 1e-6, 1e-1, 1e-2, 1e-2]:
        toward = rows[rng.integers(len(rows), size=k)] - walk[-1]
        walk.append(walk[-1] + size * rng.integers(2, size=(k, 1)) * toward)
    walk.append(np.where(np.arange(k)[:, None] == k // 2, 1e35, walk[-1]))
    return [*walk, walk[-2], walk[-2][::-1].copy(), walk[0][: 1 + k // 2]]


@pytest.mark.sampled(every=7)
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("n", "d", "k"), [(1100, 2, 70), (530, 37, 53), (200, 515, 35)])
def test_adversarial_data(kind, dtype, n, d, k):
    X = adversary.make(kind, 0, n, d, dtype)
    check_walk(X, random_walk(np.random.default_rng(1), X, k))


@settings(max_examples=120, deadline=None, derandomize=True)
@given(
    kind=st.sampled_from(sorted(KINDS)),
    dtype=st.sampled_from(DTYPES),
    n=st.integers(1, 150),
    d=st.integers(1, 9) | st.integers(10, 130),
    k=st.integers(1, 70),
    sparse=st.booleans(),
    seed=st.integers(0, 2**32),
)
def test_any_shape(kind, dtype, n, d, k, sparse, seed):
    rng = np.random.default_rng(seed)
    X = adversary.make(kind, seed, n, d, dtype)
    if sparse:
        X = scipy.sparse.csr_array(X * (rng.random(X.shape) < 0.4))
    check_walk(X, random_walk(rng, X, k))


@pytest.mark.sampled(every=3)
@pytest.mark.parametrize("offset", [0, 1e3])
@pytest.mark.parametrize("d", [1, 3, 8, 20, 520])
def test_rows_on_the_boundaries(d, offset):
    rng = np.random.default_rng(d)
    centers = rng.normal(size=(40, d)) + offset
    X = adversary.on_boundaries(rng, centers, 700)
    nudged = [centers + size * rng.normal(size=centers.shape) for size in (1e-13, 1e-9, 1e-6, 1e-4)]
    check_walk(X, [*nudged[::-1], centers, *nudged])
    check_walk(scipy.sparse.csr_array(X), [nudged[2], centers])


@pytest.mark.parametrize("d", [9, 100])
def test_bounds_over_many_epochs_of_net_displacement(d):
    """Enough rows for the steps to be kept; centers wander, rest, double back and march on."""
    rng = np.random.default_rng(d)
    X = rng.normal(size=(8200, 3)) @ rng.normal(size=(3, d))
    steps = 0.03 * (X[rng.integers(8200, size=(20, 20))]) * rng.integers(2, size=(20, 20, 1))
    steps = np.concatenate([steps[:10], -steps[5:10], np.repeat(steps[10:11], 20, axis=0)])
    walk = list(X[:20] + np.cumsum(steps, axis=0))
    with forced(name="reference"):
        expected = [kmcore.assign(X, centers)[0] for centers in walk]
    for isa in engine.instruction_sets():
        for name in ("bounds", "bounds+codes"):
            with forced(isa, name):
                native = engine.Assigner(engine.Rows(X), "auto", len(walk), 2)
            for centers, labels in zip(walk, expected, strict=True):
                native.assign(centers)
                assert_array_equal(native.labels, labels)


@pytest.mark.parametrize("d", [1, 5])
def test_bounds_when_the_triangle_inequality_is_tight(d):
    """Two centers slide along the line that holds the rows, so no bound has any slack."""
    line = np.ones(d) / np.sqrt(d)
    X = (0.5 + np.linspace(-2e-5, 2e-5, 400))[:, None] * line
    steps = np.concatenate([[-0.3, -0.1, -1e-3], np.linspace(-3e-5, 3e-5, 150)])
    check_walk(X, [np.array([[step], [1 + step]]) * line for step in steps])


@pytest.mark.parametrize("power", range(39, 46))
def test_a_row_out_of_range_follows_its_center(power):
    """The last group is not full, and its padding must not stand in for center 0."""
    rng = np.random.default_rng(0)
    X, centers = rng.normal(size=(500, 16)), rng.normal(size=(99, 16))
    X[1, 0] = 2.0**power
    centers[0] = X[1]
    walk = [centers.copy() for _ in range(3)]
    walk[1][0, 0] *= 0.4
    walk[2][0, 0] *= -0.5
    walk[2][centers[:, 0].argmin(), 0] = 1e6
    check_walk(X, walk)


@pytest.mark.parametrize("large", [1.7e9, 1e30])
def test_a_large_column_does_not_cancel_the_others_in_sparse_rows(large):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 40)) * (rng.random((60, 40)) < 0.2)
    X[:, 8] = large
    model = kmcore.KMeans.from_centers(X[:20])
    np.testing.assert_allclose(
        model.transform(scipy.sparse.csr_array(X)), model.transform(X), 1e-12
    )


def test_quantization_when_the_rounding_errors_line_up():
    """Each row's residual points along the gap between two centers, the worst case for int8."""
    rng = np.random.default_rng(0)
    d = 512
    gap = rng.choice([-1.0, 1.0], size=d)
    gap[0] = 0
    integers = np.zeros((200, d))
    integers[:, 0] = 127
    integers[:, 1] = -3 * gap[1] * rng.integers(0, 14, size=200)
    half = integers + rng.uniform(0.3, 0.499, size=(200, 1)) * gap
    X = np.stack([half, -half], axis=1).reshape(-1, d)
    X[:: len(X) // 50] = 0  # The rows that the centering samples, so the origin stays zero.
    pole = np.eye(d)[0] * 127
    check_walk(X, [np.array([pole + size * gap, pole - size * gap]) for size in (0.1, 1, 127)])


@pytest.mark.parametrize("pattern", [[1], [1, -1], [1, 1, 0, 0], [0, 0, 1, -1], [1] + [0] * 15])
def test_quantization_when_the_products_are_largest(pattern):
    """Rows and centers are parallel within each run of columns, the worst case for int16 sums."""
    rng = np.random.default_rng(0)
    half = np.repeat(rng.choice([-1.0, 1.0], size=(60, 5)), 32, axis=1) * np.resize(pattern, 160)
    half[::3, :128] *= 0.01  # The last run is then the longest, and is not whole.
    X = np.concatenate([half, -half]).astype(np.float32)
    check_walk(X, [X[::3].astype(np.float64)])


@pytest.mark.parametrize("scale", [1, 1e-21, 1e18])
def test_float32_rows_that_float32_distances_cannot_decide(scale):
    """The centers are one vector's permutations, so float32 sums of equal distances differ."""
    rng = np.random.default_rng(0)
    centers = rng.permuted(np.tile(rng.normal(size=200), (40, 1)), axis=1)
    X = rng.normal(size=(150, 1)) + 1e-7 * rng.normal(size=(150, 200))
    centers = (scale * centers).astype(np.float32).astype(np.float64)
    check_walk((scale * X).astype(np.float32), [centers, centers])


@pytest.mark.parametrize("d", [5, 100])
def test_gaps_when_the_triangle_inequality_is_tight(d):
    """On a line, a row midway between two centers is exactly half their gap from each."""
    rng = np.random.default_rng(0)
    line = np.ones(d) / np.sqrt(d)
    offsets = rng.choice([-1, 0, 1], size=380) * 10.0 ** rng.uniform(-15, -2, size=380)
    borders = np.resize([15.5, 31.5, 47.5, 63.5, 79.5], 380)
    centers = rng.permutation(96)[:, None] * line
    check_walk((borders + offsets)[:, None] * line, [centers, centers + 1e-7 * line, centers])


@pytest.mark.parametrize("d", [12, 100])
def test_gaps_prune_a_first_pass(d):
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(16_400, 2)) @ rng.normal(size=(2, d))).astype(np.float32)
    centers = X[:500].astype(np.float64)
    X[1000:1400] = adversary.on_boundaries(rng, centers[:100], 400)
    X[2000, 0] = centers[7, 1] = 1e30
    with forced(name="reference"):
        expected = kmcore.assign(X, centers)[0]
    for isa in engine.instruction_sets():
        with forced(isa):
            native = engine.Assigner(engine.Rows(X), "lloyd", 1, 2)
        native.assign(centers)
        assert_array_equal(native.labels, expected)
        assert sum(native.work.values()) < 0.6 * len(X) * len(centers)


@pytest.mark.parametrize("scale", [1e-162, 1e-150, 1e139])
def test_the_ends_of_the_range(scale):
    X = adversary.make("blobs", 0, 300, 5, np.float64) * scale / 20
    walk = random_walk(np.random.default_rng(0), X, 20)
    check_walk(X, walk)


def test_rows_too_long_for_any_filter():
    rng = np.random.default_rng(0)
    for d in (33_000, 420_000):
        X = rng.integers(2, size=(3, d)).astype(np.float32)
        centers = np.array([X[2], X[0]], np.float64)
        for name in adversary.STRATEGIES:
            with forced(name=name):
                labels, sq_distances = kmcore.assign(X, centers)
            counts = (X[:, None] != centers).sum(axis=2)
            assert_array_equal(labels, counts.argmin(axis=1))
            assert_array_equal(sq_distances, counts.min(axis=1))


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_distances_and_several_nearest(kind, sparse):
    X = adversary.make(kind, 0, 90, 19, np.float64)
    centers = X[::2] + X[1::2] * (np.arange(45) % 2)[:, None]
    if sparse:
        X = scipy.sparse.csr_array(X * (np.random.default_rng(0).random(X.shape) < 0.5))
    sq_distances = reference.sq_distances(X, centers)
    order = np.argsort(sq_distances, axis=1, kind="stable")
    for isa in engine.instruction_sets():
        for name in ("reference", "plain"):
            with forced(isa, name):
                assert_array_equal(
                    kmcore.KMeans.from_centers(centers).transform(X), np.sqrt(sq_distances)
                )
                for m in (1, 2, 7, 45):
                    labels, distances = kmcore.assign(X, centers, n_nearest=m)
                    assert_array_equal(labels, order[:, :m])
                    assert_array_equal(distances, np.take_along_axis(sq_distances, labels, axis=1))


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("kind", KINDS)
def test_one_row_at_a_time_gets_the_labels_of_the_batch(kind, dtype, metric):
    X = adversary.make(kind, 0, 70, 11, dtype)
    model = kmcore.KMeans.from_centers(X[:30], metric=metric)
    X[-1] = 0
    assert_array_equal([model.predict(row[None])[0] for row in X], model.predict(X))


def work_of(X, walk, name):
    with forced(name=name):
        native = engine.Assigner(engine.Rows(X), "auto", 30, 1)
    for centers in walk:
        native.assign(centers)
    return {stage: pairs / (len(X) * len(walk[-1])) for stage, pairs in native.work.items()}


def test_each_strategy_does_the_work_that_it_stands_for():
    """The tests above would pass if every row went to the reference formula. Here none may."""
    X = adversary.make("blobs", 0, 20_000, 32, np.float32)
    walk = [X[:64].astype(np.float64), X[:64].astype(np.float64) + 1e-3]
    assert work_of(X, walk, "reference") == {"quantized": 0, "floats": 0, "reference": 1}
    plain = work_of(X, walk, "plain")
    assert 1 <= plain["floats"] < 1.01
    assert plain["reference"] < 1e-3
    assert work_of(X, walk, "bounds")["floats"] < 0.05
    if engine.instruction_set().startswith("avx"):
        for rows in (X, np.tile(X[:2000], 17)):  # Short rows become int16, long ones int8.
            means = np.array([rows[X[: len(rows), 0].argsort()[i]] for i in (0, -1)], np.float64)
            work = work_of(rows, [means], "codes")
            assert (work["quantized"] >= 1, work["floats"]) == (True, 0)
            assert work["reference"] < 0.1
    flat = [np.ascontiguousarray(centers[:, :2]) for centers in walk]
    assert 0 < work_of(X[:, :2], flat, "boxes")["floats"] < 0.2


def test_auto_drops_a_quantized_filter_that_decides_nothing():
    """One column sets the step of the int8 values, and the others, which decide, fall below it."""
    X = np.random.default_rng(0).normal(size=(20_000, 512)).astype(np.float32)
    X[:, 0] = 150 * np.sign(X[:, 0])
    work = work_of(X, [X[:256].astype(np.float64)], "")
    assert work["quantized"] < 0.5 < work["floats"]


def test_auto_drops_boxes_that_prune_nothing():
    """The centers coincide, so every box keeps them all."""
    rng = np.random.default_rng(0)
    X, centers = rng.normal(size=(5000, 2)), np.zeros((64, 2))
    assert work_of(X, [centers] * 3, "boxes")["floats"] > 0.5
    assert work_of(X, [centers], "") == work_of(X, [centers], "boxes")
    assert work_of(X, [centers] * 3, "") != work_of(X, [centers] * 3, "boxes")


def test_the_tests_know_every_strategy_in_the_table():
    with forced(name="fast"), pytest.raises(ValueError, match="one of") as error:
        kmcore.assign([[0.0], [1.0]], [[0.0]])
    listed = str(error.value).split("one of ")[1].rstrip(".").split(", ")
    assert sorted(listed) == sorted(adversary.STRATEGIES)


def test_unknown_settings_are_named():
    with forced(isa="sse9"), pytest.raises(ValueError, match="KMCORE_ISA is 'sse9'"):
        kmcore.assign([[0.0]], [[0.0]])
    with forced(name="fast"), pytest.raises(ValueError, match="KMCORE_ENGINE is 'fast'"):
        kmcore.assign([[0.0], [1.0]], [[0.0]])
