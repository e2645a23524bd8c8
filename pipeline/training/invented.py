"""Frames for real actions that have none, and a few dozen constants that say what they mean.

The players are placed at random, as two teams roughly stand, with one of them where the ball went.
Who is likely to get it, and what is likely to come off, is then taught by linear formulas.
They were fitted on real frames by ``benchmarks/facts.py``, and ``geometry.json`` holds them.
"""

from functools import cache
from pathlib import Path

import numpy as np
import torch
from scipy.signal import lfilter
from torch import Tensor

from pitchmamba.data import spadl
from pitchmamba.data.files import read_json
from pitchmamba.models.inputs import Sizes
from pitchmamba.pipeline.features.batch import Prepared
from pitchmamba.pipeline.features.messages import NO_SIGHTINGS
from pitchmamba.pipeline.features.records import (
    ACTOR,
    LENGTH,
    NOBODY,
    OPPONENT,
    PITCH,
    SIGHTING,
    TEAMMATE,
    WIDTH,
    Array,
    clone,
    points,
    records,
)

Random = np.random.Generator
FORMULAS = Path(__file__).with_name("geometry.json")
#: Ten outfield players, from the back line at 0 to the front at 1, and from flank to flank.
_DEPTH = np.array([0.12, 0, 0, 0.12, 0.5, 0.38, 0.5, 0.9, 1, 0.9])
_FLANK = np.array([-0.5, -0.17, 0.17, 0.5, -0.25, 0, 0.25, -0.42, 0, 0.42])
_WITH_A_FRAME, _WHOLE_PITCH, _THINNED = 0.87, 0.12, 0.08
_KINDS = np.array([ACTOR] + [TEAMMATE] * 10 + [OPPONENT] * 11)
_KEEPERS = np.isin(np.arange(22), (10, 21))


def with_invented_frames(match: Prepared, random: Random) -> Prepared:
    ball, size = points(match.messages.openings), len(match.labels)
    ours, theirs = _teams(ball, match.messages.openings["team"], random)
    _plant(match.labels, ball, ours, theirs, random)
    places = np.concatenate([ball[:, None], ours, theirs], 1).clip(0.2, PITCH - 0.2)

    # A camera follows the ball, and sees a wider strip of the far side.
    whole = random.random() < _WHOLE_PITCH
    centre = ball[:, :1] + 4 + 5 * _drifting(random, size, 1)
    half = (28 + 6 * _drifting(random, size, 1)).clip(13) * random.permutation([0.75, 1.3])
    edges = (
        centre[:, None] + np.array([-1, 1])[:, None] * half[:, None]
    )  # (actions, side, touchline)
    bounds = edges[..., :1] + (edges[..., 1:] - edges[..., :1]) * places[:, None, :, 1] / WIDTH
    shown = whole | ((bounds[:, 0] <= places[..., 0]) & (places[..., 0] <= bounds[:, 1]))
    lost = np.where(
        random.random((size, 1)) < _THINNED, random.uniform(0, 1.3, (size, 1)), 0.02 * ~_KEEPERS
    )
    shown &= (_KINDS != OPPONENT) | (random.random((size, 22)) >= lost)
    framed = random.random(size) < _WITH_A_FRAME
    shown[:, 0], shown[~framed] = True, False

    action, who = np.nonzero(shown)
    unknown = dict.fromkeys(("vx", "vy", "run_m"), np.nan)
    x, y = places[action, who].T
    seen = records(
        SIGHTING,
        len(who),
        x=x,
        y=y,
        kind=_KINDS[who],
        keeper=_KEEPERS[who],
        player=NOBODY,
        **unknown,
    )
    corners = np.stack(
        [
            edges[:, [0, 1, 1, 0], [0, 0, 1, 1]].clip(0, LENGTH),
            np.tile([0, 0, WIDTH, WIDTH], (size, 1)),
        ],
        -1,
    )
    viewed = framed & (not whole)
    feed = match.messages._replace(
        sightings=seen,
        sighting_offsets=np.append(0, shown.sum(1).cumsum()),
        views=corners[viewed].reshape(-1, 2).astype(np.float32),
        view_offsets=np.append(0, 4 * viewed.cumsum()),
        shot_sightings=NO_SIGHTINGS,
        shot_offsets=np.zeros(size + 1, np.int64),
    )
    labels = clone(match.labels)
    labels["invented"] = framed
    return match._replace(messages=feed, labels=labels, nodes=max(match.nodes, len(_KINDS) + 1))


def _drifting(random: Random, *shape: int) -> Array:
    """Standard noise that changes little from one action to the next."""
    return lfilter([0.5], [1, -0.866], random.standard_normal(shape), axis=0)


