"""A match's tables as the records that the fold reads, and ways to cut and join those."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import polars as pl

from pitchmamba.data import Match, spadl
from pitchmamba.data.action_sets import ActionSet
from pitchmamba.pipeline.features.records import (
    CHANGE,
    N_HABITS,
    NOBODY,
    OPENING,
    OPPONENT,
    OUTCOME,
    SETTLED,
    SIGHTING,
    TRAITS,
    WIDTH,
    Array,
    Messages,
    clone,
    joined,
    records,
    taken,
)

NO_CHANGES, NO_SIGHTINGS, NO_VIEW = (
    np.zeros(0, CHANGE),
    np.zeros(0, SIGHTING),
    np.zeros((0, 2), "f4"),
)
_OTHER_FOOT = np.array(
    [
        spadl.BODYPARTS.index({"foot_left": "foot_right", "foot_right": "foot_left"}.get(b, b))
        for b in spadl.BODYPARTS
    ]
)


@cache
def traits(actions: ActionSet) -> Array:
    """One record for each type."""
    kinds, habit = np.arange(len(actions.types)), np.full(len(actions.types), N_HABITS - 1)
    for number, group in enumerate(actions.habits):
        habit[actions.ids(group)] = number
    return records(
        TRAITS,
        len(kinds),
        habit=habit,
        passes=actions.among(actions.passes, kinds),
        shoots=actions.among(actions.shots, kinds),
        restarts=actions.among(actions.restarts, kinds),
        penalty=actions.among(actions.penalties, kinds),
        keeps=actions.among(actions.keepers, kinds),
        shows_place=~actions.among(actions.restarts + actions.placeless, kinds),
    )


def outcomes_of(
    actions: ActionSet, kind: Array, bodypart: Any, result: Array, end: Array, recipient: Any
) -> Array:
    """Outcomes as the fold may see them when the actions end."""
    known = actions.as_it_ends(kind, result, end)
    return records(
        OUTCOME,
        len(kind),
        type=kind,
        does=traits(actions)[kind],
        bodypart=bodypart,
        result=known.result,
        end_x=known.end[:, 0],
        end_y=known.end[:, 1],
        recipient=np.where(known.names_receiver, recipient, NOBODY),
    )


def settled_of(result: Array, end: Array) -> Array:
    return records(SETTLED, len(result), result=result, end_x=end[:, 0], end_y=end[:, 1])


def player_rows(match: Match, ids: pl.Series, away: Array) -> Array:
    """Each player's row in the match's table. Two teams may use the same ids, as for shirts."""
    if ids.null_count() == len(ids):
        return np.full(len(ids), NOBODY)
    rows: dict[tuple[bool, str | None], int] = {
        (team != match.info.home_team_id, player): row
        for row, (team, player) in enumerate(match.players["team_id", "player_id"].rows())
    }
    return np.array(
        [rows.get(key, NOBODY) for key in zip(away.tolist(), ids.to_list(), strict=True)]
    )


def messages_of(match: Match, custom: Array) -> Messages:
    actions, size = match.actions, match.actions.height

    def column(name: str) -> Array:
        return actions[name].to_numpy()

    def end(prefix: str) -> Array:
        return np.stack([column(f"{prefix}_{axis}") for axis in "xy"], 1)

    away = (actions["team_id"] != match.info.home_team_id).to_numpy()
    openings = records(
        OPENING,
        size,
        period=column("period_id"),
        seconds=column("time_seconds"),
        team=away,
        player=player_rows(match, actions["player_id"], away),
        x=column("start_x"),
        y=column("start_y"),
    )
    outcomes = outcomes_of(
        match.action_set,
        column("type_id"),
        column("bodypart_id"),
        actions["known_result_id"].fill_null(NOBODY).to_numpy(),
        end("known_end"),
        player_rows(match, actions["recipient_id"], away),
    )
    settled = np.zeros(size, SETTLED)
    settled[1:] = settled_of(column("result_id"), end("end"))[:-1]

    row_of = {who: row for row, who in enumerate(match.players["team_id", "player_id"].rows())}
    changes = [
        (at, *(row_of.get((team, player), NOBODY) for player in pair))
        for at, team, *pair in match.changes.rows()
    ]
    return Messages(
        openings,
        settled,
        outcomes,
        np.array(changes, CHANGE),
        *_sightings(match, match.positions, away),
        np.stack([match.views[axis].to_numpy() for axis in "xy"], axis=1),
        np.searchsorted(match.views["action_id"].to_numpy(), np.arange(size + 1)),
        *_sightings(match, match.shot_frames, away),
        np.arange(size),
        custom,
    )


def _sightings(match: Match, positions: pl.DataFrame, away: Array) -> tuple[Array, Array]:
    if positions.is_empty():
        return NO_SIGHTINGS, np.zeros(len(away) + 1, np.int64)
    seen_at, kinds = positions["action_id"].to_numpy(), positions["kind"].to_physical().to_numpy()
    sightings = records(
        SIGHTING,
        positions.height,
        kind=kinds,
        player=player_rows(match, positions["player_id"], away[seen_at] ^ (kinds == OPPONENT)),
        **{name: positions[name].to_numpy() for name in ("x", "y", "vx", "vy", "run_m", "keeper")},
    )
    return sightings, np.searchsorted(seen_at, np.arange(len(away) + 1))


def ragged(parts: Sequence[Array]) -> tuple[Array, Array]:
    """One array for each action, as all of them and their offsets."""
    return joined(parts), np.cumsum([0, *map(len, parts)])


def without_positions(feed: Messages) -> Messages:
    none = np.zeros(len(feed.openings) + 1, np.int64)
    return feed._replace(
        sightings=NO_SIGHTINGS,
        sighting_offsets=none,
        views=NO_VIEW,
        view_offsets=none,
        shot_sightings=NO_SIGHTINGS,
        shot_offsets=none,
    )


def with_positions_of(feed: Messages, actions: Array) -> Messages:
    """With the frames and views of these actions, in turn. −1 has none."""
    parts = {}
    for name, of in (
        ("sightings", "sighting_offsets"),
        ("views", "view_offsets"),
        ("shot_sightings", "shot_offsets"),
    ):
        offsets = getattr(feed, of)
        sizes = np.diff(offsets)[actions] * (actions != NOBODY)
        parts[of] = np.append(0, sizes.cumsum())
        rows = np.repeat(offsets[actions] - parts[of][:-1], sizes) + np.arange(sizes.sum())
        parts[name] = taken(getattr(feed, name), rows)
    return feed._replace(**parts)


def part(feed: Messages, first: int, stop: int) -> Messages:
    """The messages of these actions alone."""
    rows, offsets = slice(first, stop), slice(first, stop + 1)
    changes = feed.changes[(first <= feed.changes["action"]) & (feed.changes["action"] < stop)]
    changes["action"] -= first
    return feed._replace(
        changes=changes,
        sighting_offsets=feed.sighting_offsets[offsets],
        view_offsets=feed.view_offsets[offsets],
        shot_offsets=feed.shot_offsets[offsets],
        **{
            n: getattr(feed, n)[rows] for n in ("openings", "settled", "outcomes", "rows", "custom")
        },
    )


def frame_of(feed: Messages, action: int = 0) -> Array:
    return feed.sightings[feed.sighting_offsets[action] : feed.sighting_offsets[action + 1]]


def only_changes(changes: Array) -> Messages:
    none, offsets = np.zeros(0, np.int64), np.zeros(1, np.int64)
    actions = (np.zeros(0, kind) for kind in (OPENING, SETTLED, OUTCOME))
    return Messages(
        *actions,
        changes,
        NO_SIGHTINGS,
        offsets,
        NO_VIEW,
        offsets,
        NO_SIGHTINGS,
        offsets,
        none,
        NO_VIEW,
    )  # type: ignore[call-arg]


def with_frames(feed: Messages, frames: Sequence[Array]) -> Messages:
    sightings, offsets = ragged(frames)
    return feed._replace(sightings=sightings, sighting_offsets=offsets)


def together(feeds: Sequence[Messages]) -> Messages:
    """Single actions, one after another."""
    changes = [clone(feed.changes) for feed in feeds]
    for action, some in enumerate(changes):
        some["action"] = action
    views = [feed.views[slice(*feed.view_offsets)] for feed in feeds]
    return Messages(
        *(joined([feed[i] for feed in feeds]) for i in range(3)),  # type: ignore[call-arg]
        joined(changes),
        *ragged([frame_of(feed) for feed in feeds]),
        *ragged(views),
        *ragged([feed.shot_sightings[slice(*feed.shot_offsets)] for feed in feeds]),
        np.concatenate([feed.rows for feed in feeds]),
        np.concatenate([feed.custom for feed in feeds]),
    )


def mirrored(feed: Messages) -> Messages:
    """The match reflected across the pitch's long axis."""
    places = ("openings", "settled", "outcomes", "sightings", "views", "shot_sightings")
    feed = feed._replace(**{name: clone(getattr(feed, name)) for name in places})
    for values in (
        feed.openings["y"],
        feed.outcomes["end_y"],
        feed.settled["end_y"],
        feed.sightings["y"],
        feed.shot_sightings["y"],
        feed.views[:, 1],
    ):
        values[:] = WIDTH - values
    feed.sightings["vy"] *= -1
    feed.outcomes["bodypart"] = _OTHER_FOOT[feed.outcomes["bodypart"]]
    return feed
