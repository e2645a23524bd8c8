"""Calibrated, leak-checked predictions of what happens next in a football match.

Whatever ``pitchmamba.pipeline`` and ``pitchmamba.data`` offer is here too, loaded on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pitchmamba import pipeline

if TYPE_CHECKING:
    from pitchmamba.data import *
    from pitchmamba.pipeline import *

_OF_DATA = "Dataset", "Match", "MatchInfo", "PitchMambaError", "check", "load", "with_tracking"


def __dir__() -> list[str]:
    return [*_OF_DATA, *dir(pipeline)]


def __getattr__(name: str) -> Any:
    if name in _OF_DATA:
        return getattr(import_module("pitchmamba.data"), name)
    if name in dir(pipeline):
        return getattr(pipeline, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
