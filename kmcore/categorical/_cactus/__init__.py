"""CACTUS, which finds dense regions of categories (Ganti, Gehrke and Ramakrishnan 1999).

`_estimator` is the public class, and `_regions` is the published method. The default method finds
candidates in `_associations`, and chooses among them in `_cover`.
"""
