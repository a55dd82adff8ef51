"""Constrained, or semi-supervised, k-means (Wagstaff et al. 2001; Bradley et al. 2000).

`_estimator` is the public class, with `_steps` and `_batches` as its bases, and `_fewest` finds its
number of clusters. `_solver` runs Lloyd's loop, in which the assignment step differs from plain
k-means. `_pair_assigner` has that step for pairs and labels, over the `_nodes` of the constraint
graph. `_size_assigners` has it for sizes, by `_min_cost_flow`, and `_general_assigner` for several
capacities, allowed clusters and a `_radius`. All extend `_assigner`. `_polish` decides on a last
search, and `_empty_clusters` is the last resort for clusters that the loop leaves empty.

Reading constraints and testing their feasibility is the job of `kmcore.constraints`.
"""

from kmcore.kmeans._constrained._estimator import ConstrainedKMeans

__all__ = ["ConstrainedKMeans"]
