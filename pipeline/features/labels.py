"""What happened at each link of the chain. Labels read later rows, and never reach a feature."""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pitchmamba.data import Match, spadl
from pitchmamba.data.action_sets import ActionSet
from pitchmamba.models.chances import REACH_M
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
_SOON_S = 4.0
#: The gap's bins: no gap at all, then widening steps. The last bin takes all that is longer.
GAP_EDGES_S = np.concatenate([[0, 5e-4], np.geomspace(0.25, 180, 30)])
GAP_BINS = len(GAP_EDGES_S) - 1


@cache
def _record(targets: int) -> np.dtype[Any]:
    whole = (
        "type",
        "result",
        "fate",
        "receiver",
        "next_side",
        "next_player",
        "next_type",
        "intended",
    )
    pairs = [(name, "f4", (2,)) for name in ("end", "next_start", "value")]
    rest = [("next_gap_s", "f8"), ("completed", "?"), ("open_pass", "?"), ("restart", "?")]
    rest += [(name, "?") for name in ("passes", "shoots", "carries", "came_off", "invented")]
    rest += [("provider_xg", "f4")]
    own = [("targets", "f4", (targets,))]
    return np.dtype([*((name, "i8") for name in whole), *pairs, *rest, *own], align=True)


class Later(NamedTuple):
    """What is only known of each action afterwards. Players are rows of the match's table."""

    result: Array
    end: Array
    receiver: Array
    intended: Any
    provider_xg: Array
    targets: Any

    @classmethod
    def of(cls, match: Match, targets: Sequence[str] | None) -> "Later":
        actions = match.actions
        away = (actions["team_id"] != match.info.home_team_id).to_numpy()
        return cls(
            actions["result_id"].to_numpy(),
            np.stack([actions["end_x"].to_numpy(), actions["end_y"].to_numpy()], 1),
            player_rows(match, actions["receiver_id"], away),
            player_rows(match, actions["intended_id"], away),
            actions["provider_xg"].to_numpy(),
            np.nan if targets is None else target_labels(match, targets),
        )


def action_labels(actions: ActionSet, feed: Messages, later: Later, targets: int) -> Array:
    """One record per action, with room for this many of users' targets."""
    now, does, result, receiver = feed.openings, feed.outcomes["does"], later.result, later.receiver
    following = np.roll(now, -1)
    has_next = np.append(following["period"][:-1] == now["period"][:-1], False)
    ours = following["team"] == now["team"]
    kind = feed.outcomes["type"]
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
    carries = actions.among(actions.carries, kind)
    miscontrolled = again & np.roll(actions.among(("bad_touch",), kind), -1)
    start = np.where(ours[:, None], points(following), PITCH - points(following))
    return records(
        _record(targets),
        len(now),
        type=kind,
        **later._asdict(),
        fate=fate,
        completed=completed,
        open_pass=actions.among(actions.open_passes, kind),
        restart=does["restarts"],
        next_side=np.where(has_next, ~ours, NOBODY),
        next_player=following["player"],
        next_type=np.where(has_next, np.roll(kind, -1), NOBODY),
        next_start=np.where(has_next[:, None], start, np.nan),
        next_gap_s=np.where(has_next, following["seconds"] - now["seconds"], np.nan),
        value=_first_goal(now, does["shoots"] > 0, result),
        passes=passes,
        shoots=does["shoots"],
        carries=carries,
        came_off=(result == spadl.SUCCESS) & ~(carries & ((fate == LOST) | miscontrolled)),
    )


