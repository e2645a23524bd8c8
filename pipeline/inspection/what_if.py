"""Changes to one moment: move or remove players, set the score, or fix the action's type."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from pitchmamba.data import PitchMambaError, spadl
from pitchmamba.data.errors import unknown
from pitchmamba.models.layers import MASKED
from pitchmamba.pipeline.features.messages import frame_of, with_frames
from pitchmamba.pipeline.features.records import (
    LENGTH,
    NOBODY,
    OPPONENT,
    WIDTH,
    Array,
    Messages,
    State,
    clone,
)
from pitchmamba.pipeline.features.state import PRIOR_ACTIONS
from pitchmamba.pipeline.inspection.reading import Reading
from pitchmamba.pipeline.inspection.situation import KINDS, Situation, situation

Place = tuple[float, float]


def _is(frame: Array, spot: Array) -> Array:
    if spot["player"] != NOBODY:
        return frame["player"] == spot["player"]
    return (frame["x"] == spot["x"]) & (frame["y"] == spot["y"]) & (frame["kind"] == spot["kind"])


def remove_player(state: State, lane: int, cue: Messages, spot: Array) -> Messages:
    """Change the state in place, and return the action's new cue."""
    if spot["player"] != NOBODY:
        state.players["on_pitch"][lane, spot["player"]] = 0
    return with_frames(cue, [frame_of(cue)[~_is(frame_of(cue), spot)]])


def move_player(state: State, lane: int, cue: Messages, spot: Array, place: Place) -> Messages:
    """An observed player moves in the frame. For any other, all that is known of his place moves."""
    if not (len(place) == 2 and 0 <= place[0] <= LENGTH and 0 <= place[1] <= WIDTH):
        raise PitchMambaError(
            f"move: {place} is not on the pitch, which is {LENGTH:g} by {WIDTH:g} m."
        )
    if spot["observed"]:
        frame = clone(frame_of(cue))
        moved = _is(frame, spot)
        frame["x"][moved], frame["y"][moved] = place
        return with_frames(cue, [frame])
    player = state.players[lane, spot["player"]]
    for axis, value in zip("xy", place, strict=True):
        step = (value - spot[axis]) * (-1 if spot["kind"] == OPPONENT else 1)
        player[f"sum_{axis}"] += step * (player["placed"] + PRIOR_ACTIONS) * (player["placed"] > 0)
        player[f"received_{axis}"] += step * player["received"]
        player[f"recent_{axis}"] += step
        player[f"last_{axis}"] += step
    return cue


def what_if(
    reading: Reading,
    base: Situation,
    move: Mapping[object, Place],
    remove: Sequence[object],
    lead: int | None,
    type: str | None,
) -> Situation:
    action = base.happened["row"]
    stepper, cue, spots = (
        reading.just_before(action),
        reading.cue(action),
        reading.batch.graphs.spots[action],
    )
    places = {base.node(player): place for player, place in move.items()}
    for node in map(base.node, remove):
        cue = remove_player(stepper.state, 0, cue, spots[node])
    for node, place in places.items():
        cue = move_player(stepper.state, 0, cue, spots[node], place)
    if lead is not None:
        stepper.state.teams["goals"][0, cue.openings["team"][0]] += lead - base.happened["lead"]
    answer = stepper.begin(cue)
    if type is not None:
        if type not in spadl.TYPES:
            raise unknown("type", type, dict.fromkeys(spadl.TYPES, ""))
        logits = answer.opening.type * 0 + MASKED
        logits[:, spadl.TYPES.index(type)] = 0
        answer = replace(answer, opening=answer.opening._replace(type=logits))
    changed = situation(reading, stepper.graphs, answer, 0, base.happened | {"receiver_node": None})
    if type is not None:  # the value must follow from the type too
        score, concede = answer.value_given_choices[0].tolist()
        changed = replace(changed, p_score=score, p_concede=concede)

    # Anonymous nodes are numbered by distance, so each gets back the name that it had before.
    old = {
        (kind, *map(np.float32, places.get(node, (x, y)))): name
        for node, kind, name, x, y in base.players.select("node", "kind", "name", "x", "y").rows()
    }
    rows = changed.players.select("player_id", "kind", "name", "x", "y").rows()
    names = [
        name if key or kind not in KINDS[1:3] else old.get((kind, *map(np.float32, (x, y))), name)
        for key, kind, name, x, y in rows
    ]
    return replace(
        changed,
        title=f"What if: {base.title}",
        players=changed.players.with_columns(name=pl.Series(names)),
    )
