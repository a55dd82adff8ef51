"""What happens where float64 ends."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import kmcore

X = np.array([[0.0], [1], [10], [11], [20], [21]])


@pytest.mark.parametrize("scale", [2.0**-1070, 2.0**1015])
def test_the_scale_of_the_weights_reaches_only_the_inertia(scale):
    weights = np.array([1.0, 3, 1, 3, 1, 3])
    plain, scaled = (
        kmcore.KMeans(3, random_state=0).fit(X, sample_weight=w) for w in (weights, weights * scale)
    )
    assert_array_equal(plain.cluster_centers_, scaled.cluster_centers_)
    assert scaled.inertia_ == plain.inertia_ * scale


def test_weights_too_light_to_count_are_fine_beside_enough_others():
    model = kmcore.KMeans(3, random_state=0).fit(X, sample_weight=[1, 1e-300] * 3)
    assert sorted(model.cluster_centers_[:, 0]) == [0, 10, 20]


def test_rows_that_only_the_range_hides_are_not_called_duplicates():
    with pytest.raises(ValueError, match="sample_weight spans a range"):
        kmcore.KMeans(3).fit(X, sample_weight=[1e130, 1, 1, 1, 1, 1])
    with pytest.raises(ValueError, match="below the range"):
        kmcore.KMeans(3).fit(np.c_[np.ones(6), X * 1e-170])
