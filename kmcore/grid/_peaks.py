"""Clusters as the peaks of a smoothed histogram that significant dips part.

Each cell climbs to its peak, and peaks are merged by persistence, as in ToMATo (Chazal, Guibas,
Oudot and Skraba 2013). The histogram is tried at several bandwidths, as in SiZer (Chaudhuri and
Marron 1999), and the one with the most significant peaks is kept. STING uses it by default, and
CLIQUE in a few columns.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from kmcore._arrays import Array
from kmcore._native import engine
from kmcore._numerics import descending_ranks
from kmcore.grid._mesh import auto_intervals
from kmcore.grid._scan import SAMPLE_ROWS, fences, stray_limits
from kmcore.grid._tree import Tree, neighbor_steps, unpack

# Smoothing makes up for thin counts, so a small table gets this many times the intervals, within
# these limits on the intervals and on the cells, and with two rows or more to an interval.
REFINEMENT = 3
REFINED_INTERVALS = 2**7
REFINED_CELLS = 2**14
# The histogram is a full array. It may have this many cells, or this many for each occupied one.
MOST_CELLS = 2**22
MOST_CELLS_EACH = 64
# A longer run of empty intervals is cut to twice this, which the smoothing does not span.
MARGIN = 8
# Each bandwidth adds a pass of the filter (1, 2, 1) with its taps this many cells apart. A single
# axis has more intervals, and goes on to wider ones.
STRIDES = (1, 1, 2, 2)
WIDER_STRIDES = (4, 4, 8, 8, 16, 16)
# However many rows there are, a dip must fall below this share of the lower peak. Without
# smoothing, the cells along a thin oblique line already differ by half.
DIP_RATIO = 0.7
RAW_DIP_RATIO = 0.4
# Unless two axes have more occupied intervals than this, the rows lie along lines.
FEW_INTERVALS = 4
# The background is the mean count of this share of the cells: those with the emptiest surroundings.
BACKGROUND_SHARE = 0.1
# A cell is noise if it is both below this many times the background and less than this share of
# the way from there to its cluster's mean density. Without a background, no rim is noise.
BACKGROUND_FACTOR = 12
EDGE_SHARE = 0.4
# A test or the background needs this many rows, and the weight of one row this many cells.
FEWEST_SAMPLES = 10


class Peaks(NamedTuple):
    """The cells of the clusters, with the empty ones among them."""

    places: Array  # (cells, axes)
    labels: Array  # the heaviest cluster first
    min_count: float  # the weight of the lightest occupied cell among them


class _Partition(NamedTuple):
    density: Array
    labels: Array
    heights: Array  # of the peaks, by label
    noise: float  # two densities differ significantly if their squared gap exceeds this * their sum


def peak_intervals(n_rows: int, n_axes: int) -> int:
    """Return the intervals of each axis of a default grid that will be smoothed."""
    count = auto_intervals(n_rows, n_axes)
    most = min(REFINEMENT * count, REFINED_INTERVALS, n_rows // 2)
    while count < most and (count + 1) ** n_axes <= REFINED_CELLS:
        count += 1
    return count


def tree_peaks(tree: Tree, weights: Array | None, min_size: float) -> Peaks | None:
    """Return the clusters of the leaves, given the weights of the rows that were added last."""
    leaves = tree.levels[-1]
    counts, _, _, least, most = unpack(leaves.summaries)
    is_point = np.ones(len(counts), bool)
    for column in tree.mesh.columns:
        is_point &= least[:, column] == most[:, column]
    # A count varies by chance as a Poisson count of rows does, times the weight of one row. The
    # cells that hold a single point show that weight, whether it was given or the row repeated.
    points = np.sort(counts[is_point])
    if len(points) >= FEWEST_SAMPLES and 50 * counts[~is_point].sum() > counts.sum():
        unit = typical_weight(points[points <= 20 * points[len(points) // 2]])
    else:
        # The grid is as fine as the data's rounding, or so full that no row is alone.
        unit = 1 if weights is None else typical_weight(weights)
        unit = min(unit, np.sort(counts)[len(counts) // 10])
    return find_peaks(leaves.places + tree.corner, np.ascontiguousarray(counts), unit, min_size)


def typical_weight(weights: Array) -> float:
    """Return the total weight over Kish's effective number of rows."""
    shares = weights / weights.max()
    return float(weights.max() * ((shares * shares).sum() / shares.sum()))


