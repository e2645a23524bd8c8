"""Each link of the chain, told the true choices before it. The loss and calibration both read these."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from pitchmamba.models.inputs import CANDIDATE
from pitchmamba.models.location import Mixture
from pitchmamba.models.network import Network
from pitchmamba.pipeline.graphs.batch import Batch


class Link(NamedTuple):
    """Logits and a class (−1 if unknown), or a mixture and a place, or logits and two yes-or-nos."""

    prediction: Tensor | Mixture
    truth: Tensor

    def nll(self, pitch: Tensor) -> Tensor:
        """Summed over the rows whose truth is known."""
        if isinstance(self.prediction, Mixture):
            mass = self.prediction.log_mass(self.truth.nan_to_num(), pitch)
            return -(mass * self.truth[:, 0].isfinite()).sum()
        if self.truth.is_floating_point():
            known = self.truth.isfinite().float()
            return F.binary_cross_entropy_with_logits(
                self.prediction, self.truth.nan_to_num(), known, reduction="sum"
            )
        return F.cross_entropy(self.prediction, self.truth, ignore_index=-1, reduction="sum")


def links(network: Network, batch: Batch) -> dict[str, Link]:
    opening, following = network(batch.frames, batch.endings)
    true, first, second = batch.choices, network.opening_heads, network.ending_heads
    # Unknown choices read as 0, and the links after them are masked.
    kind, receiver, side, actor, next_type = (
        choice.clamp(min=0)
        for choice in (true.type, true.receiver, true.next_side, true.next_actor, true.next_type)
    )
    known = true.receiver >= 0
    result, end = true.result.where(known, -1), true.end.where(known[:, None], torch.nan)
    ended, ending = first.placement(opening.options, kind, receiver)
    started, starting = second.placement(following.options, next_type, actor)
    next_types = second.next_type(following, side[:, None], actor[:, None])[:, 0]

    def given(logits: Tensor, choice: Tensor) -> Tensor:
        return logits.take_along_dim(choice[:, None, None], 1)[:, 0]

    return {
        "type": Link(opening.type, true.type),
        "fate": Link(given(opening.fate, kind), true.receiver.clamp(max=CANDIDATE)),
        "pick": Link(given(opening.pick, kind), (true.receiver - CANDIDATE).clamp(min=-1)),
        "end": Link(ended.place, end),
        "result": Link(first.placement.given_place(ended, ending, end), result),
        "result_marginal": Link(ended.last, result),
        "next_side": Link(following.side, true.next_side),
        "next_actor": Link(given(following.actor, side), true.next_actor),
        "next_type": Link(next_types, true.next_type),
        "next_start": Link(started.place, true.next_start),
        "next_gap": Link(
            second.placement.given_place(started, starting, true.next_start), true.next_gap
        ),
        "next_gap_marginal": Link(started.last, true.next_gap),
        "value": Link(opening.value, true.value),
        "value_chosen": Link(ended.value, true.value),
        "value_after": Link(following.value, true.value),
    }
