"""Checks and helpers for what is known about rows: labels, pairs and groups."""

from kmcore._public_names import publish
from kmcore.constraints._feasibility import Verdict, check
from kmcore.constraints._random_pairs import pairs_from_labels
from kmcore.constraints._violations import Violations, violations

__all__ = ["Verdict", "Violations", "check", "pairs_from_labels", "violations"]

publish(__name__)
