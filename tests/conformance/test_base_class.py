"""What the base class gives every estimator: subclassing, threads, and a place in Birch."""

import copy
import io
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import zarr
from sklearn.cluster import Birch

import kmcore
from conformance.estimators import every_estimator
from kmcore.metrics import adjusted_rand_score

TRUTH = np.arange(90) % 3
X = 10 * TRUTH[:, None] + np.random.default_rng(0).integers(0, 3, (90, 2))


@pytest.mark.filterwarnings("ignore")
@every_estimator
def test_a_fit_replaces_its_own_attributes_and_no_others(entry):
    class Scaled(entry.kind):
        def fit(self, X, y):
            self.scale_ = 2
            return super().fit(X, y)

    model = Scaled().fit(pd.DataFrame(X, columns=["a", "b"]), TRUTH).fit(X, TRUTH)
    assert model.scale_ == 2
    assert not hasattr(model, "feature_names_in_")
    # An attribute that its class does not annotate would outlive a fit that does not set it.
    model._store_fit(kmcore._input.as_data(X, 1))
    assert {key for key in vars(model) if key.endswith("_")} == {"scale_", "n_features_in_"}


@pytest.mark.parametrize(
    ("model", "count"),
    [
        (kmcore.MiniBatchKMeans(3), lambda model: model.n_steps_),
        (kmcore.STING(5), lambda model: model.cells(0).count.sum() / 9000),
    ],
)
def test_partial_fit_from_four_threads(model, count):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(model.partial_fit, [np.tile(X, (100, 1))] * 40))
    for twin in model, copy.deepcopy(model), pickle.loads(pickle.dumps(model)):
        assert count(twin) == 40


@pytest.mark.parametrize("name", ["KMeans", "KMedoids", "AgglomerativeClustering"])
def test_as_the_final_step_of_birch(name):
    model = getattr(kmcore, name)(3)
    assert adjusted_rand_score(TRUTH, Birch(n_clusters=model).fit_predict(X)) == 1
    assert model.__class__ is getattr(kmcore, name)


@pytest.mark.parametrize("name", ["KMeans", "DBSCAN", "KModes", "ROCK"])
def test_a_group_is_not_an_array(name, tmp_path):
    with pytest.importorskip("h5py").File(tmp_path / "rows.h5", "w") as file:
        store = zarr.group()
        file["rows"] = store["rows"] = X
        np.savez(archive := io.BytesIO(), rows=X)
        for group in file, store, np.load(io.BytesIO(archive.getvalue())):
            with pytest.raises(TypeError, match=r"Pick a dataset in it, as in X\['rows'\]"):
                getattr(kmcore, name)().fit(group)