def _teams(ball: Array, team: Array, random: Random) -> tuple[Array, Array]:
    """The acting team less the carrier, and its opponents. Each has its keeper last."""
    size, (x, y), rows = len(ball), ball.T[..., None], np.arange(len(ball))
    shapes, noise = _drifting(random, size, 5, 1), _drifting(random, size, 2, 10, 2)
    line = np.minimum(np.maximum(x + 6, 44 + 0.56 * x + 5 * shapes[:, 0]), 102)
    block = (27 - 9 * (x / LENGTH) ** 3 + 4 * shapes[:, 1]).clip(10)
    squeeze = 1 - 0.35 * (x / LENGTH) ** 4
    theirs = np.stack(
        [line - block * _DEPTH, 34 + 0.3 * (y - 34) + (40 + 5 * shapes[:, 2]) * squeeze * _FLANK],
        -1,
    )
    depth = 37 + 5 * shapes[:, 3]
    ours = np.stack(
        [
            line - 2 - depth * (1 - _DEPTH),
            34 + 0.2 * (y - 34) + (52 + 5 * shapes[:, 4]) * squeeze * _FLANK,
        ],
        -1,
    )
    ours += 4.5 * noise[rows, team]
    theirs += (2.2 + 4 * _DEPTH[:, None]) * noise[rows, 1 - team] * (0.7, 1)
    ours[..., 0] = np.minimum(ours[..., 0], line + 2 * noise[rows, team, :, 1] - 0.5)

    gaps = np.linalg.norm(theirs[:, :, None] - ours[:, None], axis=-1)
    marked = ours[rows[:, None], gaps.argmin(2)] + np.array([1.5, 0])
    theirs += random.uniform(-0.4, 0.7, (size, 10, 1)).clip(0) * (marked - theirs)
    presser, close = _nearest(theirs, ball), random.random(size) < 0.4 + 0.5 * x[:, 0] / LENGTH
    heading = random.normal(0, 1.2, size)
    reach = random.lognormal(1.6 - x[:, 0] / LENGTH, 0.7)[:, None] * np.stack(
        [np.cos(heading), np.sin(heading)], 1
    )
    theirs[rows[close], presser[close]] = (ball + reach)[close]

    goal = np.array([LENGTH, WIDTH / 2])
    to_ball = np.linalg.norm(ball - goal, axis=1, keepdims=True) + 1
    astray = np.where(random.random((size, 1)) < 0.08, 4, 0.6) * random.standard_normal((size, 2))
    keeper = (
        goal
        + (ball - goal) / to_ball * (1 + to_ball / 10) * random.uniform(0.4, 1.5, (size, 1))
        + astray
    )
    ours[rows, _nearest(ours, ball)] = ours[:, -1]
    ours[:, -1] = np.hstack([3 + 0.2 * x, 34 + 0.15 * (y - 34)]) + noise[:, 0, 0]
    return ours, np.concatenate([theirs, keeper[:, None]], 1)


def _nearest(players: Array, places: Array) -> Array:
    return np.linalg.norm(players - places[:, None], axis=-1).argmin(1)


def _plant(labels: Array, ball: Array, ours: Array, theirs: Array, random: Random) -> None:
    """Put a team-mate where the next pass is meant to go, and an opponent where it is cut out.

    Every frame gets one, so that this says nothing about the type of the action.
    """
    size, rows = len(ball), np.arange(len(ball))
    passes = np.flatnonzero(labels["passes"] & np.isfinite(labels["end"][:, 0]))
    if not len(passes):
        return
    model = passes[np.searchsorted(passes, rows).clip(max=len(passes) - 1)]
    move, failed = (labels["end"] - ball)[model], labels["result"][model] != spadl.SUCCESS
    further = np.where(failed, random.uniform(0.9, 1.7, size), 1)[:, None]
    spread = (0.8 + 0.06 * np.linalg.norm(move, axis=1, keepdims=True)) * (
        1 + 1.2 * failed[:, None]
    )
    aim = ball + further * move + spread * random.standard_normal((size, 2))
    ours[rows, _nearest(ours, aim)] = aim
    cut, end = failed & (random.random(size) < 0.6), ball + move + random.normal(0, 3, (size, 2))
    theirs[rows[cut], _nearest(theirs[:, :-1], end)[cut]] = end[cut]


@cache
def _formulas() -> dict[str, dict[str, float]]:
    return read_json(FORMULAS)


def formula(name: str, sizes: Sizes, block: str, features: Tensor) -> Tensor:
    """The logits that a formula gives these features."""
    terms = _formulas()[name]
    weights = features.new_tensor([terms.get(column, 0.0) for column in sizes.features[block]])
    with torch.autocast(features.device.type, enabled=False):
        return features @ weights + terms.get("1", 0.0)
