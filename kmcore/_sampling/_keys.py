"""RNG keys, and the uniform numbers that they give.

The generator is counter-based (src/core/random.h): the i-th number of a key is a hash of the key
and i. There is no state to share, so threads and chunks can draw their own parts in any order.
Whatever draws derives its key here, from the user's seed and a `Purpose`.
"""

from __future__ import annotations

import enum

import numpy as np

from kmcore._arrays import Floats
from kmcore._native import engine


class Purpose(enum.IntEnum):
    """What draws are for. A number never changes, since it is part of what a seed gives."""

    PLUS_PLUS = 0
    RANDOM_ROWS = 1
    CALLABLE_INIT = 2
    SAMPLE = 3
    PAIRS = 4
    REFINE = 5
    SILHOUETTE = 6
    HOPKINS = 7
    PARALLEL = 8
    MEDOID_INITIALIZATION = 10
    MEDOID_SAMPLES = 11
    MEDOID_PERTURBATIONS = 12
    MEDOID_SHORTLISTS = 13
    SEARCH = 15
    CORESET = 16
    QUANTIZER = 19
    RESPONSIBILITIES = 20
    MIXTURE_COMPONENTS = 21
    MIXTURE_NOISE = 22
    MIXTURE_SAMPLE = 23
    MIXTURE_SEARCH = 24
    FUZZIFIER = 25
    FIXED_SAMPLE = 26
    LABEL_WEIGHT = 27
    BATCHES = 30
    INITIALIZATION_SAMPLES = 31
    REASSIGNMENT = 32
    SPLITS = 33
    REGROUPING = 34
    PARTS = 40
    BOOTSTRAPS = 41
    MEMBERS = 42
    CLASSIFIER = 43
    MEMBER_ROWS = 44
    QUESTIONS = 47
    CRITERION_ROWS = 50
    GAP_ROWS = 51
    GAP_INITIALIZATION = 52
    DITHER = 53
    PATH_SPLITS = 54
    CAO_INITIALIZATION = 60
    HUANG_INITIALIZATION = 61
    RANDOM_PROTOTYPES = 62
    ROCK_SAMPLE = 70
    CURE_SAMPLE = 72
    MAP_SAMPLE = 73
    BASINS = 75
    AUTOCLASS_INITIALIZATION = 80
    SUPERVISION_SAMPLE = 90
    SUPERVISION_SUBSPACE = 91
    SUPERVISION_MODELS = 92
    INITIAL_EIGENVECTOR = 100
    CONCEPT_ORDER = 115
    RULE_SAMPLE = 116
    TABLE_SAMPLE = 120
    TABLE_DITHER = 121


def derive_key(seed: int, purpose: Purpose, restart: int = 0) -> int:
    """Return the RNG key for one purpose in one restart."""
    return engine.subkey(engine.subkey(seed, purpose), restart)


def uniform(rng_key: int, count: int) -> Floats:
    """Return numbers in [0, 1), from the top 53 bits of each of the key's first integers."""
    return (engine.integers(rng_key, count) >> np.uint64(11)) * 2.0**-53


def open_uniform(rng_key: int, count: int) -> Floats:
    """Return numbers in (0, 1), which have a finite logarithm. They equal the C core's."""
    return ((engine.integers(rng_key, count) >> np.uint64(12)) + 0.5) * 2.0**-52


def closed_uniform(rng_key: int, count: int) -> Floats:
    """Return numbers in [0, 1], each the nearest double to an integer over 2**64."""
    return engine.integers(rng_key, count).astype(np.float64) * 2.0**-64
