"""ROCK, which merges clusters by their shared neighbors (Guha, Rastogi and Shim 1999).

`_estimator` is the public class. `_baskets` reads rows as sets of items, `_links` finds their
neighbors and merges them, and `_tuning` chooses `theta` and where to stop.
"""
