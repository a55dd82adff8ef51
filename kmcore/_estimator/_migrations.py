"""The format number of the stored state, and the steps that bring an earlier state up to date.

A step turns the dictionary of one format into that of the next. It knows classes only by their
public names and imports none of them. Its strings describe files that users hold, so they stay as
they are when the code is renamed. `Stored.__setstate__` is the only caller.
"""

from __future__ import annotations

import zlib
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

import numpy as np

State: TypeAlias = dict[str, Any]

FORMAT = 2
FORMAT_KEY = "_kmcore_format"
INTERNAL_KEY = "_kmcore_internal"


def migrate(classes: list[str], state: State) -> State:
    """Return a copy of `state` in today's format. `classes` names its class, then the bases."""
    saved = state.get(FORMAT_KEY, 1)  # In format 1, results had no number.
    if saved > FORMAT:
        raise ValueError(
            f"This {classes[0]} was saved in format {saved} by a newer kmcore; this version reads "
            f"formats up to {FORMAT}. Upgrade kmcore."
        )
    state = dict(state)
    for number in range(saved, FORMAT):
        for name in classes:
            state = _STEPS[number](name, state)
    return {INTERNAL_KEY: {}, **state, FORMAT_KEY: FORMAT}


# Format 1 was the object's ``__dict__``, with private records as tuples in the order of their
# fields.

# The parameters that format 1 lacks, with the values under which a model refits as it did then.
_PARAMETERS_1: dict[str, State] = {
    "AgglomerativeClustering": {"metric_params": None},
    "AutoClass": {"covariance_type": "diag", "class_shape": "gaussian"},
    "CACTUS": {"method": "published"},
    "CLIQUE": {"adaptive": False},
    "DivisiveClustering": {"metric_params": None},
    "GuidedKMeans": {"metric": "euclidean"},
    "Iteration": {"momentum": None},
    "KMedoids": {"metric_params": None},
    "KPrototypes": {"standardize": False},
    "ROCK": {"refine": False},
    "STING": {"adaptive": False},
    "STIRR": {"normalize": False},
}

_SHARED_NAMES_1 = {
    "_requests": "metadata_requests",
    "_sklearn_output_config": "output_config",
    "_titles_": "column_titles",
}


def _from_format_1(name: str, state: State) -> State:
    state = {**_PARAMETERS_1.get(name, {}), **state}
    internal = dict(state.get(INTERNAL_KEY, {}))
    internal |= {new: state.pop(old) for old, new in _SHARED_NAMES_1.items() if old in state}
    internal |= _fitted_from_format_1(name, state)
    if "n_features_in_" in state:
        internal["reads_narrow_as_float64"] = True
    return {**state, INTERNAL_KEY: internal}


def _fitted_from_format_1(name: str, state: State) -> State:
    """Return the internal state, which leaves `state`. Add the public attributes that it lacks."""
    take = state.pop
    match name:
        case "AutoClass" if "_columns" in state:
            state["covariance_type_"], state["correlations_"] = "diag", None
            state["component_classes_"] = np.arange(state["n_clusters_"])
            columns = _named("centers scales cell_variances starts pseudocounts", take("_columns"))
            components = _named("weights means variances probabilities", take("_classes"))
            return {
                "float_bits": None,
                "modelled_columns": np.ones(state["means_"].shape[1], np.bool_),
                "columns": {**columns, "spikes": []},
                "components": {**components, "precision_factors": None, "prior": None},
                "totals": _named("weights moments category_counts", take("_totals")),
            }
        case "CACTUS" if "_starts_" in state:
            return {
                "float_bits": None,
                "region_starts": take("_starts_"),
                "region_values": take("_members_"),
            }
        case "Choice":
            state.setdefault("without_vote", ())
            state.setdefault("n_references", None)
        case "CLIQUE" if "_lattice_" in state:
            lattice = take("_lattice_").items()
            return {
                "dense_units": {key: _named("intervals counts keys", one) for key, one in lattice},
                "clusters": [_named("subspace units", one) for one in take("_maximal_")],
            }
        case "ConstrainedKMeans" if "_broken_" in state:
            state["label_weight_"], state["n_overruled_"] = 1.0, 0
            state["loads_"] = None
            broken = {**take("_broken_"), "allowed": np.empty(0, np.int64)}
            return {"violations": broken, "demand_names": None}
        case "DBSCAN" if "core_sample_indices_" in state:
            state["eps_"] = float(state["eps"])
            has_power = state["metric"] == "minkowski" and state["p"] is not None
            params = {"p": state["p"]} if has_power else {}
            return {"metric": {"name": state["metric"], "params": params}}
        case "FuzzyCMeans" if "memberships_" in state:
            state["m_"] = float(state["m"])
        case "GaussianMixture" if "_covariance_type_" in state:
            spreads = ("precisions_cholesky_", "covariances_", "precisions_")
            present = (key for key in spreads if state.get(key) is not None)
            arrays = {key: np.ascontiguousarray(state[key]) for key in present}
            return {
                "covariance_type": take("_covariance_type_"),
                "checksums": {key: zlib.crc32(array.data) for key, array in arrays.items()},
            }
        case "KModes" | "KPrototypes" if "categories_" in state:
            return {"float_bits": None, "column_scales": None}
        case "MiniBatchKMeans" if "_progress_" in state:
            progress = take("_progress_")
            names = {
                "weights": "weights",
                "offered": "offered_weights",
                "lengths": "lengths",
                "round_to_float": "is_float32",
                "seed": "seed",
                "unreviewed": "rows_since_review",
                "exponent": "weight_exponent",
            }
            return {"running_means": {new: progress[old] for old, new in names.items()}}
        case "ROCK" if "_members_" in state:
            state["theta_"] = take("_theta_")
            return {
                **({"float_bits": None} if "categories_" in state else {}),
                "members": _named("starts items labels", take("_members_")),
                "input_form": take("_form_"),
                "ignored_items": [],
            }
        case "SeededKMeans" if "classes_" in state:
            state["label_weight_"], state["n_overruled_"] = 1.0, None
        case "SelectiveEnsemble" if "_votes" in state:
            return {
                "votes": take("_votes"),
                "label_maps": take("_meanings"),
                "clusters_with_centers": take("_found"),
                "rescued_clusters": take("_rescued"),
            }
        case "STING" if "_levels_" in state:
            levels = take("_levels_")
            return {
                "corner": take("_corner_"),
                "levels": [_named("positions statistics starts children", one) for one in levels],
                "leaves": _named("positions labels", take("_leaves_")),
            }
        case "STIRR" if "categories_" in state:
            return {"float_bits": None, "scoring_weights": None}
        case "SubspaceCluster":
            take("boxes", None)
            return {"grid": _named("columns bounds n_intervals", take("_mesh"))}
        case "Violations":
            state["allowed"] = np.empty(0, np.int64)
    return {}


def _named(names: str, values: Iterable[Any]) -> State:
    return dict(zip(names.split(), values, strict=True))


# The step that leaves each format. It is called once for each of the object's classes.
_STEPS: dict[int, Callable[[str, State], State]] = {1: _from_format_1}
