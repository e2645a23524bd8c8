"""StatsBomb 360 frames as positions, turned so that the acting team plays left to right."""

from collections import Counter
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from pitchmamba.data import spadl
from pitchmamba.data.match import KINDS

_PITCH = np.array([spadl.LENGTH_M, spadl.WIDTH_M])
#: Players further off the pitch than this are errors of the camera's calibration.
MARGIN_M = 6.0
#: A frame whose actor stands further than this from the action belongs to another event.
_ACTOR_WITHIN_M = 12.0
_SAME_SPOT_M = 0.3


def frame_tables(
    actions: pl.DataFrame, frames: list[dict[str, Any]]
) -> tuple[pl.DataFrame, pl.DataFrame, dict[str, int]]:
    """The positions, the visible areas, and the counts of repairs.

    Each frame is repaired from itself and the action's start alone. Duels and take-ons are the
    ones that face the wrong way, so an unrepaired frame would give the action's type away.
    """
    by_event = {frame["event_uuid"]: frame for frame in frames}
    repairs: Counter[str] = Counter()
    people, corners = [], []
    for action, event, *start in actions.select(
        "action_id", "original_event_id", "start_x", "start_y"
    ).rows():
        if not (frame := by_event.get(event)) or not frame["freeze_frame"]:
            continue
        seen = frame["freeze_frame"]
        places, view = (
            _metres([p["location"][:2] for p in seen]),
            _metres(frame.get("visible_area") or []),
        )
        ours, keeper, acts = np.array(
            [(p["teammate"], p["keeper"], p["actor"]) for p in seen], bool
        ).T
        flagged = places[acts if acts.any() else ours]
        direct, opposite = (
            np.linalg.norm(flagged - to, axis=1).min(initial=np.inf)
            for to in (start, _PITCH - start)
        )
        if min(direct, opposite) > _ACTOR_WITHIN_M:
            repairs["360 frame far from its action dropped"] += 1
            continue
        if opposite < direct:
            places, view = _PITCH - places, _PITCH - view
            repairs["360 frame facing the other way turned"] += 1
        # A turned frame whose actor stands on the very spot is that of the opponent in the duel.
        if opposite < min(direct, _SAME_SPOT_M):
            ours, acts = ~ours, acts & False
            repairs["360 frame with the opponent's team flags swapped"] += 1
        kind = np.where(ours, KINDS.index("teammate"), KINDS.index("opponent"))
        gaps = np.linalg.norm(places - start, axis=1)
        if (mine := acts if acts.any() else ours).any():
            actor = np.where(mine, gaps, np.inf).argmin()
            kind[actor] = KINDS.index("actor")
            # In turned frames the opponent has the action's exact place. The two change places,
            # which keeps their distance as it is in any other frame.
            if (
                opposite < direct
                and not ours[rival := gaps.argmin()]
                and gaps[rival] < _SAME_SPOT_M
            ):
                places[[actor, rival]] = places[[rival, actor]]
        inside = (np.abs(places - _PITCH / 2) <= _PITCH / 2 + MARGIN_M).all(1)
        repairs["360 player far off the pitch dropped"] += int((~inside).sum())
        people.append(np.column_stack([np.full(len(seen), action), kind, keeper, places])[inside])
        corners.append(np.column_stack([np.full(len(view), action), view]))
    positions = pl.DataFrame(
        np.concatenate(people or [np.empty((0, 5))]),
        ["action_id", "kind", "keeper", "x", "y"],
        orient="row",
    )
    views = pl.DataFrame(
        np.concatenate(corners or [np.empty((0, 3))]), ["action_id", "x", "y"], orient="row"
    )
    return (
        positions.with_columns(kind=pl.Series(KINDS).gather(positions["kind"].cast(int))),
        views,
        dict(repairs),
    )


def _metres(points: list[Any]) -> NDArray[np.float64]:
    yards = np.array(points, float).reshape(-1, 2) - 0.05  # the centre of a cell, as for events
    return np.column_stack([yards[:, 0] / 120, 1 - yards[:, 1] / 80]) * _PITCH
