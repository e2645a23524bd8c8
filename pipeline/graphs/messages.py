"""A match's tables as the records that the fold reads."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from pitchmamba.data import Match, spadl
from pitchmamba.pipeline.graphs import layout
from pitchmamba.pipeline.graphs.fold import Messages
from pitchmamba.pipeline.graphs.layout import NOBODY, WIDTH, Array, State
from pitchmamba.pipeline.graphs.state import enrol, new_state
from pitchmamba.pipeline.graphs.vocabulary import Vocabulary

_OTHER_FOOT = np.array(
    [
        spadl.BODYPARTS.index({"foot_left": "foot_right", "foot_right": "foot_left"}.get(b, b))
        for b in spadl.BODYPARTS
    ]
)


def records(kind: np.dtype[Any], size: int, /, **fields: Any) -> Array:
    array = np.zeros(size, kind)
    for name, values in fields.items():
        array[name] = values
    return array


def joined(arrays: Sequence[Array]) -> Array:
    """Concatenate. numpy copies records field by field, which is far slower than their bytes."""
    raw = np.dtype((np.void, arrays[0].itemsize))
    return np.concatenate([array.view(raw) for array in arrays]).view(arrays[0].dtype)


def clone(array: Array, times: int = 1) -> Array:
    return joined([array] * times)


def kickoff_state(match: Match, vocabulary: Vocabulary) -> State:
    """The state before the first action, with the starters on the pitch."""
    state, players, info = new_state(), match.players, match.info
    rows = enrol(
        state,
        [int(team != info.home_team_id) for team in players["team_id"].to_list()],
        players["role_id"].to_list(),
        [vocabulary.player(info.id_space, player) for player in players["player_id"].to_list()],
    )
    for field in ("on_pitch", "has_entered"):
        state.players[field][0, rows] = players["starter"].to_numpy()
    return state


def player_rows(match: Match, ids: pl.Series, away: Array) -> Array:
    """Each player's row in the match's table. Two teams may use the same ids, as for shirts."""
    rows: dict[tuple[bool, str | None], int] = {
        (team != match.info.home_team_id, player): row
        for row, (team, player) in enumerate(match.players.select("team_id", "player_id").rows())
    }
    if ids.null_count() == len(ids):
        return np.full(len(ids), NOBODY)
    return np.array(
        [rows.get(key, NOBODY) for key in zip(away.tolist(), ids.to_list(), strict=True)]
    )


def messages(match: Match) -> Messages:
    actions, positions, size = match.actions, match.positions, match.actions.height

    def column(name: str) -> Array:
        return actions[name].to_numpy()

    away = (actions["team_id"] != match.info.home_team_id).to_numpy()
    openings = records(
        layout.OPENING,
        size,
        period=column("period_id"),
        seconds=column("time_seconds"),
        team=away,
        player=player_rows(match, actions["player_id"], away),
        x=column("start_x"),
        y=column("start_y"),
    )
    outcomes = records(
        layout.OUTCOME,
        size,
        type=column("type_id"),
        bodypart=column("bodypart_id"),
        result=actions["known_result_id"].fill_null(NOBODY).to_numpy(),
        end_x=column("known_end_x"),
        end_y=column("known_end_y"),
        recipient=player_rows(match, actions["recipient_id"], away),
    )
    settled = np.zeros(size, layout.SETTLED)
    for field, name in (("result", "result_id"), ("end_x", "end_x"), ("end_y", "end_y")):
        settled[field][1:] = column(name)[:-1]

    row_of = {who: row for row, who in enumerate(match.players["team_id", "player_id"].rows())}
    changes = [
        (at, *(row_of.get((team, player), NOBODY) for player in pair))
        for at, team, *pair in match.changes.rows()
    ]
    seen_at, kinds = positions["action_id"].to_numpy(), positions["kind"].to_physical().to_numpy()
    sightings = records(
        layout.SIGHTING,
        positions.height,
        kind=kinds,
        player=player_rows(
            match, positions["player_id"], away[seen_at] ^ (kinds == layout.OPPONENT)
        ),
        **{name: positions[name].to_numpy() for name in ("x", "y", "vx", "vy", "run_m", "keeper")},
    )
    return Messages(
        openings,
        settled,
        outcomes,
        np.array(changes, layout.CHANGE),
        sightings,
        np.searchsorted(seen_at, np.arange(size + 1)),
        np.stack([match.views[axis].to_numpy() for axis in "xy"], axis=1),
        np.searchsorted(match.views["action_id"].to_numpy(), np.arange(size + 1)),
    )


def mirrored(messages: Messages) -> Messages:
    """The match reflected across the pitch's long axis."""
    messages = Messages(*map(clone, messages))
    for values in (
        messages.openings["y"],
        messages.outcomes["end_y"],
        messages.settled["end_y"],
        messages.sightings["y"],
        messages.views[:, 1],
    ):
        values[:] = WIDTH - values
    messages.sightings["vy"] *= -1
    messages.outcomes["bodypart"] = _OTHER_FOOT[messages.outcomes["bodypart"]]
    return messages
