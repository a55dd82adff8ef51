"""k-modes and k-prototypes (Huang 1998).

`_kmodes` and `_kprototypes` are the public classes, and `_base` has the fit that they share.
`_initialization` picks the first prototypes, and `_loop` improves them. `_layout` converts
prototypes from and to the user's values.
"""
