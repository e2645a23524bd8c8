"""What happened at each link of the chain. Labels read later rows, and never reach a feature."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pitchmamba.data import Match, spadl
from pitchmamba.models.inputs import CANDIDATE, KEPT, LOST, PERSON, UNSEEN
from pitchmamba.pipeline.features.batch import Stretch, people_of
from pitchmamba.pipeline.features.heads import CHAIN, CLASS, PLACE, Head, target_labels
from pitchmamba.pipeline.features.messages import player_rows
from pitchmamba.pipeline.features.records import (
    NOBODY,
    PITCH,
    TEAMMATE,
    WIDTH,
    Array,
    Graphs,
    Messages,
    clone,
    points,
    records,
)

RECEIVER_RADIUS_M = 10.0
VALUE_HORIZON = 10
#: The gap's bins: no gap at all, then widening steps. The last bin takes all that is longer.
GAP_EDGES_S = np.concatenate([[0, 5e-4], np.geomspace(0.25, 180, 30)])
GAP_BINS = len(GAP_EDGES_S) - 1


@cache
def _record(targets: int) -> np.dtype[Any]:
    whole = "type", "result", "fate", "receiver", "next_side", "next_player", "next_type"
    pairs = [(name, "f4", (2,)) for name in ("end", "next_start", "value")]
    rest = [("next_gap_s", "f8"), ("completed", "?"), ("open_pass", "?"), ("restart", "?")]
    own = [("targets", "f4", (targets,))]
    return np.dtype([*((name, "i8") for name in whole), *pairs, *rest, *own], align=True)


def action_labels(
    match: Match, feed: Messages, targets: Sequence[str], with_targets: bool
) -> Array:
    """One record per action, with players as rows of the match's table."""
    actions, now, does = match.actions, feed.openings, feed.outcomes["does"]
    following = np.roll(now, -1)
    has_next = np.append(following["period"][:-1] == now["period"][:-1], False)
    ours = following["team"] == now["team"]
    kind, result = feed.outcomes["type"], actions["result_id"].to_numpy()
    receiver = player_rows(match, actions["receiver_id"], now["team"] == 1)
    passes = does["passes"] > 0
    completed = passes & (result == spadl.SUCCESS)
    again = (following["player"] == now["player"]) & (now["player"] != NOBODY)
    fate = np.select(
        [
            passes & ~completed,
            (receiver != NOBODY) & (receiver != now["player"]),
            ~has_next,
            ~ours,
            again,
        ],
        [LOST, CANDIDATE, NOBODY, LOST, KEPT],
        UNSEEN,
    )
    start = np.where(ours[:, None], points(following), PITCH - points(following))
    return records(
        _record(len(targets)),
        len(now),
        type=kind,
        result=result,
        fate=fate,
        receiver=receiver,
        completed=completed,
        open_pass=match.action_set.among(match.action_set.open_passes, kind),
        restart=does["restarts"],
        end=np.stack([actions["end_x"].to_numpy(), actions["end_y"].to_numpy()], 1),
        next_side=np.where(has_next, ~ours, NOBODY),
        next_player=following["player"],
        next_type=np.where(has_next, np.roll(kind, -1), NOBODY),
        next_start=np.where(has_next[:, None], start, np.nan),
        next_gap_s=np.where(has_next, following["seconds"] - now["seconds"], np.nan),
        value=_goals_soon(now["team"], does["shoots"] > 0, result),
        targets=target_labels(match, targets) if with_targets else np.nan,
    )


def _goals_soon(team: Array, shot: Array, result: Array) -> Array:
    """Whether the acting team scores, and concedes, in this action or the next nine, as in VAEP."""
    goal, own_goal = shot & (result == spadl.SUCCESS), result == spadl.OWNGOAL
    scorer = np.select([goal, own_goal], [team, 1 - team], NOBODY)
    padded = np.pad(scorer, (0, VALUE_HORIZON - 1), constant_values=NOBODY)
    soon = sliding_window_view(padded, VALUE_HORIZON)
    return np.stack([(soon == side[:, None]).any(1) for side in (team, 1 - team)], 1)


def of_stretch(stretch: Stretch) -> Array:
    labels = clone(stretch.match.labels[stretch.first : stretch.stop])
    for name in () if stretch.scored else labels.dtype.names or ():
        labels[name] = {"i": NOBODY, "b": False}.get(labels.dtype[name].base.kind, np.nan)
    for head in CHAIN if stretch.mirrored else ():
        if head.kind == PLACE and head.of is None:
            labels[head.name][:, 1] = WIDTH - labels[head.name][:, 1]
    return labels


def choices(labels: Array, graphs: Graphs, targets: Sequence[Head]) -> dict[str, Array]:
    """The labels as the heads take them."""
    spots, mate = graphs.spots, graphs.spots["kind"] == TEAMMATE
    node = find(np.where(mate, spots["player"], NOBODY), labels["receiver"])
    if (rows := np.flatnonzero(graphs.notes["anonymous"] & labels["completed"])).size:
        end = labels["end"][rows]
        gaps = np.hypot(spots["x"][rows] - end[:, :1], spots["y"][rows] - end[:, 1:])
        gaps = np.where(mate[rows], gaps, np.inf)
        node[rows] = np.where(gaps.min(1) <= RECEIVER_RADIUS_M, gaps.argmin(1), NOBODY)
    otherwise = np.where(labels["fate"] == CANDIDATE, UNSEEN, labels["fate"])
    receiver = np.where(node != NOBODY, CANDIDATE + node - 1, otherwise)
    person, side = find(people_of(graphs)["player"], labels["next_player"]), labels["next_side"]
    gap = np.searchsorted(GAP_EDGES_S[:-1], labels["next_gap_s"], "right") - 1
    same = "type", "end", "result", "next_side", "next_type", "next_start", "value"
    own = {
        head.name: np.nan_to_num(values, nan=NOBODY).astype(int)
        if head.kind == CLASS
        else values[:, None]
        for head, values in zip(targets, labels["targets"].T, strict=True)
    }
    return {
        **{name: labels[name] for name in same},
        "receiver": receiver,
        "fate": np.minimum(receiver, CANDIDATE),
        "pick": np.maximum(receiver - CANDIDATE, NOBODY),
        "next_actor": np.where((person != NOBODY) & (side != NOBODY), PERSON + person, side),
        "next_gap": np.where(side != NOBODY, gap, NOBODY),
        **own,
    }


def find(players: Array, wanted: Array) -> Array:
    """Where in each row of ``players`` that row's wanted player is, or NOBODY."""
    found = (players == wanted[:, None]) & (players != NOBODY)
    return np.where(found.any(1), found.argmax(1), NOBODY)
