"""Published instances, read from the folder `constraints` of $KMCORE_DATA."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import puzzles
from kmcore import ConstrainedKMeans

FOLDER = Path(os.environ.get("KMCORE_DATA", "")) / "constraints"


@pytest.mark.skipif(
    not (FOLDER / "instances.csv").exists(), reason="KMCORE_DATA has no constraints/instances.csv"
)
@pytest.mark.sampled(every=7)
@pytest.mark.parametrize("number", range(39))
def test_every_instance_and_seed_breaks_no_pair(number):
    instances = pd.read_csv(FOLDER / "instances.csv")
    assert len(instances) == 39
    instance = instances.iloc[number]
    X = pd.read_csv(FOLDER / instance["data"]).filter(regex=r"^x\d+$").to_numpy()
    pairs = pd.read_csv(FOLDER / f"{instance.instance}.pairs.csv")
    together, apart = (pairs.loc[pairs.kind == kind, ["i", "j"]] for kind in ("ml", "cl"))
    assert (len(together), len(apart)) == (instance.n_ml, instance.n_cl)
    for seed in range(5):
        model = ConstrainedKMeans(instance.k, random_state=seed, n_threads=1)
        labels = model.fit_predict(X, must_link=together, cannot_link=apart)
        assert puzzles.meets(labels, together, apart), (instance.instance, seed)
        assert len(np.unique(labels)) == instance.k, (instance.instance, seed)
