"""The chunked form of `Dataset`: rows in a file or a Dask array, read a chunk at a time.

`_dataset` is the form itself, with its `_assigner`, `_seeder` and `_labels`. `_budget` divides the
memory limit. A `_runner` runs passes over each `_partition`, which holds the caches of its chunks.
`_dask_arrays` reads Dask arrays as slices, and `_waiting` waits for a cluster to compute them.
"""
