"""`save` and `load`: the stored state of a model, in a file that holds only data.

`_archive` has the container and its checks, `_values` the conversion of a state to JSON and arrays,
and `_kinds` the types beyond JSON's own. docs/reference/model-files.md specifies the format.
"""

from kmcore._model_file._archive import load, save

__all__ = ["load", "save"]
