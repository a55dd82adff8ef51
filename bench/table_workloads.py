"""Generated tables of mixed columns, and what a user of scikit-learn would do with them."""

import numpy as np
import pandas as pd


def planted(n_rows, k, seed, n_noise=6, spread=2.5):
    """Return a frame with k segments of unequal sizes, and each row's segment.

    Three lognormal amounts, two Gaussian columns and three categories follow the segments. The
    numeric centers lie at least twice `spread` deviations apart. The other columns are noise.
    """
    rng = np.random.default_rng(seed)
    shares = rng.uniform(1, 3, k)
    truth = rng.choice(k, n_rows, p=shares / shares.sum())
    while True:
        centers = rng.normal(0, 0.9 * spread, (k, 5))
        if (
            min(np.linalg.norm(a - b) for i, a in enumerate(centers) for b in centers[:i])
            > 2 * spread
        ):
            break
    z = centers[truth] + rng.normal(size=(n_rows, 5))
    columns = {f"amount_{j}": 10.0 ** (j + 1) * np.exp(0.5 * z[:, j]) for j in range(3)}
    columns |= {"age": np.round(45 + 5 * z[:, 3]), "score": z[:, 4] / 100}
    for j, n_levels in enumerate((2, 4, 7)):
        usual = rng.permutation(max(k, n_levels))[truth] % n_levels
        codes = np.where(rng.random(n_rows) < 0.7, usual, rng.integers(n_levels, size=n_rows))
        columns[f"kind_{j}"] = np.array(list("abcdefg"))[codes]
    noises = [
        lambda: rng.lognormal(3, 1.2, n_rows),
        lambda: rng.random(n_rows) < 0.5,
        lambda: rng.normal(size=n_rows),
        lambda: rng.choice(list("vwxyz"), n_rows),
        lambda: rng.uniform(0, 1000, n_rows),
        lambda: rng.poisson(2, n_rows),
    ]
    columns |= {f"noise_{j}": noises[j % len(noises)]() for j in range(n_noise)}
    return pd.DataFrame(columns), truth


def with_blanks(frame, seed, share=0.03):
    """Return a copy in which a share of the cells is blank."""
    return frame.mask(np.random.default_rng([seed, 2]).random(frame.shape) < share)


def customers(n_rows, seed=0):
    """Return 20 columns with five segments, an id, dates, a constant, notes and 3% blanks."""
    frame, truth = planted(n_rows, 5, seed, n_noise=7)
    rng = np.random.default_rng([seed, 1])
    frame = frame.round({name: 2 for name in frame if name != "score"}).round(5)
    days = np.round(400 * truth + rng.normal(0, 300, n_rows)).astype("m8[D]")
    frame["joined"] = (np.datetime64("2018-01-01") + days).astype("M8[s]")
    for name in frame.columns.drop("noise_1"):
        frame[name] = frame[name].mask(rng.random(n_rows) < 0.03)
    numbers = pd.Series(np.arange(n_rows)).astype(str)
    frame.insert(0, "customer_id", "C" + numbers.str.zfill(7))
    frame["note"] = "called about order " + numbers
    frame["exported"] = pd.Timestamp("2025-06-30")
    frame["country"] = rng.choice(["DE", "FR", "IT", "NL", "PL", "SE"], n_rows)
    return frame, truth


def write_customers(path, n_rows):
    """Write `customers` as a CSV file, and return the frame and its segments."""
    import pyarrow as pa
    import pyarrow.csv

    frame, truth = customers(n_rows)
    dates = {name: frame[name].astype("date32[pyarrow]") for name in ("joined", "exported")}
    options = pyarrow.csv.WriteOptions(quoting_style="none")
    pyarrow.csv.write_csv(pa.Table.from_pandas(frame.assign(**dates)), path, options)
    return frame, truth


def pipeline(frame, k, seed=0, n_init="auto"):
    """Return the labels of scikit-learn's imputation, scaling, one-hot encoding and k-means.

    As its user would, this first drops the text whose values seldom repeat, and converts dates.
    """
    from sklearn.cluster import KMeans
    from sklearn.compose import make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    dates = frame.select_dtypes("datetime")
    frame = frame.assign(**{name: (d - d.min()).dt.total_seconds() for name, d in dates.items()})
    numeric = list(frame.select_dtypes("number"))
    head = frame.head(1000).drop(columns=numeric)
    categorical = [name for name in head if head[name].nunique() <= len(head) / 2]
    encoder = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), numeric),
        (OneHotEncoder(sparse_output=False), categorical),
    )
    model = make_pipeline(encoder, KMeans(k, n_init=n_init, random_state=seed))
    return model.fit(frame)[-1].labels_
