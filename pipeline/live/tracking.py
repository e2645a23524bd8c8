"""Raw tracking in a live feed: frames on one fixed map, with neither direction nor velocities."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pitchmamba.data.tracking import motion
from pitchmamba.pipeline.features.records import PITCH, Array
from pitchmamba.pipeline.live.log import Log, Updates

Frame = dict[str, Any]
_BALL = None, None


def _tracks(frames: Sequence[Frame]) -> tuple[Array, Array, dict[tuple[Any, Any], int]]:
    """Their clocks, their places and each one's column. Only the ball and those with ids are followed."""
    columns = {_BALL: 0}
    seen = [
        (row, columns.setdefault((team, team and player), len(columns)), x, y)
        for row, frame in enumerate(frames)
        for team, player, _, _, x, y, *_ in frame["seen"]
        if player or not team
    ]
    places = np.full((len(frames), len(columns), 2), np.nan)
    for row, column, *place in seen:
        places[row, column] = place
    return np.array([frame["clock"][1] for frame in frames]), places, columns


def _waiting(log: Log, period: int) -> list[Frame]:
    raw = (f for f in log.frames.values() if f["team_id"] is None and f["clock"][0] == period)
    return sorted(raw, key=lambda frame: frame["clock"][1])


def noted(log: Log, frame: Frame, teams: list[str], attacks_right: str | None) -> Updates:
    """Add each player's distance so far to a new frame, and note the direction once a frame shows it."""
    period, known = str(frame["clock"][0]), log.records.get("tracking", {"right": {}, "runs": {}})
    right, runs = dict(known["right"]), dict(known["runs"])
    if attacks_right:
        right[period] = attacks_right
    elif period not in right and len(teams) == 2:
        people = [thing for thing in frame["seen"] if thing[0]]
        places = np.array([[(0, 0), *(thing[4:6] for thing in people)]])
        away = np.array([False, *(thing[0] == teams[1] for thing in people)])
        home, since = motion.home_attacks_right(places, away)
        right |= {period: teams[not home]} if since == 0 and len(people) >= 10 else {}
    latest = _waiting(log, frame["clock"][0])[-1:]
    if latest and latest[0]["clock"][1] < frame["clock"][1]:
        seconds, places, columns = _tracks([*latest, frame])
        for (team, player), step in zip(
            columns, motion.distance_run(seconds, places)[1], strict=True
        ):
            runs[f"{team} {player}"] = runs.get(f"{team} {player}", 0) + float(step)
    for thing in frame["seen"]:
        thing[8] = runs.get(f"{thing[0]} {thing[1]}", 0) if thing[1] else None
    return {"tracking": {"right": right, "runs": runs}}


def frame_for(log: Log, opening: dict[str, Any], until_s: float) -> Frame | None:
    """The last frame up to that time in which the ball has not left the actor, facing his way."""
    period, team = opening["period_id"], opening["team_id"]
    right = log.records.get("tracking", {}).get("right", {}).get(str(period))
    reach = until_s - 2 * motion.STALE_S - motion.VELOCITY_S
    frames = [f for f in _waiting(log, period) if reach <= f["clock"][1] <= until_s + 1e-6]
    if right is None or not frames or until_s - frames[-1]["clock"][1] > motion.STALE_S:
        return None
    seconds, places, columns = _tracks(frames)
    moving = np.dstack([places, motion.velocities(seconds, places, np.arange(len(frames)))])
    now, actor = len(frames) - 1, columns.get((team, opening["player_id"]))
    if actor:
        left = motion.has_left(moving[:, 0], moving[:, actor])
        if not len(held := np.flatnonzero(~left & (seconds >= until_s - motion.STALE_S))):
            return None
        now = held[-1]
    seen = []
    for *who, x, y, _, _, run_m in frames[now]["seen"]:
        column = columns.get((who[0], who[0] and who[1]))
        values = np.array([x, y, np.nan, np.nan]) if column is None else moving[now, column]
        values = values if right == team else (*PITCH, 0, 0) - values
        seen.append([*who, *(None if np.isnan(v) else float(v) for v in values), run_m])
    clock = period, opening["time_seconds"]
    return {"clock": clock, "team_id": team, "action_id": None, "seen": seen, "view": []}