def find_peaks(places: Array, counts: Array, unit: float, min_size: float) -> Peaks | None:
    """Return the clusters of occupied cells, or None if they span too many dimensions to smooth.

    `unit` is the weight of one row. Far outliers are noise.
    """
    n_rows = counts.sum() / unit
    is_near = np.ones(len(places), bool)
    for column in places.T:
        low, high = _limits(*_marginal(column, counts), n_rows)
        is_near &= (column >= low) & (column <= high)
    if is_near.any() and not is_near.all():
        places, counts = places[is_near], counts[is_near]

    # A grid far finer than the default, as `partial_fit` can make it, is read at a higher level.
    shift, ticks = 0, [_ticks(column, counts) for column in places.T]
    most = 16 * max(REFINED_CELLS, 4 * min(n_rows, 2.0**40) ** 0.75)
    while math.prod(map(len, ticks)) > most and max(map(len, ticks)) > MARGIN:
        shift += 1
        ticks = [_ticks(column >> shift, counts) for column in places.T]
    axes = [axis for axis, each in enumerate(ticks) if len(each) > 1] or [0]
    shape = [len(ticks[axis]) for axis in axes]
    if math.prod(size + 1 for size in shape) > max(MOST_CELLS, MOST_CELLS_EACH * len(counts)):
        return None
    indices = [np.searchsorted(ticks[axis], places[:, axis] >> shift) for axis in axes]
    cell_of = np.ravel_multi_index(indices, shape)
    labels = _cluster(np.bincount(cell_of, counts / unit, math.prod(shape)).reshape(shape)).ravel()

    sizes = np.bincount(labels[cell_of] + 1, counts, labels.max() + 2)[1:]
    ranks = descending_ranks(sizes)
    ranks[(sizes < min_size) | (sizes == 0)] = -1
    labels = np.append(ranks, -1).astype(np.int32)[labels]
    is_held = labels[cell_of] >= 0
    min_count = float(counts[is_held].min(initial=counts.max()))
    if shift:
        return Peaks(places[is_held], labels[cell_of[is_held]], min_count)
    cells = np.flatnonzero(labels >= 0)
    places = np.repeat(places[:1], len(cells), axis=0)
    for axis, index in zip(axes, np.unravel_index(cells, shape), strict=True):
        places[:, axis] = ticks[axis][index]
    return Peaks(places, labels[cells], min_count)


def _limits(held: Array, sums: Array, n_rows: float) -> tuple[float, float]:
    """Return the fences of an axis with these occupied intervals and weights, without strays."""
    size, ends = math.ceil(min(n_rows, SAMPLE_ROWS)), np.cumsum(sums)
    sample = held[ends[:-1].searchsorted((np.arange(size) + 0.5) / size * ends[-1])]
    # A small cluster may lie in one interval, so here that is no sign of a code.
    low, high = stray_limits(sample, None, codes=False)
    is_near = (held >= low) & (held <= high)
    return fences(held[is_near], sums[is_near], n_rows)


def _marginal(column: Array, counts: Array) -> tuple[Array, Array]:
    """Return the occupied intervals of an axis, ascending, and their weights."""
    if np.ptp(column) > MOST_CELLS:
        held, numbers = np.unique(column, return_inverse=True)
        return held, np.bincount(numbers, counts)
    sums = np.bincount(column - column.min(), counts)
    return np.flatnonzero(sums) + column.min(), sums[sums > 0]


def _ticks(column: Array, counts: Array) -> Array:
    """Return the intervals of an axis that the histogram keeps: those near an occupied one."""
    held, _ = _marginal(column, counts)
    ticks = np.unique(held[:, None] + np.arange(-MARGIN, MARGIN + 1))
    kept: Array = ticks[(ticks >= held[0]) & (ticks <= held[-1])]
    return kept