def _first_goal(openings: Array, shot: Array, result: Array) -> Array:
    """Whether the first goal of this action and the period's next nine is the acting team's, or not."""
    team = openings["team"]
    scorer = np.select(
        [shot & (result == spadl.SUCCESS), result == spadl.OWNGOAL], [team, 1 - team], NOBODY
    )
    scorers, periods = (
        sliding_window_view(
            np.pad(v, (0, VALUE_HORIZON - 1), constant_values=NOBODY), VALUE_HORIZON
        )
        for v in (scorer, openings["period"])
    )
    goals = (scorers != NOBODY) & (periods == periods[:, :1])
    first = np.where(goals.any(1), scorers[np.arange(len(team)), goals.argmax(1)], NOBODY)
    return np.stack([first == team, first == 1 - team], 1)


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
    node = _receivers(labels, graphs.spots, graphs.notes["anonymous"])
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
        **_chances(labels, graphs, node),
    }


def _chances(labels: Array, graphs: Graphs, receiver: Array) -> dict[str, Array]:
    """``option`` is the node that a pass was meant for, or 0 for a carry. It is −1 where only the
    model can say, which ``unaimed`` marks."""
    success, shoots, spots = labels["result"] == spadl.SUCCESS, labels["shoots"], graphs.spots
    intended = find(
        np.where(spots["kind"] == TEAMMATE, spots["player"], NOBODY), labels["intended"]
    )
    node = np.where(labels["passes"], np.where(success, receiver, intended), NOBODY)
    ends_in_goal = (shoots & success) | (labels["result"] == spadl.OWNGOAL)

    def where(rows: Array, values: Array) -> Array:
        return np.where(rows, values, np.nan).astype(np.float32).reshape(len(rows), -1)

    move = (labels["end"] - points(spots[:, 0])) / REACH_M
    return {
        "option": np.where(labels["carries"], 0, node),
        "next_pick": _next_pick(labels, graphs),
        "unaimed": (labels["passes"] & ~success & (node == NOBODY)).astype(int),
        "reach": where((labels["passes"] & success)[:, None], move),
        "complete": where(labels["type"] != NOBODY, labels["came_off"]),
        "xpass": where(labels["passes"], success),
        "xg": where(shoots, success),
        "xg_option": where(shoots & ~labels["restart"], success),
        "provider_xg": where(shoots, labels["provider_xg"]),
        "own_goal": where(labels["type"] != NOBODY, labels["result"] == spadl.OWNGOAL),
        "missed": np.where(shoots & ~success & ~labels["restart"], 0, NOBODY),
        "goes_on": np.where(ends_in_goal, NOBODY, 0),
        "succeeded": success.astype(int),
        **{name: labels[name].astype(int) for name in ("carries", "came_off", "invented")},
    }


def _next_pick(labels: Array, graphs: Graphs) -> Array:
    """Where a player keeps the ball: the candidate who will get his next pass, if that comes soon."""
    rows = np.flatnonzero((labels["fate"] == KEPT) & (labels["next_gap_s"] < _SOON_S))
    rows = rows[rows + 1 < len(labels)]
    rows = rows[labels["open_pass"][rows + 1] & labels["completed"][rows + 1]]
    node = np.full(len(labels), NOBODY)
    node[rows] = _receivers(labels[rows + 1], graphs.spots[rows], graphs.notes["anonymous"][rows])
    return np.maximum(node - 1, NOBODY)


def _receivers(labels: Array, spots: Array, anonymous: Array) -> Array:
    """The receiver's node. On an anonymous frame, that is the team-mate nearest to the pass's end."""
    mate = spots["kind"] == TEAMMATE
    node = find(np.where(mate, spots["player"], NOBODY), labels["receiver"])
    if (rows := np.flatnonzero((anonymous == 1) & labels["completed"])).size:
        end = labels["end"][rows]
        gaps = np.hypot(spots["x"][rows] - end[:, :1], spots["y"][rows] - end[:, 1:])
        gaps = np.where(mate[rows], gaps, np.inf)
        node[rows] = np.where(gaps.min(1) <= RECEIVER_RADIUS_M, gaps.argmin(1), NOBODY)
    return node


def find(players: Array, wanted: Array) -> Array:
    """Where in each row of ``players`` that row's wanted player is, or NOBODY."""
    found = (players == wanted[:, None]) & (players != NOBODY)
    return np.where(found.any(1), found.argmax(1), NOBODY)
