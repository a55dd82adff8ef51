"""What the clusters of any clustering mean, in words.

`_describe` has `describe`, and `_description` its result. `_tables` and `_terms` make the
records of `_summaries` for a table and for sparse rows. `_rules` searches a sample from `_sample`
for rules, `_numbers` writes numbers and dates, and `_html` draws the result.
"""

from kmcore.description._describe import describe
from kmcore.description._description import Description

__all__ = ["Description", "describe"]
