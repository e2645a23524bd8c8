"""Continuations sampled from the model's own chain of heads.

Observed positions serve the first action only. From then on players stand at their estimated places,
which follow the sampled actions as they follow real ones. Users' own features keep their first value.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
import torch
from torch import Tensor

from pitchmamba.data import spadl
from pitchmamba.models.heads import Options, Placement
from pitchmamba.models.inputs import CANDIDATE, KEPT, LOST, OURS, PERSON, THEIRS
from pitchmamba.pipeline.features import messages
from pitchmamba.pipeline.features.batch import people_of
from pitchmamba.pipeline.features.labels import GAP_EDGES_S, find
from pitchmamba.pipeline.features.records import (
    NOBODY,
    OPENING,
    PITCH,
    Array,
    Graphs,
    Messages,
    points,
    records,
)
from pitchmamba.pipeline.inference.answers import FirstAnswer, SecondAnswer
from pitchmamba.pipeline.inference.columns import array
from pitchmamba.pipeline.inference.stepper import Stepper
from pitchmamba.pipeline.inspection.reading import Reading
from pitchmamba.pipeline.inspection.tables import SHOT_NAMES
from pitchmamba.pipeline.run.run import Run

_CHUNK = 1000


def roll(
    reading: Reading, actions: Sequence[int], each: int, steps: int, seed: int
) -> pl.DataFrame:
    """``each`` continuations from the opening of each of these actions, which must be in order."""
    return roll_from(
        reading, reading.before(actions), [*map(reading.cue, actions)], each, steps, seed
    )


def roll_from(
    reading: Reading, stepper: Stepper, cues: Sequence[Messages], each: int, steps: int, seed: int
) -> pl.DataFrame:
    """The same from each lane of a stepper, where the action in its cue is about to begin."""
    sampler, lanes, parts = _Sampler(reading.run, seed), np.repeat(np.arange(len(cues)), each), []
    for start in range(0, len(lanes), _CHUNK):
        some = lanes[start : start + _CHUNK]
        feed = messages.together([cues[lane] for lane in some])
        labels = {
            "rollout": start + np.arange(len(some)),
            "from_action_id": reading.match.actions["given_id"].gather(feed.rows),
        }
        parts += [
            pl.DataFrame(labels | step) for step in sampler.play(stepper.fork(some), feed, steps)
        ]
    info, ids = reading.match.info, [*reading.match.players["player_id"], None]
    words = {
        "team_id": (info.home_team_id, info.away_team_id),
        "player_id": ids,
        "type_name": spadl.TYPES,
        "result_name": spadl.RESULTS,
    }
    table = pl.concat(parts).sort("rollout", "step")
    return table.with_columns(
        pl.Series(column, values, pl.String).gather(table[column])
        for column, values in words.items()
    )


class _Outcome(NamedTuple):
    kind: Array
    result: Array
    end: Array
    fate: Array
    receiver: Array


class _Sampler:
    def __init__(self, run: Run, seed: int):
        self.run, self.actions = run, run.featuriser.actions
        self.generator = torch.Generator(run.device).manual_seed(seed)
        self.random = np.random.default_rng(seed)
        # The chain has no link for the body part, so it follows each type's shares in training.
        self.bodyparts = torch.tensor(run.baselines["bodypart"], device=run.device) + 1e-3

    def play(self, stepper: Stepper, feed: Messages, steps: int) -> list[dict[str, Array]]:
        taken, kind = [], None
        for step in range(steps):
            first, now = stepper.begin(feed), feed.openings
            # After the first action, the type was already drawn with its player and place.
            kind = self._draw(first.type) if kind is None else kind
            did, bodypart = (
                self._outcome(first, stepper.graphs, kind),
                self._draw(self.bodyparts[kind]),
            )
            outcomes = messages.outcomes_of(
                self.actions, did.kind, array(bodypart), did.result, did.end, NOBODY
            )
            second = stepper.end(feed._replace(outcomes=outcomes))
            kind, following = self._next(second, stepper.graphs, did, now)
            same_team, known_end = (
                following["team"] == now["team"],
                points(outcomes, "end_x", "end_y"),
            )
            result, end = self.actions.as_the_next_shows(
                did.kind, did.result, known_end, same_team, points(following)
            )
            opening = {
                "time_seconds": "seconds",
                "team_id": "team",
                "player_id": "player",
                "start_x": "x",
                "start_y": "y",
            }
            taken.append(
                {
                    "step": np.full(len(now), step),
                    "possession_id": stepper.graphs.notes["possession"],
                }
                | {column: now[field] for column, field in opening.items()}
                | {
                    "type_name": did.kind,
                    "result_name": result,
                    "end_x": end[:, 0],
                    "end_y": end[:, 1],
                }
            )
            feed = messages.without_positions(feed)
            feed = feed._replace(openings=following, settled=messages.settled_of(result, end))
        return taken

    def _outcome(self, first: FirstAnswer, graphs: Graphs, kind: Tensor) -> _Outcome:
        rows, head = np.arange(len(kind)), self.run.network.opening_heads.placement
        option = self._draw(first.receiver_given_type[rows, kind])
        end, result = self._place_and_class(
            head, first.opening.options, kind, option, "end", "result"
        )
        kinds, fate = array(kind), array(option)
        arrives = self.actions.among(self.actions.passes, kinds) & (fate != LOST)
        node = (fate - CANDIDATE + 1).clip(0)
        receiver = np.where(fate >= CANDIDATE, graphs.spots["player"][rows, node], NOBODY)
        return _Outcome(kinds, np.where(arrives, spadl.SUCCESS, result), end, fate, receiver)

    def _next(
        self, second: SecondAnswer, graphs: Graphs, did: _Outcome, now: Array
    ) -> tuple[Tensor, Array]:
        """The next action's type and opening."""
        rows, people, sides = np.arange(len(now)), people_of(graphs)["player"], array(second.sides)
        failed_pass = self.actions.among(self.actions.passes, did.kind) & (
            did.result != spadl.SUCCESS
        )
        allowed = _next_actors(sides, did.fate, failed_pass, find(people, did.receiver))
        actor = self._draw((second.actor + 1e-9) * torch.from_numpy(allowed).to(self.run.device))
        kind, head = (
            self._draw(second.type_given_actor[rows, actor]),
            self.run.network.ending_heads.placement,
        )
        start, gap = self._place_and_class(
            head, second.following.options, kind, actor, "next_start", "next_gap"
        )
        option = array(actor)
        turns = sides[rows, option] == THEIRS
        start = np.where(turns[:, None], PITCH - start, start)
        wait = np.where(gap == 0, 0, self.random.uniform(GAP_EDGES_S[gap], GAP_EDGES_S[gap + 1]))
        return kind, records(
            OPENING,
            len(rows),
            period=now["period"],
            seconds=now["seconds"] + wait,
            team=now["team"] ^ turns,
            player=np.where(option >= PERSON, people[rows, (option - PERSON).clip(0)], NOBODY),
            x=start[:, 0],
            y=start[:, 1],
        )

    def _place_and_class(
        self, head: Placement, options: Options, kind: Tensor, option: Tensor, *links: str
    ) -> tuple[Array, Array]:
        (placed, hidden), calibration = head(options, kind, option), self.run.calibration
        place = calibration.apply(links[0], placed.place).sample(head.pitch, self.generator)
        chances = calibration.apply(links[1], head.given_place(placed, hidden, place)).softmax(-1)
        return array(place).astype(float), array(self._draw(chances))

    def _draw(self, weights: Tensor) -> Tensor:
        return torch.multinomial(weights + 1e-30, 1, generator=self.generator)[:, 0]


def _next_actors(sides: Array, fate: Array, failed_pass: Array, receiver: Array) -> Array:
    """Who may act next, given what became of the ball. The sampled receiver must."""
    options, fate = np.arange(sides.shape[1]), fate[:, None]
    return np.select(
        [failed_pass[:, None], receiver[:, None] != NOBODY, fate == KEPT, fate == LOST],
        [True, options == PERSON + receiver[:, None], options == PERSON, sides == THEIRS],
        (sides == OURS) & (options != PERSON),
    )


def shot_chance(rollouts: pl.DataFrame) -> float:
    """The share of continuations in which the team that began on the ball shoots."""
    shoots = pl.col("type_name").is_in(SHOT_NAMES) & (
        pl.col("team_id") == pl.col("team_id").first()
    )
    return float(
        rollouts.group_by("rollout").agg(shot=shoots.any()).select(pl.col("shot").mean()).item()
    )
