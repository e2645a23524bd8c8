"""StatsBomb's frames as positions, turned so that the acting team plays left to right."""

from typing import Any

import numpy as np
import polars as pl
from msgspec import Struct
from numpy.typing import NDArray

from pitchmamba.data import spadl
from pitchmamba.data.match import KINDS, POSITIONS, from_rows
from pitchmamba.data.providers.facts import ident
from pitchmamba.data.providers.statsbomb_actions import LENGTH, WIDTH
from pitchmamba.data.providers.statsbomb_events import Location, Standing

Array = NDArray[Any]
_PITCH = np.array([spadl.LENGTH_M, spadl.WIDTH_M])
_ACTOR, _TEAMMATE, _OPPONENT = map(KINDS.index, ("actor", "teammate", "opponent"))
#: Players further off the pitch than this are errors of the camera's calibration.
MARGIN_M = 6.0
#: A frame whose actor stands further than this from the action belongs to another event.
_ACTOR_WITHIN_M = 12.0
_SAME_SPOT_M = 0.3


class Seen(Struct, gc=False):
    location: Location
    teammate: bool
    actor: bool = False
    keeper: bool = False


class Frame(Struct, gc=False):
    event_uuid: str
    freeze_frame: list[Seen] | None = None
    visible_area: list[float] | None = None


def frame_tables(
    actions: pl.DataFrame, frames: dict[str, Frame]
) -> tuple[pl.DataFrame, pl.DataFrame, dict[str, int]]:
    """The positions, the visible areas, and the counts of repairs.

    Each frame is repaired from itself and the action's start alone. Duels and take-ons are the
    ones that face the wrong way, so an unrepaired frame would give the action's type away.
    """
    found = ((row, frames.get(event)) for row, event in enumerate(actions["original_event_id"]))
    shown = {row: frame for row, frame in found if frame and frame.freeze_frame}
    if not shown:
        return pl.DataFrame(), pl.DataFrame(), {}
    # One row for each frame, padded to the most players.
    rows, people = np.array(list(shown)), [frame.freeze_frame or [] for frame in shown.values()]
    sizes = np.array([len(seen) for seen in people])
    real = np.arange(sizes.max()) < sizes[:, None]
    values = np.zeros((*real.shape, 5))
    values[real] = [
        (*p.location[:2], p.teammate, p.actor, p.keeper) for seen in people for p in seen
    ]
    places, (ours, acts, keeper) = _metres(values[..., :2]), np.moveaxis(values[..., 2:] > 0, -1, 0)
    start = actions.select("start_x", "start_y").to_numpy()[rows, None]

    kind, kept, turned, swapped = repair(places, ours, acts, real, start)
    each = np.arange(len(rows))
    inside = (np.abs(places - _PITCH / 2) <= _PITCH / 2 + MARGIN_M).all(-1)
    frame, who = np.nonzero(real & inside & kept[:, None])
    positions = {
        "action_id": rows[frame],
        "kind": pl.Series(KINDS).gather(kind[frame, who]),
        "keeper": keeper[frame, who],
        "x": places[frame, who, 0],
        "y": places[frame, who, 1],
    }
    areas = [frame.visible_area or [] for frame in shown.values()]
    frame = np.repeat(each, [len(area) // 2 for area in areas])
    corners = _metres(
        np.array([v for area in areas for v in area[: len(area) // 2 * 2]]).reshape(-1, 2)
    )
    corners = np.where(turned[frame, None], _PITCH - corners, corners)
    views = pl.DataFrame({"action_id": rows[frame], "x": corners[:, 0], "y": corners[:, 1]})
    repairs = {
        "360 frame far from its action dropped": (~kept).sum(),
        "360 frame facing the other way turned": turned.sum(),
        "360 frame with the opponent's team flags swapped": swapped.sum(),
        "360 player far off the pitch dropped": (real & ~inside)[kept].sum(),
    }
    return pl.DataFrame(positions), views.filter(kept[frame]), repairs


def repair(places: Array, ours: Array, acts: Array, real: Array, start: Array) -> tuple[Array, ...]:
    """Mend frames (frames, players, …) in place. Returns each player's kind, and whether each frame
    is kept, was turned, and had its teams swapped."""

    def gaps(to: Array, among: Array) -> Array:
        return np.where(among, np.linalg.norm(places - to, axis=-1), np.inf)

    def actors() -> Array:
        return np.where(acts.any(1, keepdims=True), acts, ours)

    direct, opposite = (gaps(to, actors()).min(1) for to in (start, _PITCH - start))
    kept = np.minimum(direct, opposite) <= _ACTOR_WITHIN_M
    turned = kept & (opposite < direct)
    places[turned] = _PITCH - places[turned]
    # A turned frame whose actor stands on the very spot is that of the opponent in the duel.
    swapped = turned & (opposite < _SAME_SPOT_M)
    ours[swapped], acts[swapped] = ~ours[swapped] & real[swapped], False

    each, kind = np.arange(len(places)), np.where(ours, _TEAMMATE, _OPPONENT)
    actor, has_actor, to_start = gaps(start, actors()).argmin(1), actors().any(1), gaps(start, real)
    kind[each[has_actor], actor[has_actor]] = _ACTOR
    # In turned frames the opponent has the action's exact place. The two change places, which
    # keeps their distance as it is in any other frame.
    rival = to_start.argmin(1)
    trade = each[turned & has_actor & ~ours[each, rival] & (to_start[each, rival] < _SAME_SPOT_M)]
    pair = np.stack([actor[trade], rival[trade]])
    places[trade, pair] = places[trade, pair[::-1]]

    return kind, kept, turned, swapped


def shot_frames(actions: pl.DataFrame, shots: dict[str, list[Standing]]) -> pl.DataFrame:
    """Everyone in view of each shot but the player who takes it."""
    taken = actions.filter(pl.col("type_id").is_in(spadl.SHOTS))
    rows = [
        (
            action,
            "teammate" if p.teammate else "opponent",
            p.player and ident(p.player.id),
            spadl.role_id(p.position and p.position.name) == spadl.GOALKEEPER,
            *_metres(np.array(p.location[:2])).tolist(),
        )
        for action, event in taken["action_id", "original_event_id"].rows()
        for p in shots.get(event, ())
        if p.location
    ]
    return from_rows(rows, POSITIONS)


def _metres(yards: Array) -> Array:
    yards = yards - 0.05  # the centre of a cell, as for events
    return np.stack([yards[..., 0] / LENGTH, 1 - yards[..., 1] / WIDTH], -1) * _PITCH
