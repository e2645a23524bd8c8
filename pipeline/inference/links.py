"""Each head's prediction beside its truth. The loss and calibration both read these."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from pitchmamba.models.network import Network
from pitchmamba.pipeline.features.batch import Batch
from pitchmamba.pipeline.features.heads import CLASS, NUMBER, PLACE, Head
from pitchmamba.pipeline.features.records import LENGTH, NOBODY, WIDTH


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
    told, true = network.told(batch.frames, batch.endings, batch.choices), batch.choices

    def truth(head: Head) -> Tensor:
        label = true[head.label]
        for earlier in (true[name] for name in head.given if not true[name].is_floating_point()):
            if head.kind == CLASS:
                label = label.where(earlier != NOBODY, NOBODY)
            else:
                label = label.where(earlier[:, None] != NOBODY, torch.nan)
        return label

    return {head.name: Link(head, told[head.name], truth(head)) for head in heads}
