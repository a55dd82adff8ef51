"""choose_k finds the clusters that there are, and its table agrees with independent sums."""

import itertools
import os
import pickle
from pathlib import Path

import numpy as np
import pytest

from kmcore import ConvergenceWarning, KMeans, choose_k
from kmcore._data import MemoryDataset
from kmcore._native import engine
from kmcore.selection import _separation, _vote
from kmcore.selection._spectrum import principal_variances

KS = range(2, 8)


def assert_same_table(one, other, **tolerance):
    for name, column in one.table.items():
        np.testing.assert_allclose(column, other.table[name], **{"rtol": 0, **tolerance})


@pytest.mark.sampled(every=3)
@pytest.mark.parametrize(
    ("name", "k"), [("s1", 15), ("s2", 15), ("a1", 20), ("r15", 15), ("d31", 31)]
)
def test_the_default_finds_the_published_k(name, k):
    path = Path(os.environ.get("KMCORE_DATA", ""), "shapes", f"{name}.csv.gz")
    if not path.exists():
        pytest.skip("KMCORE_DATA does not hold shapes/")
    result = choose_k(np.loadtxt(path, delimiter=",", skiprows=1)[:, :-1], random_state=k)
    assert (result.best_k, result.has_structure, result.sample_size) == (k, True, None)
    assert (np.diff(result.table["sse"]) < 0).all()


@pytest.mark.sampled(every=3)
@pytest.mark.parametrize("width", [1, 2, 3, 8, 20])
@pytest.mark.parametrize("shape", ["box", "ball", "round", "stretched"])
def test_one_cloud_has_no_structure(shape, width):
    rng = np.random.default_rng(width)
    X = rng.normal(size=(400, width))
    X = {
        "box": rng.random(X.shape),
        "ball": X / np.linalg.norm(X, axis=1)[:, None] * rng.random((400, 1)) ** (1 / width),
        "round": X,
        "stretched": X @ rng.normal(size=(width, width)) + 50,
    }[shape]
    result = choose_k(X, KS, random_state=0)
    assert (result.best_k, result.has_structure) == (1, False)
    assert "No structure" in str(result)
    np.testing.assert_allclose(result.model.cluster_centers_, [X.mean(axis=0)])


@pytest.mark.parametrize(("spread", "n_references"), [(12, 2), (0, 10)])
def test_two_boxes_are_enough_only_where_ten_could_change_nothing(spread, n_references):
    X = np.random.default_rng(0).normal(size=(240, 20)) + spread * np.eye(20)[np.arange(240) % 4]
    default, full = (choose_k(X, KS, random_state=0, **kw) for kw in ({}, {"n_references": 10}))
    assert (default.n_references, full.n_references) == (n_references, 10)
    assert (default.best_k, default.has_structure) == (full.best_k, full.has_structure)
    assert default.picks == full.picks
    slack = 0 if n_references == 10 else 0.05
    np.testing.assert_allclose(default.table["gap"], full.table["gap"], rtol=0, atol=slack)
    assert choose_k(X, KS, criterion="gap", random_state=0).n_references == 10


def test_a_majority_wins_whatever_the_gap_picks():
    others, n_majorities = ("elbow", "silhouette", "calinski_harabasz", "bic"), 0
    for ks in itertools.product([2, 3, 4], repeat=4):
        for without in (), ("bic",), ("calinski_harabasz", "bic"):
            picks = dict(zip(others, ks, strict=True))
            if k := _vote.majority(picks, without):
                n_majorities += 1
                for gap, lost in itertools.product(range(1, 6), [without, (*without, "gap")]):
                    assert _vote.decide("vote", picks | {"gap": gap}, lost, True, [1, 5]) == k
    assert n_majorities == 36


@pytest.mark.parametrize("weight", [None, 1e-30])
@pytest.mark.parametrize("seed", range(2))
def test_clusters_are_found_where_a_new_center_would_keep_only_its_own_row(seed, weight):
    rng = np.random.default_rng(seed)
    X = rng.normal(0, 0.4, (6, 256))[np.arange(600) % 6] + rng.normal(size=(600, 256))
    weights = weight and weight * rng.integers(0, 4, 600)
    result = choose_k(X, range(2, 10), sample_weight=weights, n_references=0, random_state=seed)
    assert result.best_k == 6
    assert len(set(zip(result.model.labels_, np.arange(600) % 6, strict=True))) == 6


def test_a_large_disc_has_no_structure_though_three_sectors_beat_a_square():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5000, 2))
    X *= np.sqrt(rng.random((5000, 1))) / np.linalg.norm(X, axis=1, keepdims=True)
    result = choose_k(X, KS, random_state=0)
    assert result.table["gap"][2] > 3 * result.table["gap_error"][2]
    assert result.has_structure is False


