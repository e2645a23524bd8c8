"""Event features that users add.

A feature is a function from a match to one number per action, registered under a name and switched
on with ``graph.features=[name]``. It sees the whole match, so only ``audit`` shows that it is clean.
"""

from collections.abc import Callable, Sequence
from importlib.metadata import entry_points
from typing import Any

import numpy as np
import polars as pl

from pitchmamba.data import Match, PitchMambaError
from pitchmamba.pipeline.graphs.layout import Array

#: Returns a polars expression over ``match.actions``, or anything array-like.
Feature = Callable[[Match], Any]

_registered: dict[str, Feature] = {}


def feature(function: Feature) -> Feature:
    """Register a feature under its function's name. Scale it to about one; null reads as 0."""
    _registered[function.__name__] = function
    return function


def symmetric(function: Feature) -> Feature:
    """Declare that a feature is the same on a pitch mirrored across its long axis.

    Training mirrors periods only if every feature is.
    """
    vars(function)["symmetric"] = True
    return function


def all_symmetric(names: Sequence[str]) -> bool:
    return all(getattr(_find(name), "symmetric", False) for name in names)


def custom_features(match: Match, names: Sequence[str]) -> Array:
    """The named features, (actions, features)."""
    values = np.zeros((match.actions.height, len(names)), np.float32)
    results = {name: _find(name)(match) for name in names}
    if expressions := {n: r.cast(pl.Float32) for n, r in results.items() if isinstance(r, pl.Expr)}:
        results |= match.actions.with_columns(**expressions).select(list(expressions)).to_dict()
    for column, name in enumerate(names):
        value = results[name]
        if np.shape(value) != (len(values),):
            raise PitchMambaError(
                f"Feature {name}: shape {np.shape(value)}, expected one number for each of the "
                f"{len(values)} actions in match {match.info.game_id}."
            )
        values[:, column] = value
    return np.nan_to_num(values, posinf=0, neginf=0)


def _find(name: str) -> Feature:
    if name not in _registered:
        for plugin in entry_points(group="pitchmamba.features", name=name):
            _registered[name] = plugin.load()
    if name not in _registered:
        raise PitchMambaError(
            f"graph.features: no feature is named {name}. Define it with @feature first, or "
            "install the package that lists it under the entry point pitchmamba.features."
        )
    return _registered[name]
