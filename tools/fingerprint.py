"""Print the configuration, then a hash of a few fits that every build and CPU must reproduce."""

import hashlib
import sys

import numpy as np

import kmcore

kmcore.show_config()
digest = hashlib.sha256()
for n_rows, n_columns, n_clusters in (5000, 3, 20), (700, 67, 40):
    # Integer draws and one division give the same values on every CPU and NumPy.
    X = np.random.RandomState(0).randint(10**6, size=(n_rows, n_columns)) / 997
    for dtype in np.float32, np.float64:
        model = kmcore.KMeans(n_clusters, max_iter=5, tol=0, random_state=0).fit(X.astype(dtype))
        for result in model.cluster_centers_, model.labels_, np.float64(model.inertia_):
            digest.update(result.tobytes())
if not sys.float_info.min / 2 > 0:
    sys.exit("Loading kmcore has made the CPU flush subnormal numbers to zero.")
print(digest.hexdigest()[:16])
