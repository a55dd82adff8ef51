"""The Dask form of `Dataset`.

`_dataset` is the form itself. On a `dask.distributed` cluster, `_runner` runs its passes,
`_placement` groups Dask's chunks into partitions, and `_futures` cleans up after a failure.
In those three, "chunk" means one of Dask's, which a partition may cut into several of kmcore's.
"""
