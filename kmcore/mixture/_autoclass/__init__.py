"""AutoClass, a Bayesian mixture of numbers and categories (Cheeseman and Stutz 1996).

`_estimator` is the public class. `_columns` measures the columns. `_model` has the E step, the M
step and the score, with `_wishart` for correlated numbers. `_search` runs EM from the classes that
`_initialization` draws, `_merging` joins components into classes, and `_report` describes them.
"""
