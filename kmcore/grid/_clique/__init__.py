"""CLIQUE, which finds clusters in subspaces (Agrawal, Gehrke, Gunopulos and Raghavan 1998).

`_estimator` is the public class. `_lattice` is the published search for dense units, and
`_latent_classes` the default search in many columns. `_covers` describes a cluster by boxes.
"""
