"""Changes to one moment: move, remove or replace players, set the score, or fix the action's type."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from pitchmamba.data import Match, PitchMambaError, spadl
from pitchmamba.data.errors import unknown
from pitchmamba.models.layers import MASKED
from pitchmamba.pipeline.features.messages import frame_of, with_frames
from pitchmamba.pipeline.features.records import (
    LENGTH,
    NOBODY,
    OPPONENT,
    WIDTH,
    Array,
    Graphs,
    Messages,
    State,
    clone,
)
from pitchmamba.pipeline.features.state import PRIOR_ACTIONS
from pitchmamba.pipeline.features.vocabulary import is_called
from pitchmamba.pipeline.inference.answers import FirstAnswer
from pitchmamba.pipeline.inference.prospects import prospects
from pitchmamba.pipeline.inference.stepper import Stepper
from pitchmamba.pipeline.inspection.reading import Reading
from pitchmamba.pipeline.inspection.situation import KINDS, Situation, situation

Place = tuple[float, float]


class Change(NamedTuple):
    """Players are named as in ``Situation.node``, and those who replace them as the run knows them."""

    move: Mapping[object, Place]
    remove: Sequence[object]
    replace: Mapping[object, object]
    lead: int | None
    type: str | None


class Changed(NamedTuple):
    situation: Situation
    #: What it takes to go on from there: the stepper and the cue as the action is about to begin.
    stepper: Stepper
    cue: Messages
    answer: FirstAnswer
    graphs: Graphs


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


def what_if(reading: Reading, base: Situation, change: Change) -> Changed:
    action, run = base.happened["row"], reading.run
    stepper, cue, spots = (
        reading.just_before(action),
        reading.cue(action),
        reading.batch.graphs.spots[action],
    )
    places = {base.node(player): place for player, place in change.move.items()}
    for node in map(base.node, change.remove):
        cue = remove_player(stepper.state, 0, cue, spots[node])
    for node, place in places.items():
        cue = move_player(stepper.state, 0, cue, spots[node], place)
    for old, new in change.replace.items():
        row = player_row(reading.match, old)
        stepper.state.players["identity"][0, row] = run.vocabulary.find(new, reading.match)
    if change.lead is not None:
        goals = change.lead - base.happened["lead"]
        stepper.state.teams["goals"][0, cue.openings["team"][0]] += goals
    before = stepper.fork()
    answer = _of_type(stepper.begin(cue), change.type)
    found, unknown_end = (
        prospects(answer, stepper.graphs),
        {"receiver_node": None, "option": NOBODY},
    )
    changed = situation(reading, stepper.graphs, answer, found, 0, base.happened | unknown_end)
    if change.type is not None:  # the value must follow from the type too
        by_options = (found.p_chosen[0] @ found.expected[0]).tolist()
        covered = found.p_chosen[0].sum() > 0.5 and run.network.chances
        score, concede = by_options if covered else answer.value_given_choices[0].tolist()
        changed = replace(changed, p_score=score, p_concede=concede)
    changed = _named_as_before(changed, base, places)
    changed = replace(changed, title=f"What if: {base.title}", changes=base.against(changed))
    return Changed(changed, before, cue, answer, stepper.graphs)


def player_row(match: Match, given: object) -> int:
    """By his id or name."""
    people = match.players["player_id", "name"].rows()
    rows = [row for row, (key, name) in enumerate(people) if is_called(given, key, name)]
    if len(rows) != 1:
        raise unknown("single player called", given, {key: name or "" for key, name in people})
    return rows[0]


def _of_type(answer: FirstAnswer, name: str | None) -> FirstAnswer:
    if name is None:
        return answer
    if name not in spadl.TYPES:
        raise unknown("type", name, dict.fromkeys(spadl.TYPES, ""))
    logits = answer.opening.type * 0 + MASKED
    logits[:, spadl.TYPES.index(name)] = 0
    return replace(answer, opening=answer.opening._replace(type=logits))


def _named_as_before(changed: Situation, base: Situation, places: Mapping[int, Place]) -> Situation:
    """Anonymous nodes are numbered by distance, so each gets back the name that it had."""
    old = {
        (kind, *map(np.float32, places.get(node, (x, y)))): name
        for node, kind, name, x, y in base.players.select("node", "kind", "name", "x", "y").rows()
    }
    rows = changed.players.select("player_id", "kind", "name", "x", "y").rows()
    names = pl.Series(
        [
            name
            if key or kind not in KINDS[1:3]
            else old.get((kind, *map(np.float32, (x, y))), name)
            for key, kind, name, x, y in rows
        ]
    )
    passes = pl.when(pl.col("node") > 0).then(names.gather(changed.options["node"]))
    return replace(
        changed,
        players=changed.players.with_columns(name=names),
        options=changed.options.with_columns(name=passes),
    )
