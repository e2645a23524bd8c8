"""What is fitted on the validation matches: temperatures, and the scores behind conformal sets."""

import math
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np
from torch import Tensor

from pitchmamba.data import PitchMambaError
from pitchmamba.models.location import Mixture
from pitchmamba.pipeline.features.records import Array

_Prediction = TypeVar("_Prediction", Tensor, Mixture)
_QUANTILES = np.linspace(0, 1, 1001)


@dataclass(frozen=True)
class Calibration:
    """The default changes nothing."""

    #: For each link: logits are divided by it, and a location's spread is multiplied by it.
    temperatures: dict[str, float] = field(default_factory=dict)
    #: For the heads that declare a shift: added to the logits.
    shifts: dict[str, list[float]] = field(default_factory=dict)
    #: For each kind of set: quantiles of ``mass_above`` at the truth, and how many rows gave them.
    scores: dict[str, list[float]] = field(default_factory=dict)
    rows: dict[str, int] = field(default_factory=dict)

    def apply(self, link: str, prediction: _Prediction) -> _Prediction:
        temperature = self.temperatures.get(link, 1.0)
        if isinstance(prediction, Mixture):
            return prediction._replace(scale=prediction.scale * temperature)
        logits = prediction / temperature
        return logits + logits.new_tensor(self.shifts[link]) if link in self.shifts else logits

    def threshold(self, kind: str, level: float) -> float:
        """A set holds each outcome whose ``mass_above`` is at most this (split conformal)."""
        if not 0 < level < 1:
            raise PitchMambaError(f"level: found {level}, expected a share such as 0.9.")
        rows = self.rows.get(kind, 0)
        rank = math.ceil((rows + 1) * level)
        return float(np.interp(rank / rows, _QUANTILES, self.scores[kind])) if rank <= rows else 2.0


def quantiles(scores: Array) -> list[float]:
    return np.quantile(scores, _QUANTILES).round(6).tolist()


def mass_above(chances: Array, chance: Array) -> Array:
    """In each row, the total of the chances that are greater than the given one."""
    return np.einsum("rc,rc->r", chances, chances > chance[:, None].astype(chances.dtype))


def prediction_sets(chances: Array, threshold: float) -> Array:
    """True for the outcomes in each row's set. The likeliest is always in it."""
    ranked = -np.sort(-chances, axis=1)
    size = ((ranked.cumsum(1) - ranked) <= threshold).sum(1, keepdims=True)
    return (chances >= np.take_along_axis(ranked, size - 1, 1)) & (chances > 0)
