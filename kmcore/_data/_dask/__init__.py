"""Runs the passes of a `ChunkedDataset` on a `dask.distributed` cluster."""
