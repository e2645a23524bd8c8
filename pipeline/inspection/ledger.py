"""Each action of a match beside what the model expected of it, and each player's minutes."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from pitchmamba.data import Dataset, Match, spadl
from pitchmamba.models.chances import REACH_M
from pitchmamba.pipeline.features.batch import people_of
from pitchmamba.pipeline.features.messages import player_rows
from pitchmamba.pipeline.features.records import NOBODY, Array, points
from pitchmamba.pipeline.features.vocabulary import Vocabulary
from pitchmamba.pipeline.inference.columns import array
from pitchmamba.pipeline.inference.options import with_chances
from pitchmamba.pipeline.inference.prospects import SHOT, balance, prospects
from pitchmamba.pipeline.inference.trust import trusted
from pitchmamba.pipeline.inference.workers import for_each_match
from pitchmamba.pipeline.inspection.reading import Reading
from pitchmamba.pipeline.inspection.situation import player_names
from pitchmamba.pipeline.inspection.tables import surprises
from pitchmamba.pipeline.run.run import Run

#: Every other type is "defending".
GROUPS = {
    "passes": ("pass",),
    "crosses": ("cross",),
    "set_pieces": tuple(spadl.TYPES[t] for t in spadl.RESTARTS if t not in spadl.SHOTS),
    "carries": ("dribble", "take_on", "bad_touch"),
    "shots": tuple(spadl.TYPES[t] for t in spadl.SHOTS),
}
GROUPS["defending"] = tuple(t for t in spadl.TYPES if not any(t in g for g in GROUPS.values()))
_GROUP_OF = np.array([[name in group for group in GROUPS.values()] for name in spadl.TYPES])


class Ledger(NamedTuple):
    #: ``player`` and ``receiver`` are rows of ``players``, or −1.
    actions: pl.DataFrame
    players: pl.DataFrame


def among_strangers(run: Run) -> Run:
    """The same weights, told nobody's identity. Roles stay."""
    nobody = Vocabulary(roles=run.vocabulary.roles)
    return replace(run, featuriser=replace(run.featuriser, vocabulary=nobody))


def ledgers(run: Run, matches: Dataset) -> Iterator[Ledger]:
    """As the run judges these matches when everyone is a stranger to it."""
    judge = among_strangers(run := with_chances(run))
    return for_each_match(
        lambda match: ledger(Reading(judge, match)), trusted(run, matches), "Judging"
    )


def ledger(reading: Reading) -> Ledger:
    """Values are the chance of scoring less that of conceding: ``before`` the action, of what was
    ``chosen``, and ``after`` it with a shot counted by its xG."""
    match, batch, (first, second) = reading.match, reading.batch, reading.answers
    labels, rows, option = batch.labels, np.arange(len(batch.labels)), reading.chosen
    found, before = prospects(first, batch.graphs), balance(array(first.value))
    xg, xpass = second.given_the_choice.values()
    lost = balance(array(second.values_either_way[0]))
    after = np.where(labels["result"] == spadl.OWNGOAL, lost, balance(array(second.value)))
    after = np.where(labels["shoots"], xg + (1 - xg) * balance(found.if_lost[:, SHOT]), after)
    # A foul where shots are taken is a scramble for the ball, and no chance that he gave away.
    fouls = labels["type"] == spadl.TYPES.index("foul")
    before = np.where(fouls, array(second.value[:, 0] - first.value[:, 1]), before)
    weighed = (option != NOBODY) & ~labels["restart"]
    start, away = points(batch.graphs.spots[:, 0]), batch.graphs.notes["team"] > 0
    aim = first.calibration.apply("aim", first.opening.aim).softmax(-1)[..., None]
    reach = REACH_M * first.opening.reach
    usual = array((aim * reach).sum(1)).T, array((aim[..., 0] * reach.norm(dim=-1)).sum(1))
    chances = np.einsum("ft,tg->gf", array(first.type), _GROUP_OF)
    actions = {
        "action_id": match.actions["given_id"],
        "period": match.actions["period_id"],
        "player": player_rows(match, match.actions["player_id"], away),
        "receiver": labels["receiver"],
        "group": _GROUP_OF.argmax(1)[labels["type"]],
        "type": labels["type"],
        "bodypart": match.actions["bodypart_id"],
        "success": labels["result"] == spadl.SUCCESS,
        "restart": labels["restart"],
        **dict(
            zip(("x", "y", "dx", "dy"), np.hstack([start, labels["end"] - start]).T, strict=True)
        ),
        **dict(zip((f"p_{group}" for group in GROUPS), chances, strict=True)),
        "usual_dx": usual[0][0],
        "usual_dy": usual[0][1],
        "usual_m": usual[1],
        "usual_completion": (found.p_complete[:, 2:] * array(aim[..., 0])).sum(1),
        "xg": xg,
        "xpass": xpass,
        "xg_from_here": found.p_complete[:, SHOT],
        "before": before,
        "chosen": np.where(weighed, balance(found.expected[rows, option]), before),
        "after": after,
        "surprise": surprises(reading)[1],
    }
    return Ledger(pl.DataFrame(actions, nan_to_null=True), _players(reading, match))


def _players(reading: Reading, match: Match) -> pl.DataFrame:
    """A player's minutes are the time between actions for which he was on the pitch."""
    graphs, info = reading.batch.graphs, match.info
    minutes, playing = (
        np.nan_to_num(graphs.notes["gap_s"]).astype(float) / 60,
        people_of(graphs)["player"],
    )
    row, node = np.nonzero(playing != NOBODY)
    roles: Array = reading.prepared.state.players["role"][0, : match.players.height]
    return match.players.select(
        "player_id",
        "team_id",
        provider=pl.lit(info.id_space),
        name=pl.Series(player_names(reading)),
        team=pl.col("team_id").replace(info.team_names),
        role=pl.Series(spadl.ROLES).gather(roles.copy()),
        minutes=np.bincount(playing[row, node], minutes[row], match.players.height),
        match_minutes=minutes.sum(),
    )
