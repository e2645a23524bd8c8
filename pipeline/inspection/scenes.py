"""A match as the model went through it, so that any moment can be changed or continued."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch

from pitchmamba.data import Match, PitchMambaError
from pitchmamba.models.mamba import MambaState
from pitchmamba.models.network import Seen
from pitchmamba.models.temporal import Memory
from pitchmamba.pipeline.graphs import layout
from pitchmamba.pipeline.graphs.batch import Context, copied, to_device
from pitchmamba.pipeline.graphs.fold import Messages, fold
from pitchmamba.pipeline.graphs.layout import Array, Graphs, State, empty_graphs
from pitchmamba.pipeline.graphs.messages import joined
from pitchmamba.pipeline.graphs.state import change
from pitchmamba.pipeline.inference.answers import FirstAnswer, SecondAnswer
from pitchmamba.pipeline.inference.moment import Moment, think
from pitchmamba.pipeline.run import Run


class Scenes(NamedTuple):
    """Actions about to begin, each with a state and a memory of its own."""

    state: State
    memory: Memory
    openings: Array
    settled: Array
    frames: list[Array]
    views: list[Array]
    custom: Array

    def take(self, rows: Array) -> "Scenes":
        """Copies of these rows, which can then be changed apart."""
        state = State(*(_rows(array, rows) for array in self.state))
        memory = tuple(MambaState(*(part[rows] for part in layer)) for layer in self.memory)
        frames, views = ([each[row] for row in rows] for each in (self.frames, self.views))
        return Scenes(
            state, memory, self.openings[rows], self.settled[rows], frames, views, self.custom[rows]
        )

    def messages(self, outcomes: Array | None = None) -> Messages:
        outcomes = np.zeros(len(self.openings), layout.OUTCOME) if outcomes is None else outcomes
        ragged = [
            (joined(each), np.cumsum([0, *map(len, each)])) for each in (self.frames, self.views)
        ]
        return Messages(
            self.openings,
            self.settled,
            outcomes,
            np.zeros(0, layout.CHANGE),
            *ragged[0],
            *ragged[1],
        )


class Reading:
    """One match with one run's answers."""

    def __init__(self, run: Run, match: Match):
        self.run, self.match = run, match
        self.prepared = run.featuriser.prepare(match)
        self.batch = run.featuriser.batch(self.prepared.periods())

    @cached_property
    def answers(self) -> tuple[FirstAnswer, SecondAnswer]:
        return self.run.answer(self.batch)

    @cached_property
    def seen(self) -> Seen:
        return self.run.network.see(to_device(self.batch.frames, self.run.device))

    def sequence_start(self, action: int) -> int:
        """Where the memory that reaches this action began."""
        first = max(stretch.first for stretch in self.prepared.periods() if stretch.first <= action)
        cut = self.run.config.model.temporal.memory
        return action - (action - first) % cut if cut else first

    def memories(self, actions: Sequence[int]) -> Memory:
        """The memory just before each of these actions, which must be in order."""
        temporal, tokens, gaps = (
            self.run.network.temporal,
            self.seen.token[None],
            self.batch.frames.gap_s[None].to(self.run.device),
        )
        empty = tuple(
            MambaState(*map(torch.zeros_like, layer))
            for layer in temporal.step(tokens[:, :1], gaps[:, :1], ())[1]
        )
        found, memory, reached = [], empty, 0
        for action in actions:
            if (start := self.sequence_start(action)) > reached:
                memory, reached = empty, start
            if action > reached:
                memory = temporal.step(tokens[:, reached:action], gaps[:, reached:action], memory)[
                    1
                ]
            found.append(memory)
            reached = action
        return tuple(
            MambaState(*map(torch.cat, zip(*layer, strict=True)))
            for layer in zip(*found, strict=True)
        )

    def scenes(self, actions: Sequence[int]) -> Scenes:
        """The match just before each of these actions begins. They must be in order."""
        if self.run.config.model.frame.lags:
            raise PitchMambaError(
                "model.frame.lags: what-ifs, explanations and rollouts need a run with 0."
            )
        feed, states, rows = self.prepared.messages, [], np.array(actions)
        for action in actions:
            states.append(state := copied(self.prepared.state))
            fold(
                state,
                feed._replace(openings=feed.openings[:action]),
                self.run.featuriser.settings,
                empty_graphs(0, 0, False),
                True,
                True,
            )
            for _, leaves, enters in feed.changes[feed.changes["action"] == action].tolist():
                change(state, 0, leaves, enters)
        frames, views = (
            [values[offsets[action] : offsets[action + 1]] for action in actions]
            for values, offsets in (
                (feed.sightings, feed.sighting_offsets),
                (feed.views, feed.view_offsets),
            )
        )
        state = State(*map(joined, zip(*states, strict=True)))
        return Scenes(
            state,
            self.memories(actions),
            feed.openings[rows],
            feed.settled[rows],
            frames,
            views,
            self.prepared.custom[rows],
        )

    def begin(self, scenes: Scenes) -> tuple[Graphs, Moment, FirstAnswer]:
        """Let each scene's action begin, which changes its state."""
        run, size, team = self.run, len(scenes.openings), scenes.openings["team"]
        # One spare node, for a sampled actor who has left the pitch.
        graphs = empty_graphs(size, min(64, self.prepared.nodes + 1), any(map(len, scenes.frames)))
        fold(scenes.state, scenes.messages(), run.featuriser.settings, graphs, True, False)
        zeros = np.zeros(size, np.int64)
        context = Context(
            scenes.custom, self.prepared.teams[np.stack([team, 1 - team], 1)], zeros, zeros
        )
        moment = think(run, graphs, context, scenes.memory)
        return graphs, moment, moment.first_answer(run)


def _rows(array: Array, rows: Array) -> Array:
    return array.view(np.dtype((np.void, array.itemsize)))[rows].view(array.dtype)