def test_the_gap_of_a_line_is_known_in_any_direction():
    # Halving a uniform line leaves 1/4 of its SSE, and halving a Gaussian one 1 - 2/pi.
    X = np.random.default_rng(0).normal(size=(40_000, 1)) * [1, 2, -2]
    table = choose_k(X, [2], sample_size=4000, random_state=0).table
    assert table["gap"] == pytest.approx([0, np.log(0.25 / (1 - 2 / np.pi))], abs=0.05)
    # A reference of all 40,000 rows would vary a third as much.
    assert 0.008 < table["gap_error"][1] < 0.035


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_the_model_and_table_agree_with_scikit_learn(blobs, form, metric):
    theirs = pytest.importorskip("sklearn.metrics")
    X, groups = blobs[0] - 5, blobs[1]
    result = choose_k(form(X), KS, metric=metric, random_state=0)
    model, row = result.model, {name: column[3] for name, column in result.table.items()}

    assert (result.best_k, row["k"], row["sse"]) == (4, 4, model.inertia_)
    assert result.has_structure is True
    assert theirs.adjusted_rand_score(groups, model.labels_) == 1
    assert (model.predict(form(X)) == model.labels_).all()
    assert model.score(form(X)) == -model.inertia_
    assert row["silhouette"] == pytest.approx(theirs.silhouette_score(X, groups, metric=metric))
    if metric == "euclidean":
        assert row["calinski_harabasz"] == pytest.approx(theirs.calinski_harabasz_score(X, groups))


def test_bic_and_elbow_follow_their_definitions(blobs):
    stats = pytest.importorskip("scipy.stats")
    X = blobs[0][:170]
    result = choose_k(X, KS, random_state=0)
    labels, logs = result.model.labels_, np.log(result.table["sse"])
    offsets = X - result.model.cluster_centers_[labels]
    likelihood = stats.norm.logpdf(offsets, scale=offsets.std()).sum()
    likelihood += np.log(np.bincount(labels)[labels] / len(X)).sum()
    assert result.table["bic"][3] == pytest.approx(-2 * likelihood + (12 + 3 + 1) * np.log(170))
    assert result.table["elbow"][3] == pytest.approx((logs[2] - logs[3]) / -min(np.diff(logs[3:])))

    padded = choose_k(np.c_[X, np.ones(170)], KS, random_state=0)
    assert padded.table["bic"][3] == pytest.approx(result.table["bic"][3])


def test_weights(blobs):
    X, groups = blobs
    weights = np.random.default_rng(0).integers(1, 5, 200) * (groups > 0)
    result = choose_k(X, KS, sample_weight=weights, random_state=0)
    repeated = choose_k(X.repeat(weights, axis=0), KS, random_state=0)
    assert result.best_k == repeated.best_k == 3
    assert result.table["sse"][:3] == pytest.approx(repeated.table["sse"][:3])
    assert len(result.model.labels_) == 200

    distances, values = np.linalg.norm(X[:, None] - X, axis=2), np.zeros(200)
    for row in np.flatnonzero(weights):
        others = weights * (np.arange(200) != row)
        means = {g: np.average(distances[row], weights=others * (groups == g)) for g in (1, 2, 3)}
        within, between = means.pop(groups[row]), min(means.values())
        values[row] = (between - within) / max(within, between)
    assert result.table["silhouette"][2] == pytest.approx(np.average(values, weights=weights))

    scaled = choose_k(X, KS, sample_weight=weights * 2.0**-70, random_state=0)
    scaled.table["sse"] *= 2.0**70
    assert_same_table(result, scaled)


@pytest.mark.parametrize("factor", [2.0**-400, 2.0**400])
def test_the_scale_of_the_rows_does_not_matter(blobs, factor):
    plain, scaled = (choose_k(blobs[0] * each, KS, random_state=0) for each in (1, factor))
    assert scaled.picks == plain.picks
    assert scaled.table["gap"] == pytest.approx(plain.table["gap"])


@pytest.mark.parametrize("offset", [0, 3])
def test_directions_without_structure(offset):
    X = np.random.default_rng(0).normal(size=(500, 3)) + offset
    X[:5] = 0
    assert choose_k(X, KS, metric="cosine", random_state=0).best_k == 1