def _cluster(histogram: Array) -> Array:
    """Return each cell's cluster, or -1, for counts in units of one row."""
    if histogram.sum() < FEWEST_SAMPLES:
        # Too few rows to test: empty cells alone part them.
        return _climb(histogram, RAW_DIP_RATIO, 0).labels
    occupied = np.unravel_index(np.flatnonzero(histogram > 0), histogram.shape)
    # A few dozen rows can prove little. There a fifth of them make a peak, but never one alone.
    most = max(1.1 * math.sqrt(2**histogram.ndim), histogram.sum() / 5)
    n_wide = sum(len(np.flatnonzero(np.bincount(index))) > FEW_INTERVALS for index in occupied)
    smoothings, partitions = list(_smoothings(histogram)), []
    tried = list(range(len(smoothings)))
    if histogram.size > 2 * REFINED_CELLS:
        # Climbing is the main cost. On a large grid, the narrowest and the widest bandwidth do.
        tried = sorted({int(max(histogram.shape) > 4 * MARGIN), 1, tried[-1]})
    for passes in tried:
        density, kernel = smoothings[passes]
        # The variance of a smoothed Poisson count over its mean, and one over the cells it spans.
        variance = math.fsum((kernel * kernel).tolist()) ** histogram.ndim
        noise = variance * min(_critical_value(len(occupied[0]) * variance, n_wide < 2), most)
        partitions.append(_climb(density, DIP_RATIO if passes else RAW_DIP_RATIO, noise))
    # Of bandwidths with equally many peaks, the widest gives the steadiest outlines.
    density, labels, heights, noise = max(partitions[::-1], key=lambda each: len(each.heights))

    # A cell's own count is left out of its surroundings, so the choice does not bias that count.
    around, kernel = smoothings[: len(STRIDES) + 1][-1]
    around = around - kernel[len(kernel) // 2] ** histogram.ndim * histogram
    rank = int(BACKGROUND_SHARE * around.size)
    is_emptiest = around <= np.partition(around.ravel(), rank)[rank]
    # Many rows on one point, as a code for blanks puts them, are no background.
    emptiest = histogram[is_emptiest & (histogram <= FEWEST_SAMPLES + 4 * around)]
    background = emptiest.mean() if emptiest.sum() >= FEWEST_SAMPLES else 0
    sizes, moments = (
        np.bincount(labels.ravel() + 1, each.ravel())[1:]
        for each in (histogram, histogram * density)
    )
    means = np.divide(moments, sizes, out=np.zeros_like(sizes), where=sizes > 0)
    floors = np.minimum(
        BACKGROUND_FACTOR * background, background + EDGE_SHARE * (means - background)
    )
    # A cluster that does not stand out from the background is the background.
    floors[(means < 2 * background) | ((heights - background) ** 2 <= noise * heights)] = 0
    return np.where(density >= np.append(floors, 0)[labels], labels, -1)


def _critical_value(n_tests: float, is_line: bool) -> float:
    """Return the square of the standard score above which a dip is significant.

    The largest of t scores rarely exceeds sqrt(2 log t). Along a line no path leads around a chance
    dip, so the saddle is as extreme as the peak, which doubles the square. A long narrow band, for
    which many tests leave room, lies in between.
    """
    log = math.log(2 + n_tests)
    return 4 * log if is_line else max(2 * log, 3 * (log - 1))


def _smoothings(histogram: Array) -> Iterator[tuple[Array, Array]]:
    """Yield the histogram at each bandwidth, and the kernel that each axis has had."""
    kernel = np.ones(1)
    yield histogram, kernel
    # Cut off at the ends after each pass, the density would have a step that wide strides repeat.
    margin = sum(STRIDES + WIDER_STRIDES) * (histogram.ndim == 1)
    density = np.pad(histogram, margin) if margin else histogram
    for passes, stride in enumerate(STRIDES + WIDER_STRIDES * (histogram.ndim == 1)):
        if passes and 6 * stride > max(histogram.shape):
            return
        for axis in range(histogram.ndim):
            density = _filter(density, axis, stride)
        density /= 4**histogram.ndim
        kernel = _filter(np.pad(kernel, stride), 0, stride) / 4
        yield density[margin : len(density) - margin], kernel


def _filter(values: Array, axis: int, stride: int) -> Array:
    result = 2 * values
    source, target = values.swapaxes(0, axis), result.swapaxes(0, axis)
    target[stride:] += source[:-stride]
    target[:-stride] += source[stride:]
    return result


def _climb(density: Array, ratio: float, noise: float) -> _Partition:
    """Label the cells by the significant peaks that they climb to."""
    # One empty cell at the end of each axis keeps a step from wrapping around.
    inner, padded = tuple(map(slice, density.shape)), np.zeros(np.add(density.shape, 1), np.float32)
    padded[inner] = density.clip(max=2.0**120)
    heights, strides = padded.ravel(), np.array(padded.strides) // padded.itemsize
    # Positive floats sort as their bits do, and the cell's number breaks ties.
    cells = np.flatnonzero(heights > 0)
    order = np.sort((-heights[cells].view(np.int32).astype(np.int64) << 32) + cells)
    order = (order & 0xFFFFFFFF).astype(np.int32)

    # Corners connect cells too, or an oblique ridge would fall apart. They are many beyond three
    # axes, where only a peak looks at them, and on a very coarse grid they would join everything.
    n_axes = density.ndim
    steps = neighbor_steps(n_axes, n_axes <= 3 or (n_axes <= 6 and max(density.shape) >= 5))
    offsets = (steps[np.argsort(abs(steps).sum(axis=1), kind="stable")] * strides).sum(axis=1)
    offsets = np.column_stack([offsets, -offsets]).ravel()
    n_near = len(offsets) if n_axes <= 3 else 2 * n_axes
    roots = engine.merge_peaks(heights.astype(np.float64), order, offsets, n_near, ratio, noise)

    # A peak that meets no other must rise significantly above zero, unless it is the highest.
    peaks = order[roots[order] == order]
    peaks = peaks[: max(1, np.count_nonzero(heights[peaks] > noise))]
    numbers = np.full(len(heights) + 1, -1, np.int32)
    numbers[peaks] = np.arange(len(peaks))
    labels = np.ascontiguousarray(numbers.take(roots).reshape(padded.shape)[inner])
    return _Partition(density, labels, heights[peaks].astype(np.float64), noise)
