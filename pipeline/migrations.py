"""Brings what earlier releases stored up to today's format, in memory. Their files are left alone.

Version 2 appended columns to the node features, and made ``fine_tuning_rate`` automatic.
Version 3 added the weights' checksum and each match's space of ids, and moved Wyscout's saves.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import polars as pl
import torch
from torch import Tensor
from torch.nn import functional as F

from pitchmamba.data import Match, spadl
from pitchmamba.pipeline.graphs.layout import NODE

FORMAT_VERSION = 3
V1_NODE_FEATURES = 64
_V1_FINE_TUNING_RATE = 0.003
_READS_NODES = ("node_input.weight", "opening_heads.own.weight")


def upgraded_settings(settings: dict[str, Any], version: int) -> dict[str, Any]:
    """A run that was not fine-tuned never used the old default rate, so it takes today's."""
    unused = (
        not settings["init"] and settings["trainer"]["fine_tuning_rate"] == _V1_FINE_TUNING_RATE
    )
    return _with_rate(settings, None) if version == 1 and unused else settings


def upgraded_member(member: dict[str, Any]) -> dict[str, Any]:
    return {"id_space": member["key"].partition(":")[0]} | member


def as_trained(version: int) -> Callable[[Match], Match] | None:
    return _with_saves_as_logged if version < 3 else None


def _with_saves_as_logged(match: Match) -> Match:
    """Those weights learned saves at the place of the shot."""
    moved = spadl.is_type("keeper_save") & pl.col("logged_x").is_not_null()
    columns = (f"{point}_{axis}" for point in ("start", "end", "known_end") for axis in "xy")
    back = (pl.when(moved).then(f"logged_{c[-1]}").otherwise(c).alias(c) for c in columns)
    return replace(match, actions=match.actions.with_columns(back))


def settings_as_of(settings: dict[str, Any], version: int) -> dict[str, Any]:
    """What the same command meant under that version, so that it resumes its unfinished run."""
    unset = settings["trainer"]["fine_tuning_rate"] is None
    return _with_rate(settings, _V1_FINE_TUNING_RATE) if version == 1 and unset else settings


def upgraded_weights(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    """New features get weights of zero, which leaves every prediction as it was."""
    return {k: _widened(v) if k.endswith(_READS_NODES) else v for k, v in weights.items()}


def upgrade_checkpoint(checkpoint: dict[str, Any], optimiser: torch.optim.Optimizer) -> None:
    """In place: the weights, the best ones so far, and the momenta of a like ``optimiser``."""
    history, best = checkpoint["progress"]
    checkpoint["progress"] = history, upgraded_weights(best)
    checkpoint["state_dict"] = upgraded_weights(checkpoint["state_dict"])
    weights = [weight for group in optimiser.param_groups for weight in group["params"]]
    for index, state in checkpoint["optimizer_states"][0]["state"].items():
        for name, value in state.items():
            if value.ndim and value.shape != weights[index].shape:
                state[name] = _widened(value)


def _widened(matrix: Tensor) -> Tensor:
    return F.pad(matrix, (0, NODE.itemsize // 4 - matrix.shape[1]))


def _with_rate(settings: dict[str, Any], rate: float | None) -> dict[str, Any]:
    return settings | {"trainer": settings["trainer"] | {"fine_tuning_rate": rate}}
