"""`describe`, against pandas and brute force."""

import pickle
import re
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

import kmcore
from kmcore.description._numbers import quantile, sorted_filled


def members(n_rows, seed=0):
    """Return a frame in which an amount, a category and a date each mark a cluster."""
    rng = np.random.default_rng(seed)
    labels = rng.choice(4, n_rows, p=[0.4, 0.3, 0.2, 0.1])
    days = rng.normal(0, 200, n_rows) + 900 * (labels == 2)
    frame = pd.DataFrame(
        {
            "id": [f"m{row}" for row in range(n_rows)],
            "noise": rng.normal(size=n_rows),
            "spend": np.exp(rng.normal(9, 0.5, n_rows) + 2 * (labels == 0)),
            "plan": np.where(labels == 1, "gold", rng.choice(["a", "b", "c"], n_rows)),
            "joined": np.datetime64("2020-01-01", "s") + days.astype(int).astype("m8[D]"),
            "visits": np.where(labels == 3, np.nan, rng.poisson(3, n_rows)),
        }
    )
    return frame, labels


def meets(frame, rule):
    """Apply a rule as its reader would, from the text alone."""
    holds = np.ones(len(frame), bool)
    for part in rule.split(" and "):
        if match := re.fullmatch(r"(\w+) is (not )?\(?(.+?)\)?", part):
            cells = frame[match[1]].astype(object).fillna("blank")
            holds &= cells.isin(match[3].split(" or ")) ^ bool(match[2])
        else:
            quoted = re.sub(r"\d{4}-\d\d-\d\d", r"'\g<0>'", part.replace(",", ""))
            holds &= frame.eval(quoted.replace(" = ", " == "))
    return np.asarray(holds)


@pytest.mark.parametrize("n_rows", [600, 40_000])
def test_figures_agree_with_pandas(n_rows):
    frame, labels = members(n_rows)
    labels[:20] = -1
    result = kmcore.describe(frame, labels)
    table, marks = pd.DataFrame(result.table), pd.DataFrame(result.marks)
    assert table["size"].tolist() == np.bincount(labels[20:]).tolist()
    assert result.n_unassigned == 20
    assert [names[0] for names in table["columns"]] == ["spend", "plan", "joined", "visits"]
    assert not {"id", "noise"} & set(marks["column"])
    for row in table.itertuples():
        holds, is_member = meets(frame, row.rule), labels == row.cluster
        assert row.precision == is_member[holds].mean() > 0.85
        assert row.coverage == holds[is_member].mean() > 0.85
        assert is_member[row.typical_rows].all()
    assert table["rule"][[1, 3]].tolist() == ["plan is gold", "visits is blank"]

    first, tolerance = marks.groupby("cluster").first(), 1e-12 if n_rows < 30_000 else 0.02
    spend = frame["spend"][labels == 0]
    assert first["value"][0] == pytest.approx(spend.median(), tolerance)
    assert first["overall"][0] == pytest.approx(frame["spend"].median(), tolerance)
    assert first["overall"][1] == pytest.approx((frame["plan"] == "gold").mean(), tolerance)
    assert abs(first["value"][2] - frame["joined"][labels == 2].median()).days <= 10
    assert (abs(spend.rank(pct=True)[table["typical_rows"][0]] - 0.5) < 0.25).all()


@pytest.mark.parametrize("seed", range(10))
def test_a_range_is_the_best_one(seed):
    rng = np.random.default_rng(seed)
    x = rng.integers(30, size=300)
    is_member = abs(x - rng.integers(30)) + rng.normal(0, 2, 300) < 5
    ranges = [(x >= low) & (x <= high) for low in range(30) for high in range(low, 30)]
    best = max(2 * (each & is_member).sum() / (each.sum() + is_member.sum()) for each in ranges)
    table = kmcore.describe(x[:, None], is_member).table
    precision, coverage = table["precision"][1], table["coverage"][1]
    assert 2 / (1 / precision + 1 / coverage) == pytest.approx(best, abs=0.002)


@pytest.mark.parametrize("count", [1, 2, 5, 50, 101])
def test_quantiles_are_numpys(count):
    values = np.append(np.nan, np.random.default_rng(count).normal(size=count))
    for share in 0.02, 0.25, 0.5, 0.75, 0.98:
        assert quantile(sorted_filled(values), share) == np.nanquantile(values, share)


def test_a_planted_rule_is_found_with_round_bounds():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.uniform(0, 100, (3000, 3)), columns=["x", "y", "z"])
    frame["kind"] = rng.choice(list("abcdef"), 3000)
    labels = frame.eval("20 <= x <= 60 and y >= 50 and kind != 'c'")
    rule = kmcore.describe(frame, labels).table["rule"][1]
    assert set(rule.split(" and ")) == {"20 <= x <= 60", "y >= 50", "kind is not c"}


