"""What happened at each link of the chain. Labels read later rows, and never reach a feature."""

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view

from pitchmamba.data import Match, spadl
from pitchmamba.models.inputs import CANDIDATE, KEPT, LOST, PERSON, UNSEEN, Choices
from pitchmamba.pipeline.graphs.fold import Messages
from pitchmamba.pipeline.graphs.layout import LENGTH, NOBODY, TEAMMATE, WIDTH, Array, Graphs
from pitchmamba.pipeline.graphs.messages import player_rows, records
from pitchmamba.pipeline.graphs.state import IS_PASS, IS_SHOT

RECEIVER_RADIUS_M = 10.0
VALUE_HORIZON = 10
#: The gap's bins: no gap at all, then widening steps. The last bin takes all that is longer.
GAP_EDGES_S = np.concatenate([[0, 5e-4], np.geomspace(0.25, 180, 30)])
GAP_BINS = len(GAP_EDGES_S) - 1

LABEL = np.dtype(
    [
        (name, "i8")
        for name in ("type", "result", "fate", "receiver", "next_side", "next_player", "next_type")
    ]
    + [(name, "f4", 2) for name in ("end", "next_start", "value")]
    + [("next_gap_s", "f8"), ("completed", "?")],
    align=True,
)
UNKNOWN = np.array(
    tuple({"i": NOBODY, "b": False}.get(LABEL[n].kind, np.nan) for n in LABEL.names or ()), LABEL
)


def action_labels(match: Match, messages: Messages) -> Array:
    """One record per action, with players as rows of the match's table."""
    actions, now = match.actions, messages.openings
    following = np.roll(now, -1)
    has_next = np.append(following["period"][:-1] == now["period"][:-1], False)
    ours = following["team"] == now["team"]
    kind, result = messages.outcomes["type"], actions["result_id"].to_numpy()
    receiver = player_rows(match, actions["receiver_id"], now["team"] == 1)
    completed = IS_PASS[kind] & (result == spadl.SUCCESS)
    again = (following["player"] == now["player"]) & (now["player"] != NOBODY)
    fate = np.select(
        [
            IS_PASS[kind] & ~completed,
            (receiver != NOBODY) & (receiver != now["player"]),
            ~has_next,
            ~ours,
            again,
        ],
        [LOST, CANDIDATE, NOBODY, LOST, KEPT],
        UNSEEN,
    )
    start = np.stack([following["x"], following["y"]], 1)
    start = np.where(ours[:, None], start, (LENGTH, WIDTH) - start)
    return records(
        LABEL,
        len(now),
        type=kind,
        result=result,
        fate=fate,
        receiver=receiver,
        completed=completed,
        end=np.stack([actions["end_x"].to_numpy(), actions["end_y"].to_numpy()], 1),
        next_side=np.where(has_next, ~ours, NOBODY),
        next_player=following["player"],
        next_type=np.where(has_next, np.roll(kind, -1), NOBODY),
        next_start=np.where(has_next[:, None], start, np.nan),
        next_gap_s=np.where(has_next, following["seconds"] - now["seconds"], np.nan),
        value=_goals_soon(now["team"], kind, result),
    )


def _goals_soon(team: Array, kind: Array, result: Array) -> Array:
    """Whether the acting team scores, and concedes, in this action or the next nine, as in VAEP."""
    goal, own_goal = IS_SHOT[kind] & (result == spadl.SUCCESS), result == spadl.OWNGOAL
    scorer = np.select([goal, own_goal], [team, 1 - team], NOBODY)
    padded = np.pad(scorer, (0, VALUE_HORIZON - 1), constant_values=NOBODY)
    soon = sliding_window_view(padded, VALUE_HORIZON)
    return np.stack([(soon == side[:, None]).any(1) for side in (team, 1 - team)], 1)


def choices(labels: Array, graphs: Graphs, people: Array) -> Choices:
    """The labels as options of the heads. ``people`` holds the spots of known players."""
    spots, mate = graphs.spots, graphs.spots["kind"] == TEAMMATE
    node = find(np.where(mate, spots["player"], NOBODY), labels["receiver"])
    if (rows := np.flatnonzero(graphs.notes["anonymous"] & labels["completed"])).size:
        end = labels["end"][rows]
        gaps = np.hypot(spots["x"][rows] - end[:, :1], spots["y"][rows] - end[:, 1:])
        gaps = np.where(mate[rows], gaps, np.inf)
        node[rows] = np.where(gaps.min(1) <= RECEIVER_RADIUS_M, gaps.argmin(1), NOBODY)
    otherwise = np.where(labels["fate"] == CANDIDATE, UNSEEN, labels["fate"])
    person, side = find(people["player"], labels["next_player"]), labels["next_side"]
    gap = np.searchsorted(GAP_EDGES_S[:-1], labels["next_gap_s"], "right") - 1
    values = dict(
        type=labels["type"],
        receiver=np.where(node != NOBODY, CANDIDATE + node - 1, otherwise),
        end=labels["end"],
        result=labels["result"],
        next_side=side,
        next_actor=np.where((person != NOBODY) & (side != NOBODY), PERSON + person, side),
        next_type=labels["next_type"],
        next_start=labels["next_start"],
        next_gap=np.where(side != NOBODY, gap, NOBODY),
        value=labels["value"],
    )
    return Choices(**{n: torch.from_numpy(np.ascontiguousarray(v)) for n, v in values.items()})


def find(players: Array, wanted: Array) -> Array:
    """Where in each row of ``players`` that row's wanted player is, or NOBODY."""
    found = (players == wanted[:, None]) & (players != NOBODY)
    return np.where(found.any(1), found.argmax(1), NOBODY)
