"""Epochs of batches, each a pure function of the seed, the epoch and its number."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pitchmamba.data import Dataset
from pitchmamba.pipeline.features import walks
from pitchmamba.pipeline.features.batch import Batch, Prepared, Stretch
from pitchmamba.pipeline.features.featuriser import Featuriser
from pitchmamba.pipeline.run.config import TrainerConfig
from pitchmamba.pipeline.training.augment import (
    as_strangers,
    blinded,
    jittered,
    without_line_up,
    without_roles,
)

#: Prepared matches are kept up to this size. Any more are read from the cache each time.
KEEP_BYTES = 512 * 2**20
# oneDNN compiles each bfloat16 product anew for each shape, which costs more than the step itself.
# So batches are dealt to be alike in size, and filled up to a multiple of this.
_ROUND_TO = 64
_DEAL = 48


class Step(NamedTuple):
    batch: Batch
    #: What turns this process's summed loss into its share of the whole batch's mean.
    scale: float


class Periods:
    """The periods of some matches. With ``config`` they are shuffled and augmented for training."""

    def __init__(
        self,
        matches: Dataset,
        featuriser: Featuriser,
        per_batch: int | None,
        config: TrainerConfig | None = None,
        seed: int = 0,
    ):
        self.matches, self.featuriser = matches, featuriser
        self.config, self.seed = config, seed
        self.epoch, self.rank, self.world = 0, 0, 1
        self._may_mirror = featuriser.is_symmetric
        self._kept: dict[int, Prepared] = {}
        self._bytes = 0
        self.spans = [
            (i, s.first, s.stop) for i in range(len(matches)) for s in self.prepared(i).periods()
        ]
        self.lengths = np.array([stop - first for _, first, stop in self.spans])
        self.per_batch = per_batch or max(1, min(3, len(self.spans) // 40))

    def __len__(self) -> int:
        return -(-len(self.spans) // self.per_batch)

    def __iter__(self) -> Iterator[Step]:
        for members in self._deal(np.random.default_rng([self.seed, self.epoch])):
            stretches = [self._stretch(member) for member in members[self.rank :: self.world]]
            # A process with no share still takes its step, on filler alone.
            model = stretches[0] if stretches else self._stretch(members[0])
            missing = (
                -sum(s.stop - s.first for s in stretches) % _ROUND_TO if stretches else _ROUND_TO
            )
            while missing:
                size = min(missing, model.stop - model.first)
                stretches.append(
                    Stretch(model.match, model.first, model.first + size, scored=False)
                )
                missing -= size
            yield Step(self.featuriser.batch(stretches), self.world / self.lengths[members].sum())

    def prepared(self, index: int) -> Prepared:
        if index in self._kept:
            return self._kept[index]
        match = self.featuriser.prepare(self.matches[index], targets=True)
        if self._bytes < KEEP_BYTES:
            self._kept[index] = match
            self._bytes += sum(a.nbytes for a in (*match.state, *match.messages, match.labels))
        return match

    def _deal(self, random: np.random.Generator) -> list[np.ndarray]:
        """Shuffle, and then deal each run of periods by length, back and forth, into batches."""
        order, batches = random.permutation(len(self.spans)), []
        for start in range(0, len(order), _DEAL * self.per_batch):
            hand = order[start : start + _DEAL * self.per_batch]
            hand, count = hand[np.argsort(self.lengths[hand])], -(-len(hand) // self.per_batch)
            rounds, seat = np.divmod(np.arange(len(hand)), count)
            seat = np.where(rounds % 2, count - 1 - seat, seat)
            batches += [hand[seat == number] for number in random.permutation(count)]
        return batches

    def _stretch(self, member: int) -> Stretch:
        index, first, stop = self.spans[member]
        if self.config is None:
            return Stretch(self.prepared(index), first, stop)
        random = np.random.default_rng([self.seed, self.epoch, member])
        match = as_strangers(self.prepared(index), self.config.strangers, random)
        match = jittered(match, self.config.jitter_m, random)
        if random.random() < self.config.blind:
            match = blinded(match)
        if random.random() < self.config.no_line_up:
            match = without_line_up(match, self.featuriser)
        elif self.config.no_roles and random.random() < self.config.no_roles:
            match = without_roles(match)
        mirrored = random.random() < self.config.mirror and self._may_mirror
        tables = random.integers(walks.TABLES, size=stop - first)
        return Stretch(match, first, stop, mirrored, tables)
