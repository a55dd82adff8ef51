"""STIRR, a spectral method for categories (Gibson, Kleinberg and Raghavan 1998).

`_estimator` is the public class, and `_basins` iterates the weights of the values.
"""
