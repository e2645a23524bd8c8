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
    InventedProviders,
    as_strangers,
    blinded,
    jittered,
    without_line_up,
    without_roles,
)
from pitchmamba.pipeline.training.invented import with_invented_frames

#: Prepared matches are kept up to this size. Any more are read from the cache each time.
KEEP_BYTES = 512 * 2**20
# oneDNN compiles each bfloat16 product anew for each shape, which costs more than the step itself.
# So there, batches are dealt to be alike in size, and filled up to a multiple of this.
_ROUND_TO = 64
_DEAL = 48


class Step(NamedTuple):
    #: This process's periods, by their numbers.
    members: list[int]
    #: What turns its summed loss into its share of the whole batch's mean.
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
        framed = [span for span in self.spans if matches.entries[span[0]].info.frames]
        if config and featuriser.reads_positions and 2 * len(framed) < len(self.spans):
            self.spans += framed * (config.frame_repeats - 1)
        self.lengths = np.array([stop - first for _, first, stop in self.spans])
        self._providers = None
        if config and featuriser.declared.habits:
            samples = [self.prepared(i) for i in range(0, len(matches), -(-len(matches) // 5))]
            self._providers = InventedProviders(featuriser, samples, seed)
        self._costs = self.lengths * [
            1 + (matches.entries[i].info.frames > 0) for i, *_ in self.spans
        ]
        self.per_batch = per_batch or (
            4 if len(self.spans) >= 200 else 2 if len(self.spans) >= 40 else 1
        )

    def __len__(self) -> int:
        return -(-len(self.spans) // self.per_batch)

    def __iter__(self) -> Iterator[Step]:
        for members in self._deal(np.random.default_rng([self.seed, self.epoch])):
            own, scale = (
                members[self.rank :: self.world].tolist(),
                self.world / self.lengths[members].sum(),
            )
            # A process with no share still takes its step, on a period that counts for nothing.
            yield Step(own, scale) if own else Step([int(members[0])], 0.0)

    def batches(self, members: list[int], rounded: bool = False) -> Iterator[Batch]:
        """Periods with positions cost far more than those without, and go apart from them."""
        stretches = [self._stretch(member) for member in members]
        for framed in (True, False):
            alike = [s for s in stretches if bool(len(s.match.messages.sightings)) == framed]
            missing = -sum(s.stop - s.first for s in alike) % _ROUND_TO * rounded
            while missing:
                size = min(missing, alike[0].stop - alike[0].first)
                alike.append(
                    Stretch(alike[0].match, alike[0].first, alike[0].first + size, scored=False)
                )
                missing -= size
            if alike:
                yield self.featuriser.batch(alike)

    def prepared(self, index: int) -> Prepared:
        if index in self._kept:
            return self._kept[index]
        match = self.featuriser.prepare(self.matches[index], targets=True)
        if self._bytes < KEEP_BYTES:
            self._kept[index] = match
            self._bytes += sum(a.nbytes for a in (*match.state, *match.messages, match.labels))
        return match

    def _deal(self, random: np.random.Generator) -> list[np.ndarray]:
        """Shuffle, and then deal each run of periods by cost, back and forth, into batches.

        They are dealt in twos where that is possible, so that two threads get as much each.
        """
        order, batches, twos = random.permutation(len(self.spans)), [], 2 - self.per_batch % 2
        for start in range(0, len(order), _DEAL * self.per_batch):
            hand = order[start : start + _DEAL * self.per_batch]
            hand, count = hand[np.argsort(self._costs[hand])], -(-len(hand) // self.per_batch)
            rounds, seat = np.divmod(np.arange(len(hand)) // twos, count)
            seat = np.where(rounds % 2, count - 1 - seat, seat)
            batches += [hand[seat == number] for number in random.permutation(count)]
        return batches

    def _stretch(self, member: int) -> Stretch:
        index, first, stop = self.spans[member]
        if self.config is None:
            return Stretch(self.prepared(index), first, stop)
        config, random = self.config, np.random.default_rng([self.seed, self.epoch, member])
        match = jittered(
            as_strangers(self.prepared(index), config.strangers, random), config.jitter_m, random
        )
        if random.random() < config.blind:
            match = blinded(match)
        if random.random() < config.no_line_up:
            match = without_line_up(match, self.featuriser)
        elif config.no_roles and random.random() < config.no_roles:
            match = without_roles(match)
        if self._providers:
            period = match.messages.openings["period"][first]
            match = self._providers.logging(match, config.rewritten, random)
            first, stop = np.searchsorted(
                match.messages.openings["period"], [period, period + 1]
            ).tolist()
        if (
            config.invented_frames
            and random.random() < config.invented_frames
            and not len(match.messages.sightings)
        ):
            match = with_invented_frames(match, random)
        mirrored = random.random() < config.mirror and self._may_mirror
        return Stretch(
            match, first, stop, mirrored, random.integers(walks.TABLES, size=stop - first)
        )