@pytest.mark.parametrize("seed", range(12))
def test_sse_never_rises(seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_cauchy((40, 2)).astype([np.float32, np.float64][seed % 2])
    ks = rng.choice(np.arange(2, 40), 15, replace=False)
    table = choose_k(X, ks, n_references=0, random_state=seed).table
    assert table["k"].tolist() == [1, *sorted(ks)]
    assert (np.diff(table["sse"]) < 0).all()


def test_shared_work_beats_separate_fits_and_refinement_beats_that():
    X, ks = np.random.default_rng(0).random((300, 2)), [10, 11, 12, 13]
    plain, refined = (
        choose_k(X, ks, n_references=0, refine=refine, random_state=0).table["sse"][1:]
        for refine in (False, True)
    )
    separate = [KMeans(k, init="k-means++", random_state=0).fit(X).inertia_ for k in ks]
    assert (refined <= plain).all()
    assert refined.sum() < plain.sum() < sum(separate)


def test_a_sample_is_reported_and_leaves_the_fits_alone(blobs):
    whole, part = (choose_k(blobs[0], KS, sample_size=n, random_state=0) for n in (None, 60))
    assert (whole.sample_size, part.sample_size, part.best_k) == (None, 60, 4)
    assert "from 60 random rows" in str(part)
    assert "random rows" not in str(whole)
    assert (whole.table["sse"] == part.table["sse"]).all()
    assert 0 < abs(whole.table["silhouette"][3] - part.table["silhouette"][3]) < 0.02


def test_a_named_criterion_decides_alone():
    X = np.random.default_rng(0).random((400, 2))
    result = choose_k(X, range(2, 6), criterion="silhouette", random_state=0)
    assert (result.best_k, result.has_structure) == (4, False)


def test_the_text_owns_up(blobs):
    text = str(choose_k(blobs[0], [2, 3, 4], n_references=0, random_state=0))
    assert "largest k tried" in text
    assert "not tested" in text


def test_few_distinct_rows(form):
    X = form(np.repeat([[0.0], [1], [5], [9]], 10, axis=0))
    with pytest.warns(ConvergenceWarning, match="ends at k=4, not at 9"):
        result = choose_k(X, [2, 9], random_state=0)
    assert (result.best_k, result.table["k"].tolist(), result.model.inertia_) == (4, [1, 2, 4], 0)
    assert choose_k(form(np.ones((9, 2))), random_state=0).best_k == 1


def test_frames_and_pickles(blobs):
    pd = pytest.importorskip("pandas")
    result = choose_k(pd.DataFrame(blobs[0], columns=list("abc")), iter(KS), random_state=0)
    result = pickle.loads(pickle.dumps(result))
    assert result.model.feature_names_in_.tolist() == list("abc")
    assert_same_table(result, choose_k(blobs[0], KS, random_state=0))


def test_same_bits_for_threads_and_instruction_sets(run_python):
    code = """
        import os, numpy as np, kmcore
        X = np.random.default_rng(0).random((700, 12))
        for metric in "euclidean", "cosine":
            threads = int(os.environ["THREADS"])
            result = kmcore.choose_k(X, [2, 3, 5], metric=metric, random_state=0, n_threads=threads)
            print([column.tobytes().hex() for column in result.table.values()])
    """
    sets = enumerate(engine.instruction_sets() * 2, 1)
    runs = [run_python(code, KMCORE_ISA=name, THREADS=str(n)) for n, name in sets if n <= 3]
    assert len(set(runs)) == 1


@pytest.mark.parametrize("shape", [(50, 1), (50, 2), (80, 30), (12, 70)])
def test_principal_variances_agree_with_lapack(shape):
    X = np.random.default_rng(0).normal(size=shape) * np.geomspace(1, 100, shape[1])
    for rows in X, np.c_[X, X, 0 * X], np.eye(*shape):
        found, expected = principal_variances(rows, 1), np.linalg.svd(rows, compute_uv=False) ** 2
        found = np.pad(found, (0, len(expected) - len(found)))
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-12 * expected.sum())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"ks": range(5, 2)}, "ks is empty"),
        ({"ks": [1]}, "holds only 1"),
        ({"ks": 10}, r"as range\(2, 20\) does"),
        ({"ks": [0, 2]}, "Each of ks must be an integer of at least 1"),
        ({"ks": [2.5]}, "Each of ks"),
        ({"ks": range(2, 10**12)}, "ks holds 200, but X has 200 rows"),
        ({"ks": [5], "sample_weight": np.arange(200) < 4}, "4 rows of positive weight"),
        ({"X": [[0], [1]]}, "at least 3 rows"),
        ({"X": [[0], [1], [np.nan]]}, "NaN"),
        ({"criterion": "aic"}, "criterion must be one of"),
        ({"criterion": "gap", "n_references": 0}, "needs dense rows"),
        ({"criterion": "elbow", "ks": [4]}, "a k on either side"),
        ({"n_references": 2}, "0 or at least 5"),
        ({"sample_size": 5}, "too few rows to judge 14 clusters"),
        ({"refine": "yes"}, "refine must be"),
        ({"metric": "manhattan"}, "metric must be one of"),
    ],
)
def test_bad_input(blobs, arguments, message):
    with pytest.raises(ValueError, match=message):
        choose_k(**{"X": blobs[0], **arguments})


