"""Live frames: which action each serves, and how that action sees it."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from pitchmamba.data.match import MAX_PLAYERS
from pitchmamba.data.providers.statsbomb_frames import repair
from pitchmamba.data.tracking.motion import MARGIN_M, STALE_S
from pitchmamba.pipeline.features.records import (
    ACTOR,
    BALL,
    LENGTH,
    NOBODY,
    OPPONENT,
    PITCH,
    SIGHTING,
    TEAMMATE,
    WIDTH,
    Array,
    points,
)
from pitchmamba.pipeline.live import fields
from pitchmamba.pipeline.live.fields import Message
from pitchmamba.pipeline.live.log import Log, Updates
from pitchmamba.pipeline.live.tracking import Frame

#: How many frames wait for an action at most: ten seconds of tracking.
_WAITING = 250


def people(message: Message, key: str, team_of: Callable[[Message], str]) -> list[list[Any]]:
    return [
        [
            None if thing.get("team_id") is None else team_of(thing),
            fields.identifier(thing, "player_id", None),
            bool(thing.get("actor")),
            bool(thing.get("keeper")),
            *fields.place(thing, "x", "y", MARGIN_M),
            *(fields.number(thing, name, -1e5, 1e5, None) for name in ("vx", "vy", "run_m")),
        ]
        for thing in fields.objects(message, key, MAX_PLAYERS)
    ]


def parsed(message: Message, team_of: Callable[[Message], str]) -> Frame:
    seen = people(message, "positions", team_of)
    view = [
        fields.place(corner, "x", "y", 1e3)
        for corner in fields.objects(message, "visible_area", 100)
    ]
    return {
        "clock": fields.clock(message),
        "team_id": None if message.get("team_id") is None else team_of(message),
        "action_id": fields.whole(message, "action_id", 0, 2**53, None),
        "seen": seen,
        "view": view,
    }


def taken_in(log: Log, frame: Frame) -> Updates:
    """A frame goes to the action that it names or that it came too late for. Any other waits."""
    late = frame["action_id"] if frame["team_id"] else None
    if late is None and frame["team_id"] and log.keys and tuple(frame["clock"]) < log.keys[-1][:2]:
        following = log.keys[log.position((frame["clock"][0], frame["clock"][1], -1))][2]
        late = following if _serves(frame, log.action(following)) else None
    if late is not None:
        return {f"action {late}": log.action(late) | {"frame": frame}}
    numbers = [int(name.split()[1]) for name in log.frames]
    stale = dict.fromkeys(list(log.frames)[: 1 - _WAITING])
    return stale | {f"frame {max(numbers, default=0) + 1}": frame}


def given_to(log: Log, action: dict[str, Any], action_id: int) -> Updates:
    """The latest frame that waits and is fresh enough serves an action that has just begun."""
    fresh = [
        name for name, frame in log.frames.items() if frame["team_id"] and _serves(frame, action)
    ]
    if not fresh:
        return {}
    return dict.fromkeys(fresh) | {f"action {action_id}": {"frame": log.frames[fresh[-1]]} | action}


def _serves(frame: Frame, action: Mapping[str, Any]) -> bool:
    (period, seconds), opening = frame["clock"], action["opening"]
    return period == opening["period_id"] and -1e-6 <= opening["time_seconds"] - seconds <= STALE_S


def as_records(
    seen: list[list[Any]], opening: Mapping[str, Any], rows: Mapping[tuple[Any, Any], int]
) -> Array:
    listed = []
    for team, player, acts, keeper, *values in seen:
        kind = BALL if team is None else TEAMMATE if team == opening["team_id"] else OPPONENT
        if kind == TEAMMATE and (acts or player == opening["player_id"] is not None):
            kind = ACTOR
        numbers = (math.nan if value is None else value for value in values)
        listed.append((*numbers, kind, rows.get((team, player), NOBODY), keeper))
    return np.array(listed, SIGHTING)


def sightings(
    action: Mapping[str, Any], rows: Mapping[tuple[Any, Any], int]
) -> tuple[Array, Array]:
    """An action's frame and its view, as the acting team sees them. ``rows`` finds the players."""
    frame, opening = action["frame"], action["opening"]
    seen = as_records(frame["seen"] if _serves(frame, action) else [], opening, rows)
    view = np.array(frame["view"] if len(seen) else (), np.float32).reshape(-1, 2)
    if frame["team_id"] != opening["team_id"]:
        seen["x"], seen["y"] = LENGTH - seen["x"], WIDTH - seen["y"]
        seen["vx"], seen["vy"] = -seen["vx"], -seen["vy"]
        view = PITCH.astype(np.float32) - view
    if len(seen) and (seen["player"] == NOBODY).all() and BALL not in seen["kind"]:
        places, kind, start = (
            points(seen)[None],
            seen["kind"][None],
            (opening["start_x"], opening["start_y"]),
        )
        kind, kept, turned, _ = repair(
            places, kind != OPPONENT, kind == ACTOR, kind >= 0, np.array([[start]])
        )
        if turned[0]:  # as many 360 frames of duels are
            (seen["x"], seen["y"]), seen["kind"] = places[0].T, kind[0]
            view = PITCH.astype(np.float32) - view
        return (seen, view) if kept[0] else (seen[:0], view[:0])
    return seen, view
