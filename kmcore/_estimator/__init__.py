"""scikit-learn's estimator protocol, without a dependency on scikit-learn."""

from kmcore._estimator._clusterer import Clusterer
from kmcore._estimator._locking import one_at_a_time
from kmcore._estimator._state import Schema, Stored, each, record
from kmcore._estimator._tables import TableClusterer
from kmcore._estimator._transformer import DistanceTransformer

__all__ = [
    "Clusterer",
    "DistanceTransformer",
    "Schema",
    "Stored",
    "TableClusterer",
    "each",
    "one_at_a_time",
    "record",
]