@pytest.mark.parametrize("kind", ["far", "heavy", "alike"])
def test_a_cluster_that_the_sample_misses_is_structure(kind):
    X, weights = np.random.default_rng(0).normal(size=(10_000, 2)) * (kind != "alike"), None
    X[:2] += 30 if kind == "heavy" else 1000
    if kind == "heavy":
        weights = np.where(np.arange(len(X)) < 2, 1000, 1)
    result = choose_k(X, [2], sample_weight=weights, sample_size=200, random_state=0)
    assert result.table["gap"].max() < 0.1  # The sample holds neither of the two rows.
    assert (result.best_k, result.has_structure) == (2, True)


@pytest.mark.parametrize("seed", range(5))
def test_a_small_sample_of_a_box_shows_no_structure(seed):
    X = np.random.default_rng(seed).random((3000, 2)) * [1, 2]
    assert choose_k(X, [2, 3, 4], sample_size=200, random_state=seed).has_structure is False


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("count", [1, 3])
def test_rounding_makes_no_new_directions(count, dtype):
    rng = np.random.default_rng(0)
    X = np.repeat(rng.normal(size=(count, 5)), 50, 0) * rng.uniform(1, 9, (50 * count, 1))
    result = choose_k(X.astype(dtype), metric="cosine", random_state=0)
    assert result.best_k == result.table["k"][-1] == count


@pytest.mark.sampled(every=5)
@pytest.mark.parametrize("width", [2, 4, 10])
@pytest.mark.parametrize("is_mixed", [False, True])
@pytest.mark.parametrize("kind", ["exponential", "lognormal", "t", "cauchy"])
def test_skewed_and_heavy_tailed_noise_has_no_structure(kind, is_mixed, width):
    rng, shape = np.random.default_rng(width), (500, width)
    draw = {"t": lambda size: rng.standard_t(3, size), "cauchy": rng.standard_cauchy}.get(kind)
    X = (draw or getattr(rng, kind))(size=shape)
    X = X @ rng.normal(size=(width, width)) if is_mixed else X
    result = choose_k(X, range(2, 13), n_references=5, random_state=0)
    assert (result.best_k, result.has_structure) == (1, False)


@pytest.mark.parametrize("kind", ["ratings", "counts"])
def test_the_steps_of_noise_are_no_structure(kind, form):
    rng = np.random.default_rng(0)
    X = rng.integers(1, 6, (800, 2)) if kind == "ratings" else rng.poisson(1, (800, 2))
    assert choose_k(form(X.astype(float)), n_references=5, random_state=0).best_k == 1


@pytest.mark.parametrize("kind", ["exponential", "lognormal"])
def test_skewed_clusters_are_found(kind):
    X = getattr(np.random.default_rng(0), kind)(size=(600, 3)) + np.tile(15 * np.eye(3), (200, 1))
    assert choose_k(X, n_references=5, random_state=0).best_k == 3


def test_a_valley_shows_clusters_that_overlap():
    X = np.random.default_rng(0).normal(size=(600, 2)) + [[0, 0], [4, 0]] * 300
    assert choose_k(X, KS, random_state=0).best_k == 2


@pytest.mark.sampled(every=3)
@pytest.mark.parametrize("seed", [0, 3, 5])
def test_criteria_that_run_to_the_largest_k_have_no_vote(seed):
    X = pytest.importorskip("sklearn.datasets").load_breast_cancer().data
    result = choose_k((X - X.mean(axis=0)) / X.std(axis=0), random_state=seed)
    assert result.best_k == 2
    assert "bic" in result.without_vote
    assert "without a vote" in str(result)


@pytest.mark.parametrize("count", [1, 3])
def test_units_do_not_matter(count):
    X = np.random.default_rng(0).lognormal(size=(300, 3))
    X += (count > 1) * np.tile(20 * np.eye(3), (100, 1))
    for rows in X * 1e-6, X * 1e6, X + 1e6, np.c_[X, np.full(300, 7.0)], X.round(3):
        assert choose_k(rows, KS, n_references=5, random_state=0).best_k == count


def test_wide_sparse_rows_are_not_tested():
    X = pytest.importorskip("scipy.sparse").csr_array(np.tile(np.eye(3, 101), (9, 1)))
    result = choose_k(X, random_state=0)
    assert (result.best_k, result.has_structure) == (3, None)


def test_valleys_are_sought_on_the_line_between_two_centers(monkeypatch):
    places = []
    monkeypatch.setattr(_separation, "best_valley", lambda along, *_: places.append(along) or 0)
    X = np.linspace(-5, 15, 4000)[:, None]
    source = MemoryDataset.of(X, None, "euclidean", 1)
    _separation._valley_evidence(source, np.array([[0.0], [10.0]]))
    np.testing.assert_allclose(np.quantile(places[0], [0.25, 0.75]), [0, 1], atol=0.1)
