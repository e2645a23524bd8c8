"""Continuations sampled from the model's own chain of heads.

Observed positions serve the first action only. From then on players stand at their estimated places,
which follow the sampled actions as they follow real ones. Users' own features keep their first value.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl
import torch
from torch import Tensor

from pitchmamba.data import spadl
from pitchmamba.models.heads import Options, Placement
from pitchmamba.models.inputs import CANDIDATE, KEPT, LOST, OURS, PERSON, THEIRS
from pitchmamba.pipeline.graphs import layout
from pitchmamba.pipeline.graphs.batch import endings, people_of, to_device
from pitchmamba.pipeline.graphs.fold import fold
from pitchmamba.pipeline.graphs.labels import GAP_EDGES_S, find
from pitchmamba.pipeline.graphs.layout import LENGTH, NOBODY, WIDTH, Array
from pitchmamba.pipeline.graphs.messages import records
from pitchmamba.pipeline.graphs.state import IS_PASS
from pitchmamba.pipeline.inference.answers import SecondAnswer
from pitchmamba.pipeline.inference.columns import array
from pitchmamba.pipeline.inspection.scenes import Reading, Scenes
from pitchmamba.pipeline.inspection.tables import SHOT_NAMES

_PITCH = np.array([LENGTH, WIDTH])
_CHUNK = 1000


def roll(
    reading: Reading, actions: Sequence[int], each: int, steps: int, seed: int
) -> pl.DataFrame:
    """``each`` continuations from the opening of each of these actions, which must be in order."""
    scenes, rows = reading.scenes(actions), np.repeat(np.arange(len(actions)), each)
    sampler, parts = _Sampler(reading, seed), []
    for start in range(0, len(rows), _CHUNK):
        some = rows[start : start + _CHUNK]
        labels = {
            "rollout": start + np.arange(len(some)),
            "from_action_id": reading.match.actions["given_id"].gather(np.array(actions)[some]),
        }
        parts += [pl.DataFrame(labels | step) for step in sampler.run(scenes.take(some), steps)]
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


class _Sampler:
    def __init__(self, reading: Reading, seed: int):
        self.reading, self.model = reading, reading.run
        self.generator = torch.Generator(self.model.device).manual_seed(seed)
        self.random = np.random.default_rng(seed)
        # The chain has no link for the body part, so it follows each type's shares in training.
        self.bodyparts = (
            torch.tensor(self.model.baselines["bodypart"], device=self.model.device) + 1e-3
        )

    def draw(self, weights: Tensor) -> Tensor:
        return torch.multinomial(weights + 1e-30, 1, generator=self.generator)[:, 0]

    def place_and_class(
        self,
        head: Placement,
        options: Options,
        kind: Tensor,
        option: Tensor,
        links: tuple[str, str],
    ) -> tuple[Array, Tensor]:
        (placed, hidden), calibration = head(options, kind, option), self.model.calibration
        place = calibration.apply(links[0], placed.place).sample(head.pitch, self.generator)
        return array(place).astype(float), calibration.apply(
            links[1], head.given_place(placed, hidden, place)
        ).softmax(-1)

    def run(self, scenes: Scenes, steps: int) -> list[dict[str, Array]]:
        network, rows, taken, kind = self.model.network, np.arange(len(scenes.openings)), [], None
        for step in range(steps):
            graphs, moment, first = self.reading.begin(scenes)
            # After the first action, the type was already drawn with its player and place.
            kind = self.draw(first.type) if kind is None else kind
            receiver = self.draw(first.receiver_given_type[rows, kind])
            end, results = self.place_and_class(
                network.opening_heads.placement,
                first.opening.options,
                kind,
                receiver,
                ("end", "result"),
            )
            now, kinds, fate, result = (
                scenes.openings,
                array(kind),
                array(receiver),
                array(self.draw(results)),
            )
            result = np.where(IS_PASS[kinds] & (fate != LOST), spadl.SUCCESS, result)
            named = np.where(
                fate >= CANDIDATE,
                graphs.spots["player"][rows, (fate - CANDIDATE + 1).clip(0)],
                NOBODY,
            )

            known_result, known_end = layout.as_known(kinds, result, end)
            outcomes = records(
                layout.OUTCOME,
                len(rows),
                type=kinds,
                bodypart=array(self.draw(self.bodyparts[kind])),
                result=known_result,
                end_x=known_end[:, 0],
                end_y=known_end[:, 1],
                recipient=NOBODY,
            )
            fold(
                scenes.state,
                scenes.messages(outcomes),
                self.model.featuriser.settings,
                graphs,
                False,
                True,
            )
            people = people_of(graphs)
            ended = to_device(endings(graphs, people, outcomes["recipient"]), self.model.device)
            second = SecondAnswer(
                network, network.following(moment.state, moment.seen, ended), self.model.calibration
            )
            sides = array(second.sides)
            allowed = _next_actors(
                sides,
                fate,
                IS_PASS[kinds] & (result != spadl.SUCCESS),
                find(people["player"], named),
            )
            actor = self.draw(
                (second.actor + 1e-9) * torch.from_numpy(allowed).to(second.actor.device)
            )
            kind = self.draw(second.type_given_actor[rows, actor])
            start, gaps = self.place_and_class(
                network.ending_heads.placement,
                second.following.options,
                kind,
                actor,
                ("next_start", "next_gap"),
            )
            end = np.where((kinds == spadl.CLEARANCE)[:, None], start, end)

            taken.append(
                {
                    "step": np.full(len(rows), step),
                    "possession_id": graphs.notes["possession"],
                    "time_seconds": now["seconds"],
                    "team_id": now["team"],
                    "player_id": now["player"],
                }
                | {
                    "start_x": now["x"],
                    "start_y": now["y"],
                    "type_name": kinds,
                    "result_name": result,
                    "end_x": end[:, 0],
                    "end_y": end[:, 1],
                }
            )
            option, gap = array(actor), array(self.draw(gaps))
            turns = sides[rows, option] == THEIRS
            player = np.where(
                option >= PERSON, people["player"][rows, (option - PERSON).clip(0)], NOBODY
            )
            start = np.where(turns[:, None], _PITCH - start, start)
            wait = np.where(
                gap == 0, 0, self.random.uniform(GAP_EDGES_S[gap], GAP_EDGES_S[gap + 1])
            )
            scenes = scenes._replace(
                memory=moment.memory,
                openings=records(
                    layout.OPENING,
                    len(rows),
                    period=now["period"],
                    seconds=now["seconds"] + wait,
                    team=now["team"] ^ turns,
                    player=player,
                    x=start[:, 0],
                    y=start[:, 1],
                ),
                settled=records(
                    layout.SETTLED, len(rows), result=result, end_x=end[:, 0], end_y=end[:, 1]
                ),
                frames=[scenes.frames[0][:0]] * len(rows),
                views=[scenes.views[0][:0]] * len(rows),
            )
        return taken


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
