"""Matches on their way to the network."""

from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch

from pitchmamba.data import Match
from pitchmamba.models.inputs import Choices, Endings, Frames
from pitchmamba.pipeline.features.records import Array, Graphs, Messages, State, clone

_Tree = TypeVar("_Tree")


class Prepared(NamedTuple):
    """A match as the few arrays that its graphs are built from."""

    state: State  # at kick-off
    messages: Messages
    labels: Array
    teams: Array  # the identities of the home and the away team
    nodes: int  # the most that a frame needs
    tables: Match | None  # kept only where users' features of players read them
    ways: Array | None = None  # in training, tables of habits other than the run's own

    def periods(self) -> list["Stretch"]:
        period = self.messages.openings["period"]
        edges = [0, *(np.flatnonzero(np.diff(period)) + 1).tolist(), len(period)]
        return [Stretch(self, *pair) for pair in pairwise(edges)]


class Stretch(NamedTuple):
    """A period of one match, or its start, which the network reads as a sequence."""

    match: Prepared
    first: int
    stop: int
    mirrored: bool = False
    #: Which table of uniforms drives each frame's walks.
    walks: Array | None = None
    #: False for filler, which only rounds a batch's size.
    scored: bool = True


class Context(NamedTuple):
    """What some frames of one match need beside their graphs."""

    rows: Array
    custom: Array
    teams: Array
    match: Any
    mirrored: bool = False
    walks: Array | None = None


class Batch(NamedTuple):
    frames: Frames
    endings: Endings
    choices: Choices
    graphs: Graphs
    labels: Array


def people_of(graphs: Graphs) -> Array:
    """The spots of the players on the pitch: the nodes, or the squad where those are anonymous."""
    if not (anonymous := graphs.notes["anonymous"] > 0).any():
        return graphs.spots
    people = clone(graphs.spots)
    people[anonymous] = graphs.squad_spots[anonymous]
    return people


def mapped(function: Any, tree: Any) -> Any:
    """Apply a function to each array or tensor in nested tuples and dicts."""
    if isinstance(tree, dict):
        return {name: mapped(function, part) for name, part in tree.items()}
    if isinstance(tree, tuple):
        parts = [mapped(function, part) for part in tree]
        return type(tree)(*parts) if hasattr(tree, "_fields") else tuple(parts)
    return function(tree) if isinstance(tree, np.ndarray | torch.Tensor) else tree


def to_device(tree: _Tree, device: torch.device) -> _Tree:
    if device.type == "cpu":
        return tree
    return mapped(lambda part: part.to(device) if torch.is_tensor(part) else part, tree)
