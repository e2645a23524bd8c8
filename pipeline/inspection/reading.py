"""A match as the model went through it, so that any moment can be changed or continued."""

from collections.abc import Mapping, Sequence
from functools import cached_property

from pitchmamba.data import Match, PitchMambaError
from pitchmamba.models.inputs import Frames
from pitchmamba.models.network import Seen
from pitchmamba.pipeline.features import messages
from pitchmamba.pipeline.features.batch import to_device
from pitchmamba.pipeline.features.records import Array, Messages, copied
from pitchmamba.pipeline.inference.answers import FirstAnswer, SecondAnswer
from pitchmamba.pipeline.inference.prospects import Prospects, chosen, prospects
from pitchmamba.pipeline.inference.stepper import Stepper
from pitchmamba.pipeline.run.hardware import keep_freed_memory
from pitchmamba.pipeline.run.run import Run


class Reading:
    """One match with one run's answers. Actions are named by their rows."""

    def __init__(self, run: Run, match: Match, identities: Mapping[int, int] | None = None):
        """``identities`` gives other ones to some rows of the match's players."""
        keep_freed_memory()
        self.run, self.match = run, match
        self.prepared = run.featuriser.prepare(match)
        for row, identity in (identities or {}).items():
            self.prepared.state.players["identity"][0, row] = identity
        self.batch = run.featuriser.batch(self.prepared.periods())
        self._latest: tuple[int, Stepper] | None = None

    @cached_property
    def frames(self) -> Frames:
        return to_device(self.batch.frames, self.run.device)

    @cached_property
    def seen(self) -> Seen:
        return self.run.network.see(self.frames)

    @cached_property
    def answers(self) -> tuple[FirstAnswer, SecondAnswer]:
        network, endings = self.run.network, to_device(self.batch.endings, self.run.device)
        state = network.remember(self.seen, self.frames)
        return (
            FirstAnswer.of(self.run, network.opening(state, self.seen), self.seen),
            SecondAnswer.of(
                self.run, network.following(state, self.seen, endings), self.batch.graphs
            ),
        )

    @cached_property
    def prospects(self) -> Prospects:
        return prospects(self.answers[0], self.batch.graphs)

    @cached_property
    def chosen(self) -> Array:
        return chosen(self.answers[0], self.batch)

    def cue(self, action: int) -> Messages:
        """One action's messages, less its changes of players, which ``before`` has made."""
        feed = messages.part(self.prepared.messages, action, action + 1)
        return feed._replace(changes=messages.NO_CHANGES)

    def just_before(self, action: int) -> Stepper:
        if self._latest is None or self._latest[0] != action:
            self._latest = action, self.before([action])
        return self._latest[1].fork()

    def before(self, actions: Sequence[int]) -> Stepper:
        """One lane for each of these actions, which must be in order, as it is about to begin."""
        if self.run.network.encoder.looks_back:
            raise PitchMambaError(
                "model.frame.lags: what-ifs, explanations and rollouts need a run with 0."
            )
        feed, lanes, reached = self.prepared.messages, [], 0
        stepper = Stepper(
            self.run, copied(self.prepared.state), self.prepared.teams, lambda: self.match
        )
        known = self.seen.token, self.frames.steps, self.frames.gap_s
        for action in actions:
            if action > reached:
                some = tuple(part[reached:action] for part in known)
                stepper.advance(messages.part(feed, reached, action), some)
            lanes.append(stepper.fork())
            lanes[-1].change(feed.changes[feed.changes["action"] == action])
            reached = action
        return Stepper.side_by_side(lanes)
