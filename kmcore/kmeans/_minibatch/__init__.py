"""Mini-batch k-means (Sculley 2010).

`_estimator` is the public class. `_batches` draws the rows, `_running_means` moves the centers, and
`_regrouping` lets `partial_fit` follow rows that arrive in sorted order.
"""

from kmcore.kmeans._minibatch._estimator import MiniBatchKMeans

__all__ = ["MiniBatchKMeans"]
