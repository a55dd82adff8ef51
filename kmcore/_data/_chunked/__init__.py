"""The chunked form of `Dataset`: rows in a file or a Dask array, read a chunk at a time."""
