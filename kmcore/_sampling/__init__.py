"""Random numbers, and every way of drawing rows.

Each draw is a pure function of an RNG key, so a seed gives the same result on every machine, for
any number of threads and any split of the rows into chunks. Every estimator that draws uses this
package.
"""

from kmcore._sampling._golden_ratio import golden_fractions, golden_rows
from kmcore._sampling._keys import Purpose, closed_uniform, derive_key, open_uniform, uniform
from kmcore._sampling._stratified import ImportanceSampler, fixed_sample
from kmcore._sampling._without_replacement import by_weight, draw_distinct, draw_sample, evenly