def test_containers_and_units_change_nothing():
    frame, labels = members(300)
    expected = kmcore.describe(frame, labels)
    for same in pl.from_pandas(frame), pa.table(frame), frame.astype(str):
        assert str(kmcore.describe(same, labels)) == str(expected)
    for factor in 1e-100, 1e100:
        scaled = kmcore.describe(frame.assign(spend=frame["spend"] * factor), labels)
        assert scaled.marks["score"] == expected.marks["score"]
        assert scaled.table["typical_rows"] == expected.table["typical_rows"]
        assert scaled.table["coverage"] == expected.table["coverage"]
    assert str(pickle.loads(pickle.dumps(expected))) == str(expected)


def test_a_tiny_cluster_of_a_large_array_is_described():
    X = np.random.default_rng(0).normal(size=(100_000, 2)).astype(np.float32)
    X[:3, 1] += 50
    table = kmcore.describe(X, np.arange(len(X)) < 3).table
    assert re.fullmatch(r"column 1 >= \d0", table["rule"][1])
    assert (table["precision"][1], table["coverage"][1]) == (1, 1)
    assert sorted(table["typical_rows"][1]) == [0, 1, 2]


def test_close_values_are_told_apart():
    X = 48.137 + np.repeat([[0.0], [0.002]], 20, axis=0) + np.arange(40)[:, None] % 5 * 1e-4
    first, second = kmcore.describe(X, np.arange(40) // 20).marks["text"]
    assert first.startswith("median 48.1372 ")
    assert second.startswith("median 48.1392 ")


def test_a_flag_is_told_by_its_share():
    flags = np.array([[0]] * 14 + [[1]] * 6)
    texts = kmcore.describe(flags, flags[:, 0]).marks["text"]
    assert texts == ["0 in 100% (overall 70%)", "1 in 100% (overall 30%)"]


def test_labels_that_mean_nothing_get_no_story():
    frame, _ = members(1000)
    frame["town"] = [f"t{at}" for at in np.random.default_rng(1).integers(100, size=1000)]
    for labels in np.random.default_rng(2).integers(3, size=1000), np.zeros(1000):
        result = kmcore.describe(frame, labels)
        assert result.marks["column"] == []
        assert set(result.table["rule"]) == {""}
        assert "No column sets it apart." in str(result)
    assert str(kmcore.describe(frame, np.full(1000, -1))) == "In no cluster: 1,000 rows (100%)"
    assert kmcore.describe(frame[["id"]], np.arange(1000) % 2).table["size"] == [500, 500]


def test_top_terms():
    words = ["the", "rye", "bread", "bike", "unused"]
    X = np.array([[1, 2, 0, 0, 0], [1, 1, 2, 0, 0], [1, 0, 2, 0, 0], [1, 0, 0, 3, 0], [0] * 5])
    result = kmcore.describe(sparse.coo_array(X), list("aaabb"), feature_names=words)
    assert result.table["columns"] == [["bread", "rye", "the"], ["bike"]]
    assert result.marks["score"][0] == pytest.approx(X[:3, 2].mean() - X[3:, 2].mean())
    assert result.marks["text"][0] == "in 67% (overall 40%)"
    assert result.table["typical_rows"][0][0] == 1
    assert result.table["rule"][1] == "has bike"
    assert (result.table["precision"][1], result.table["coverage"][1]) == (1, 0.5)


def test_users_text_stays_text():
    nasty = "<script>alert(1)</script> & \x1b[31m"
    frame = pd.DataFrame({nasty: [nasty] * 10 + ["b"] * 10})
    result = kmcore.describe(frame, [nasty] * 10 + ["b"] * 10)
    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.append(tag), texts.append
    parser.feed(result._repr_html_())
    assert "svg" in tags
    assert "script" not in tags
    assert any(text.startswith("Cluster <script>alert(1)</script> &") for text in texts)
    assert "\x1b" not in str(result)


def test_an_infinity_in_a_sampled_table_is_named_by_its_row_in_the_table():
    X, labels = np.zeros((100_000, 1)), np.zeros(100_000, int)
    X[90_000], labels[90_000] = np.inf, 1  # A cluster's only row is always in the sample.
    with pytest.raises(ValueError, match="infinity at row 90000"):
        kmcore.describe(X, labels)


@pytest.mark.parametrize(
    ("X", "labels", "options", "message"),
    [
        (np.ones((3, 2)), [0, 1], {}, "each of the 3 rows"),
        (np.ones((3, 2)), None, {}, "labels has shape"),
        (np.ones(3), [0, 1, 1], {}, "2-D"),
        (np.array([[1], [np.inf]]), [0, 1], {}, "inf"),
        (np.ones((2, 2)), [0, 1], {"feature_names": ["a"]}, "1 names, but X has 2"),
        (np.ones((2, 2)), [0, 1], {"n_columns": 0}, "n_columns must be"),
        (sparse.eye(2), [0, 1], {"columns": {0: "ignore"}}, "sparse"),
    ],
)
def test_bad_input(X, labels, options, message):
    with pytest.raises(ValueError, match=message):
        kmcore.describe(X, labels, **options)
