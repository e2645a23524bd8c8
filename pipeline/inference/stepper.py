"""The model, one action at a time. Live feeds, what-ifs, explanations and rollouts all step with it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pitchmamba.data import Match
from pitchmamba.models.mamba import MambaState
from pitchmamba.models.network import Seen
from pitchmamba.models.temporal import Memory
from pitchmamba.pipeline.features.batch import Context, mapped, to_device
from pitchmamba.pipeline.features.messages import only_changes
from pitchmamba.pipeline.features.records import (
    Array,
    Graphs,
    Messages,
    State,
    clone,
    copied,
    joined,
    taken,
)
from pitchmamba.pipeline.inference.answers import FirstAnswer, SecondAnswer
from pitchmamba.pipeline.run.run import Run

# An encoder that looks back needs all its graphs to be of one size.
_MOST_NODES = 64


@dataclass
class Stepper:
    """One match, in as many lanes as ``state`` has rows. Each lane is a course that it could take."""

    run: Run
    state: State
    #: The identities of the home and the away team.
    teams: Array
    #: Gives the match's tables, for users' features of players.
    tables: Callable[[], Match]
    memory: Memory = ()
    #: The graphs of the action under way, one for each lane.
    graphs: Any = None
    _thought: tuple[Tensor, Seen] | None = None
    _trail: tuple[Graphs, Array, Array] | None = None

    @property
    def lanes(self) -> int:
        return len(self.state.match)

    def fork(self, lanes: Array | None = None) -> "Stepper":
        """A copy that goes its own way: of these lanes, between two actions; or of all, at any time."""
        if lanes is None:
            return replace(self, state=copied(self.state))
        state = State(*(taken(part, lanes) for part in self.state))
        memory = mapped(lambda part: part[torch.as_tensor(lanes)], self.memory)
        return Stepper(self.run, state, self.teams, self.tables, memory)

    @staticmethod
    def side_by_side(steppers: Sequence["Stepper"]) -> "Stepper":
        """The lanes of several, of the same match, between two actions."""
        state = State(*map(joined, zip(*(each.state for each in steppers), strict=True)))
        model = max((each.memory for each in steppers), key=len)
        memories = [each.memory or mapped(torch.zeros_like, model) for each in steppers]
        layers = zip(*memories, strict=True)
        memory = tuple(MambaState(*map(torch.cat, zip(*layer, strict=True))) for layer in layers)
        first = steppers[0]
        return Stepper(first.run, state, first.teams, first.tables, memory)

    def change(self, changes: Array) -> None:
        """Players leave and enter, in a single lane."""
        self.run.featuriser.fold(self.state, only_changes(changes))

    def begin(self, feed: Messages) -> FirstAnswer:
        """One action begins in each lane. The outcomes in ``feed`` are not read."""
        self.graphs, seen, steps, gap_s = self._see(feed, ends=False)
        state = self.remember(seen.token[:, None], steps[:, None], gap_s[:, None])[:, 0]
        self._thought = state, seen
        return FirstAnswer.of(self.run, self.run.network.opening(state, seen), seen)

    def end(self, feed: Messages) -> SecondAnswer:
        """The actions under way end with the outcomes in ``feed``."""
        assert self._thought is not None, "No action has begun."
        featuriser, graphs = self.run.featuriser, self.graphs
        self.graphs = graphs._replace(
            endings=np.zeros_like(graphs.endings),
            taken=clone(graphs.taken),
            notes=graphs.notes.copy(),
        )
        featuriser.fold(self.state, feed, self.graphs, begins=False)
        endings = to_device(featuriser.endings(self.graphs), self.run.device)
        return SecondAnswer.of(
            self.run, self.run.network.following(*self._thought, endings), self.graphs
        )

    def advance(self, feed: Messages, known: tuple[Tensor, ...] | None = None) -> Tensor:
        """Take a single lane through whole actions in one pass. Returns its state at each.

        ``known`` gives their tokens, steps and gaps, where an earlier pass has made them.
        """
        if known is None:
            _, seen, *clock = self._see(feed, ends=True)
            known = seen.token, *clock
        else:
            self.run.featuriser.fold(self.state, feed)
        self.graphs = self._thought = None
        return self.remember(*(part[None] for part in known))[0]

    def _see(self, feed: Messages, ends: bool) -> tuple[Graphs, Seen, Tensor, Tensor]:
        featuriser, network, size = self.run.featuriser, self.run.network, len(feed.openings)
        back = network.encoder.looks_back
        nodes = _MOST_NODES if back else featuriser.count_nodes(self.state, feed)
        graphs = featuriser.empty_graphs(size, nodes, bool(back or len(feed.sightings)))
        featuriser.fold(self.state, feed, graphs, ends=ends)
        shown, rows, custom = graphs, feed.rows, feed.custom
        if back:
            shown, rows, custom = self._after_trail(graphs, rows, custom, back)
        match = self.tables() if featuriser.declared.own("node") else None
        # A user's feature must not take one action's lanes for one crowded frame.
        parts = np.split(np.arange(len(rows)), self.lanes if match else 1)
        contexts = [Context(rows[some], custom[some], self.teams, match) for some in parts]
        frames = to_device(featuriser.frames(shown, contexts), self.run.device)
        seen: tuple[Seen, Tensor, Tensor] = network.see(frames), frames.steps, frames.gap_s
        seen = mapped(lambda part: part[-size:], seen) if back else seen
        return graphs, seen[0], seen[1], seen[2]

    def _after_trail(self, graphs: Graphs, rows: Array, custom: Array, back: int) -> Any:
        """These graphs after those of the actions before, which the encoder also reads."""
        if self._trail:
            earlier, *rest = self._trail
            graphs = Graphs(*map(joined, zip(earlier, graphs, strict=True)))
            rows, custom = map(np.concatenate, zip(rest, (rows, custom), strict=True))
        self._trail = mapped(lambda part: part[-back:], (graphs, rows, custom))
        return graphs, rows, custom

    def remember(self, tokens: Tensor, steps: Tensor, gap_s: Tensor) -> Tensor:
        """Move each lane's memory on by its tokens (lanes, actions, width), and return its states."""
        network = self.run.network
        remembered, self.memory = network.temporal.step(tokens, steps, gap_s, self.memory)
        return network.settle(remembered)
