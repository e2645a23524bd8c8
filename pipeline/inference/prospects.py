"""Each thing that the player on the ball could do: its chances, and what it is worth.

F frames, O options: a shot, a carry, and then a pass to each candidate. A value is the chance of
scoring first within ten actions, less that of conceding first.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pitchmamba.models.chances import PENALTY_CHANCE, Prospect
from pitchmamba.models.inputs import CANDIDATE
from pitchmamba.pipeline.features.batch import Batch
from pitchmamba.pipeline.features.records import NOBODY, PITCH, Array, Graphs, points
from pitchmamba.pipeline.inference.aims import meant_for, receptions
from pitchmamba.pipeline.inference.answers import FirstAnswer
from pitchmamba.pipeline.inference.columns import array

#: A pass to the candidate at node i is option ``CARRY + i``.
SHOT, CARRY, PASS = range(3)
KINDS = "shot", "carry", "pass"
#: Players seldom pass to a team-mate who is offside, so data cannot teach the law. This share of
#: such passes is given against him, once he is this far beyond the line, give or take this much.
_GIVEN, _CLEAR_M, _DOUBT_M = 0.8, 1.5, 0.75
_UNLIKELY = 0.007
_NEVER_OFFSIDE = "throw_in", "corner_crossed", "corner_short", "goalkick"


class Prospects(NamedTuple):
    """Each is (F, O). What a run has no head for is NaN."""

    exists: Array
    p_chosen: Array
    p_complete: Array
    #: (F, O, 2): the chances of scoring and of conceding.
    if_complete: Array
    if_lost: Array
    #: 1 or 0 where positions show it.
    offside: Array
    #: (F, O, 2): where a team-mate stands, or without positions where he would get the ball.
    place: Array

    @property
    def expected(self) -> Array:
        return self.if_lost + self.p_complete[..., None] * (self.if_complete - self.if_lost)

    def columns(self) -> dict[str, Array]:
        return {
            "p_chosen": self.p_chosen,
            "p_complete": self.p_complete,
            "value_if_complete": balance(self.if_complete),
            "value_if_lost": balance(self.if_lost),
            "expected_value": balance(self.expected),
        }


def balance(values: Array) -> Array:
    return values[..., 0] - values[..., 1]


def prospects(answer: FirstAnswer, graphs: Graphs, in_open_play: bool = False) -> Prospects:
    """With ``in_open_play``, each action is known to be no restart."""
    actions, types = answer.run.featuriser.actions, array(answer.type)
    if in_open_play:
        types = types * ~actions.among(actions.restarts, np.arange(types.shape[1])) + 1e-20
        types /= types.sum(1, keepdims=True)

    def chance(names: tuple[str, ...]) -> Array:
        return types[:, actions.ids(names)].sum(1, keepdims=True)

    count = answer.opening.pick.shape[-1]
    mates, exists = graphs.spots[:, 1 : 1 + count], np.ones((len(types), PASS + count), bool)
    exists[:, PASS:] = np.arange(count) < graphs.notes["teammates"][:, None]
    ball, seen = points(graphs.spots[:, :1]), mates["observed"] > 0
    place = np.concatenate([ball, ball, points(mates)], 1)
    beyond = np.full(exists.shape, np.nan, np.float32)
    beyond[:, PASS:] = np.where(seen, mates["x"] - graphs.notes["offside_x"][:, None], np.nan)
    applies = 1 - chance(_NEVER_OFFSIDE)
    offside = np.where(np.isnan(beyond), np.nan, (beyond > 0) & (applies > 0.5))

    if answer.run.network.chances is None:
        aim, (complete, if_complete, if_lost) = answer.pass_receiver, _by_the_chain(answer, count)
    else:
        aim = answer.calibration.apply("aim", answer.opening.aim).softmax(-1)
        complete, if_complete, if_lost = _judged(answer, count)
        expected = array(receptions(answer.opening, answer.seen.nodes)).clip(0, PITCH)
        # Too few passes show where an unlikely receiver would get one, so he stays near his own place.
        sure = array(aim / (aim + _UNLIKELY)) * ~seen
        place[:, PASS:] += sure[..., None] * (expected - place[:, PASS:])
        given = _GIVEN * (1 + np.tanh((beyond - _CLEAR_M) / _DOUBT_M / 2)) / 2
        complete *= 1 - applies * np.nan_to_num(given)
        penalty = chance(actions.penalties)[:, 0] / (chance(actions.shots)[:, 0] + 1e-20)
        complete[:, SHOT] += penalty * (PENALTY_CHANCE - complete[:, SHOT])
    tried = chance(actions.shots), chance(actions.carries), chance(actions.passes) * array(aim)
    return Prospects(
        exists, np.hstack(tried) * exists, complete, if_complete, if_lost, offside, place
    )


def _judged(answer: FirstAnswer, count: int) -> tuple[Array, Array, Array]:
    nodes = torch.arange(1 + count, device=answer.type.device).expand(len(answer.type), -1)
    moves, shot = answer.run.network.prospects(answer.opening, answer.seen, nodes)

    def calibrated(prospect: Prospect, completes: str, value: str) -> list[Tensor]:
        pairs = zip((completes, value, value), prospect, strict=True)
        return [answer.calibration.apply(*pair).sigmoid() for pair in pairs]

    shots = calibrated(shot, "xg_option", "value_missed")
    shots[1] = shots[1].new_tensor([1, 0]).expand_as(shots[1])
    pairs = zip(shots, calibrated(moves, "complete", "value_option"), strict=True)
    complete, if_complete, if_lost = (array(torch.cat([s[:, None], m], 1)) for s, m in pairs)
    return complete[..., 0], if_complete, if_lost


def _by_the_chain(answer: FirstAnswer, count: int) -> tuple[Array, Array, Array]:
    """Without the heads for chances, only the value of a completed pass is known."""
    frames, device = len(answer.type), answer.type.device
    rows = torch.arange(frames, device=device).repeat_interleave(count)
    options = CANDIDATE + torch.arange(count, device=device).repeat(frames)
    head = answer.run.network.opening_heads.placement
    value = head.many(answer.opening.options, rows, 0 * rows, options).value
    if_complete, if_lost = np.full((2, frames, PASS + count, 2), np.nan, np.float32)
    if_complete[:, PASS:] = array(
        answer.calibration.apply("value_chosen", value).sigmoid()
    ).reshape(frames, count, 2)
    return if_lost[..., 0].copy(), if_complete, if_lost


def chosen(answer: FirstAnswer, batch: Batch) -> Array:
    """The option that each action took, or −1. For a failed pass, whom it was most likely meant for."""
    true, device = batch.choices, answer.type.device
    node = true["option"].numpy()
    if answer.run.network.chances:
        meant = array(meant_for(answer.opening, answer.seen.nodes, true["end"].to(device)))
        node = np.where((true["unaimed"].numpy() > 0) & (meant != NOBODY), meant + 1, node)
    return np.select([batch.labels["shoots"], node != NOBODY], [SHOT, CARRY + node], NOBODY)
