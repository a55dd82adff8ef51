"""Clusters in words. The peer is a shallow decision tree, from which users read rules."""

from bench.cases import Blobs, Case, Text

TREE = """
from sklearn.tree import DecisionTreeClassifier, export_text
export_text(DecisionTreeClassifier(max_leaf_nodes=3 * k).fit(X, y))
"""

CASES = [
    Case(
        "describe",
        "str(describe(X, y))",
        [Blobs(200, 8, 4, "float64"), Blobs(200_000, 16, 10), Text(20_000, 30_000, 20)],
        {"scikit-learn": TREE},
    ),
]
