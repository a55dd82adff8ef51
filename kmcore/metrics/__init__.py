"""Measures of a clustering: by the data, against true classes, and of any structure at all."""

from kmcore._public_names import publish
from kmcore.metrics._agreement import (
    BCubed,
    adjusted_rand_score,
    bcubed,
    matched_accuracy,
    normalized_mutual_info_score,
    purity_score,
)
from kmcore.metrics._centers import calinski_harabasz_score, centroid_index, davies_bouldin_score
from kmcore.metrics._hopkins import hopkins
from kmcore.metrics._silhouette import silhouette_samples, silhouette_score

__all__ = [
    "BCubed",
    "adjusted_rand_score",
    "bcubed",
    "calinski_harabasz_score",
    "centroid_index",
    "davies_bouldin_score",
    "hopkins",
    "matched_accuracy",
    "normalized_mutual_info_score",
    "purity_score",
    "silhouette_samples",
    "silhouette_score",
]

publish(__name__)
