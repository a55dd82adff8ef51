"""The names under which a pickle holds a fitted `Predictor`, as plain values and arrays."""

from __future__ import annotations

from typing import Any

from kmcore._estimator._state import Codec, each, record
from kmcore.semi_supervised._centroids import Centroids
from kmcore.semi_supervised._embedding import Embedding
from kmcore.semi_supervised._ensemble import Voter
from kmcore.semi_supervised._kernel import Basis, Expansion
from kmcore.semi_supervised._mixture import Mixture
from kmcore.semi_supervised._spreading import Anchors, Spread
from kmcore.semi_supervised._training import Predictor

_BASIS = record(Basis, "metric", "centers", "gamma", "slope")
_ANCHORS = record(Anchors, "metric", "centers", "sq_scales")
_MODELS: dict[str, tuple[type, Codec]] = {
    "mixture": (Mixture, record(Mixture, "whitening", "means", "shares")),
    "kernel": (Expansion, record(Expansion, "coefficients", basis=("basis", _BASIS))),
    "spreading": (Spread, record(Spread, "masses", anchors=("anchors", _ANCHORS))),
    "centroids": (Centroids, record(Centroids, "directions")),
}


def _encode(model: Any) -> dict[str, Any]:
    return {
        name: codec.encode(model) for name, (kind, codec) in _MODELS.items() if type(model) is kind
    }


def _decode(stored: dict[str, Any]) -> Any:
    ((name, fields),) = stored.items()
    return _MODELS[name][1].decode(fields)


_VOTER = record(Voter, "sharpness", "weight", model=("model", Codec(_encode, _decode)))
_EMBEDDING = record(Embedding, "origin", "scales", "subspace", "vocabulary")
PREDICTOR = record(Predictor, embedding=("embedding", _EMBEDDING), voters=("voters", each(_VOTER)))
