"""scikit-learn's estimator protocol, without a dependency on scikit-learn.

Every estimator inherits from `Clusterer`, which joins the parameters (`_params`), metadata routing
(`_routing`) and the stored state (`_state`). This package imports no estimator and no algorithm.
"""

from kmcore._estimator._clusterer import Clusterer, derived
from kmcore._estimator._locking import one_at_a_time
from kmcore._estimator._state import Schema, Stored, each, record
from kmcore._estimator._tables import TableClusterer
from kmcore._estimator._transformer import DistanceTransformer
