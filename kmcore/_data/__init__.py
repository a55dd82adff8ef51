"""The rows of k-means, behind one protocol: in memory, in a file or in a Dask array.

Start with `Dataset` in `_dataset`. `open_dataset` picks its form: `_memory`, `_chunked` or `_dask`.
For a query, `open_query` may also pick `_converted`.
The last two are not exported, since no estimator may ask where its rows live.

Work on all rows is a *pass*, done by map-reduce: a task for each chunk, and a merge of the results.
Rows in memory are one chunk. Tasks are pure functions and merges are exact, so the split into
chunks never shows in a result. Whatever a chunk keeps between passes is a cache, which a memory
limit or a lost worker may take away.
"""

from kmcore._data._assigner import (
    Assigner,
    Farthest,
    Initialization,
    MemoryAssigner,
    distances_and_fingerprints,
    largest_distinct,
)
from kmcore._data._chunk import Chunk, Tag, add, heaviest_weight, largest, new_tag
from kmcore._data._chunked._budget import Limits, center_bytes
from kmcore._data._dataset import Dataset, Predictor, prepare_centers
from kmcore._data._directions import by_direction
from kmcore._data._means import group_means, weigh_groups
from kmcore._data._memory import MemoryDataset
from kmcore._data._nearest import Points
from kmcore._data._open import load_rows, look_up, open_dataset, open_query, prefer_array
from kmcore._data._output import Output, overlap
from kmcore._data._places import as_unit_vectors
from kmcore._data._prepared import PreparedCenters
from kmcore._data._sample import SampleAssigner, WeightedSample
from kmcore._data._totals import Totals
from kmcore._data._units import cost_as_float, exact_sum, float_as_cost
