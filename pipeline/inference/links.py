"""Each head's prediction beside its truth. The loss and calibration both read these."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from pitchmamba.models.heads import Opening
from pitchmamba.models.inputs import Choices
from pitchmamba.models.network import Network, Seen
from pitchmamba.pipeline.features.batch import Batch
from pitchmamba.pipeline.features.heads import CLASS, NUMBER, PLACE, Head
from pitchmamba.pipeline.features.records import LENGTH, NOBODY, WIDTH
from pitchmamba.pipeline.inference.aims import meant_for


class Link(NamedTuple):
    """The truth is −1 or NaN in the rows that are not scored."""

    head: Head
    prediction: Any
    truth: Tensor

    def nll(self) -> Tensor:
        """Summed over the rows."""
        if self.head.kind == CLASS:
            return F.cross_entropy(
                self.prediction, self.truth, ignore_index=NOBODY, reduction="sum"
            )
        known, truth = self.truth.isfinite(), self.truth.nan_to_num()
        if self.head.kind == PLACE:
            mass = self.prediction.log_mass(truth, truth.new_tensor([LENGTH, WIDTH]))
            return -(mass * known[:, 0]).sum()
        if self.head.kind == NUMBER:
            return ((self.prediction - truth).square() * known).sum() / 2
        return F.binary_cross_entropy_with_logits(
            self.prediction, truth, known.float(), reduction="sum"
        )


def links(network: Network, heads: Sequence[Head], batch: Batch) -> dict[str, Link]:
    opening, following, seen = network(batch.frames, batch.endings)
    true = batch.choices | (_with_aims(opening, seen, batch.choices) if network.chances else {})
    told = network.told(opening, following, seen, true)

    def truth(head: Head) -> Tensor:
        label = true[head.label]
        for earlier in (true[name] for name in head.given if not true[name].is_floating_point()):
            if head.kind == CLASS:
                label = label.where(earlier != NOBODY, NOBODY)
            else:
                label = label.where(earlier[:, None] != NOBODY, torch.nan)
        return label

    return {head.name: Link(head, told[head.name], truth(head)) for head in heads}


def _with_aims(opening: Opening, seen: Seen, true: Choices) -> Choices:
    """A failed pass that names no target is given a sample of whom it was meant for."""
    draw = (seen.nodes.place[:, 0].sum(1) * 37 + true["end"].nan_to_num().sum(1) * 61).frac()
    meant = meant_for(opening, seen.nodes, true["end"], draw)
    option = true["option"].where((true["unaimed"] == 0) | (meant == NOBODY), meant + 1)
    return {"option": option, "aim": (option - 1).clamp(min=NOBODY)}
