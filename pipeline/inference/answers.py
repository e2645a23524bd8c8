"""Calibrated answers to both questions, with each link's earlier links summed out.

Sums over classes are exact. Places, results and gaps are summed over the pairs of type and player
whose chance is not negligible, and each pair fades in, so answers never jump.

F frames, T types, C candidates, O options.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pitchmamba.data import spadl
from pitchmamba.models.chances import PENALTY
from pitchmamba.models.heads import Following, Opening, Options, Placed, Placement
from pitchmamba.models.inputs import CANDIDATE
from pitchmamba.models.network import Seen
from pitchmamba.pipeline.features.batch import Batch, to_device
from pitchmamba.pipeline.features.heads import CLASS, YES_NO
from pitchmamba.pipeline.features.records import Array, Graphs
from pitchmamba.pipeline.inference.places import Places
from pitchmamba.pipeline.run.calibration import Calibration
from pitchmamba.pipeline.run.hardware import keep_freed_memory
from pitchmamba.pipeline.run.run import Run

#: A pair is negligible below this share of the likeliest pair's chance. The second question has far
#: more pairs, so its medians, which care little for tails, make do with the likelier ones.
FINE, ROUGH = 3e-3, 0.05


def _softmax(logits: Tensor) -> Tensor:
    """Over the last of three axes. torch is far quicker at it when that short axis is in the middle."""
    return logits.mT.softmax(1).mT


class _Pairs(NamedTuple):
    """The pairs worth evaluating, sorted by frame."""

    rows: Tensor
    chosen: tuple[Tensor, Tensor]  # the type and the option
    placed: Placed
    anchor: Tensor
    negligible: float

    @classmethod
    def evaluate(
        cls, head: Placement, options: Options, negligible: float, *chances: Tensor
    ) -> "_Pairs":
        """Those that count in any of ``chances``, each (F, T, O) or with fewer types."""
        wanted = torch.zeros_like(chances[0], dtype=torch.bool)
        for each in chances:
            wanted[:, : each.shape[1]] |= each > negligible * each.amax((1, 2), keepdim=True)
        rows, kind, option = wanted.nonzero(as_tuple=True)
        return cls(
            rows, (kind, option), head.many(options, rows, kind, option), options.anchor, negligible
        )

    def weights(self, chances: Tensor) -> Tensor:
        kind, option = self.chosen
        chance = chances[self.rows, kind.clamp(max=chances.shape[1] - 1), option] * (
            kind < chances.shape[1]
        )
        floor = self.negligible * chances.amax((1, 2))[self.rows]
        weight = torch.minimum(chance, 2 * (chance - floor)).clamp(min=0)
        return weight / self.total(weight)[self.rows]

    def total(self, values: Tensor) -> Tensor:
        return values.new_zeros(len(self.anchor), *values.shape[1:]).index_add_(
            0, self.rows, values
        )

    def places(self, chances: Tensor, link: str, calibration: Calibration) -> Places:
        mixture = calibration.apply(link, self.placed.place)
        return Places.of(self.rows, self.weights(chances), mixture, self.anchor)

    def classes(self, chances: Tensor, link: str, calibration: Calibration) -> Tensor:
        given = calibration.apply(link, self.placed.last).T.softmax(0).T
        return self.total(given * self.weights(chances)[:, None])


def _targets(run: Run, calibration: Calibration, outputs: dict[str, Tensor]) -> dict[str, Tensor]:
    """Users' targets by their heads' names: chances, or numbers."""
    kinds = {head.name: head.kind for head in run.featuriser.declared.targets}
    read = {CLASS: lambda logits: logits.softmax(-1), YES_NO: torch.sigmoid}
    return {
        name: read.get(kinds[name], torch.clone)(calibration.apply(name, values))
        for name, values in outputs.items()
    }


@dataclass
class FirstAnswer:
    """What will the player on the ball do?"""

    run: Run
    opening: Opening
    seen: Seen
    calibration: Calibration

    @classmethod
    def of(cls, run: Run, opening: Opening, seen: Seen) -> "FirstAnswer":
        return cls(run, opening, seen, run.calibration)

    @property
    def targets(self) -> dict[str, Tensor]:
        return _targets(self.run, self.calibration, self.opening.targets)

    @cached_property
    def type(self) -> Tensor:
        """(F, T)"""
        return self._logits("type").softmax(-1)

    @cached_property
    def receiver_given_type(self) -> Tensor:
        """(F, T, CANDIDATE + C)"""
        fate = _softmax(self._logits("fate"))
        return torch.cat([fate[..., :CANDIDATE], fate[..., CANDIDATE:] * self._pick], -1)

    @cached_property
    def joint(self) -> Tensor:
        return self.type[..., None] * self.receiver_given_type

    @cached_property
    def pass_receiver(self) -> Tensor:
        """(F, C), given a pass or cross completed to a candidate."""
        completed = self._logits("fate")[:, self._open].log_softmax(-1)[..., CANDIDATE]
        kinds = (self._logits("type")[:, self._open] + completed).softmax(-1)
        return (kinds[..., None] * self._pick[:, self._open]).sum(1)

    @cached_property
    def end(self) -> Places:
        return self._pairs.places(self.joint, "end", self.calibration)

    @cached_property
    def pass_end(self) -> Places:
        return self._pairs.places(self._given_pass, "end", self.calibration)

    @cached_property
    def result(self) -> Tensor:
        return self._pairs.classes(self.joint, "result_marginal", self.calibration)

    @cached_property
    def value(self) -> Tensor:
        """(F, 2): scoring and conceding."""
        return self._logits("value").sigmoid()

    @cached_property
    def value_given_choices(self) -> Tensor:
        """The same, summed over the choices of type and receiver, so that it follows a fixed type."""
        given = self.calibration.apply("value_chosen", self._pairs.placed.value).sigmoid()
        return self._pairs.total(given * self._pairs.weights(self.joint)[:, None])

    @cached_property
    def _pick(self) -> Tensor:
        return _softmax(self._logits("pick"))

    @cached_property
    def _given_pass(self) -> Tensor:
        return (
            self._logits("type")[:, self._open].softmax(-1)[..., None]
            * self.receiver_given_type[:, self._open]
        )

    @cached_property
    def _pairs(self) -> _Pairs:
        head, options = self.run.network.opening_heads.placement, self.opening.options
        return _Pairs.evaluate(head, options, FINE, self.joint, self._given_pass)

    @property
    def _open(self) -> slice:
        return slice(len(self.run.featuriser.actions.open_passes))

    def _logits(self, link: str) -> Tensor:
        return self.calibration.apply(link, getattr(self.opening, link))


@dataclass
class SecondAnswer:
    """What happens next?"""

    run: Run
    following: Following
    #: Of the actions that have ended.
    graphs: Graphs
    calibration: Calibration
    negligible: float = FINE

    @classmethod
    def of(cls, run: Run, following: Following, graphs: Graphs) -> "SecondAnswer":
        return cls(run, following, graphs, run.calibration)

    @property
    def targets(self) -> dict[str, Tensor]:
        return _targets(self.run, self.calibration, self.following.targets)

    @cached_property
    def side(self) -> Tensor:
        """(F, 2): the same team, and the other."""
        return self.calibration.apply("next_side", self.following.side).softmax(-1)

    @cached_property
    def actor(self) -> Tensor:
        """(F, O)"""
        given = self.calibration.apply("next_actor", self.following.actor).softmax(-1)
        return (self.side[..., None] * given).sum(1)

    @cached_property
    def sides(self) -> Tensor:
        """(F, O): the side of each option."""
        return (self.following.actor[:, 1] > self.following.actor[:, 0]).long()

    @cached_property
    def type_given_actor(self) -> Tensor:
        """(F, O, T)"""
        sides = self.sides
        options = torch.arange(sides.shape[1], device=sides.device).expand_as(sides)
        logits = self.run.network.ending_heads.next_type(self.following, sides, options)
        return self.calibration.apply("next_type", logits).softmax(-1)

    @cached_property
    def joint(self) -> Tensor:
        """(F, T, O)"""
        return (self.actor[..., None] * self.type_given_actor).mT

    @cached_property
    def type(self) -> Tensor:
        return self.joint.sum(-1)

    @cached_property
    def start(self) -> Places:
        return self._pairs.places(self.joint, "next_start", self.calibration)

    @cached_property
    def gap(self) -> Tensor:
        """(F, bins)"""
        return self._pairs.classes(self.joint, "next_gap_marginal", self.calibration)

    @cached_property
    def value(self) -> Tensor:
        """(F, 2). A goal that has happened is worth exactly 1, and an unknown result either way."""
        if (landing := self.following.landing) is None:
            return self.calibration.apply("value_after", self.following.value).sigmoid()
        outcomes, device = self.graphs.endings, landing.completes.device
        success, own_goal = (
            torch.as_tensor(outcomes["result"][:, [r]], device=device)
            for r in (spadl.SUCCESS, spadl.OWNGOAL)
        )
        unknown = torch.as_tensor(outcomes["result_unknown"][:, None].copy(), device=device)
        value = torch.lerp(*self.values_either_way, success + unknown * self.xpass[:, None])
        goal = success * torch.as_tensor(self._is("shots")[:, None], device=device)
        return torch.cat([goal, own_goal], 1) + value * (1 - goal - own_goal)

    @cached_property
    def values_either_way(self) -> tuple[Tensor, Tensor]:
        """Had the action failed with this end, and had it succeeded."""
        landing = self.following.landing
        lost, complete = (
            self.calibration.apply("value_after", v) for v in (landing.if_lost, landing.if_complete)
        )
        return lost.sigmoid(), complete.sigmoid()

    @cached_property
    def xpass(self) -> Tensor:
        """(F), as if every action were a pass."""
        return self.calibration.apply("xpass", self.following.landing.completes).sigmoid()[:, 0]

    @cached_property
    def given_the_choice(self) -> dict[str, Array]:
        """``xg`` and ``xpass``, which are NaN for other actions, and in a run without their heads."""
        if self.following.landing is None:
            return dict.fromkeys(
                ("xg", "xpass"), np.full(len(self.graphs.notes), np.nan, np.float32)
            )
        logits = self.following.shot.completes
        xg = self.calibration.apply("xg", logits).where(logits != PENALTY, PENALTY).sigmoid()[:, 0]
        return {
            "xg": np.where(self._is("shots"), xg.cpu().numpy(), np.float32("nan")),
            "xpass": np.where(self._is("passes"), self.xpass.cpu().numpy(), np.float32("nan")),
        }

    def _is(self, group: str) -> Array:
        actions = self.run.featuriser.actions
        return actions.among(getattr(actions, group), self.graphs.endings["type"].argmax(1))

    @cached_property
    def rough(self) -> "SecondAnswer":
        """The same with fewer pairs, for the start's point and the gap's median."""
        rough = replace(self, negligible=ROUGH)
        rough.joint = self.joint
        return rough

    @cached_property
    def _pairs(self) -> _Pairs:
        head, options = self.run.network.ending_heads.placement, self.following.options
        return _Pairs.evaluate(head, options, self.negligible, self.joint)


@torch.no_grad()
def answers(run: Run, batch: Batch) -> tuple[FirstAnswer, SecondAnswer]:
    keep_freed_memory()
    opening, following, seen = run.network(*to_device(batch[:2], run.device))
    return FirstAnswer.of(run, opening, seen), SecondAnswer.of(run, following, batch.graphs)


@torch.no_grad()
def first_answer(run: Run, batch: Batch) -> FirstAnswer:
    keep_freed_memory()
    network, frames = run.network, to_device(batch.frames, run.device)
    seen = network.see(frames)
    return FirstAnswer.of(run, network.opening(network.remember(seen, frames), seen), seen)
