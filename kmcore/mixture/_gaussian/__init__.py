"""Gaussian mixtures, fitted by EM (Dempster, Laird and Rubin 1977).

`_estimator` is the public class, and `_attributes` reads the parameters that a user may have
edited. `_em` improves the `_components`, whose matrices `_covariances` handles. `_initialization`
gives the first components, by default through `_short_runs` from several `_partitions`. `_scales`
keeps the defaults free of the columns' units.
"""
