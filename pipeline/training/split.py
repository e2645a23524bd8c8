"""Which matches train, which validate and which test, and recognising them later."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from pitchmamba.data import Dataset, MatchInfo, PitchMambaError
from pitchmamba.pipeline.config import SplitConfig

TRAIN, VALIDATION, TEST, NEW = "train", "validation", "test", "new"


@dataclass(frozen=True)
class Member:
    """A match of a split, with enough to know it again under other ids or when unfinished."""

    part: str
    key: str
    fingerprint: str
    teams: list[str]
    kickoff: str | None

    @classmethod
    def of(cls, info: MatchInfo, part: str) -> "Member":
        return cls(
            part, info.key, info.fingerprint, [info.home_team_id, info.away_team_id], info.kickoff
        )

    @property
    def provider(self) -> str:
        return self.key.partition(":")[0]


@dataclass(frozen=True)
class Split:
    members: tuple[Member, ...]
    #: What earlier weights that this run started from were trained or calibrated on.
    inherited: tuple[Member, ...] = ()

    def part_of(self, info: MatchInfo) -> str:
        """The part that this match, or one with the same first actions, was in."""
        keys = [info.fingerprint]
        if info.kickoff:  # ids alone are not enough: any table may have a game 1
            keys.append(f"{info.key} {info.kickoff} {[info.home_team_id, info.away_team_id]}")
        return next((self._parts[key] for key in keys if key in self._parts), NEW)

    def select(self, dataset: Dataset, *parts: str) -> Dataset:
        return dataset.subset(e for e in dataset.entries if self.part_of(e.info) in parts)

    def count(self, part: str) -> int:
        return sum(member.part == part for member in self.members)

    @property
    def providers(self) -> set[str]:
        return {member.provider for member in self.members}

    @cached_property
    def _parts(self) -> dict[str, str]:
        parts = {}
        # Later entries win, so a match that was ever fitted on is never reported as held out.
        for part in (TEST, VALIDATION, TRAIN):
            for m in (*self.members, *self.inherited):
                if m.part == part:
                    parts[m.fingerprint] = parts[f"{m.key} {m.kickoff} {m.teams}"] = part
        return parts


def make_split(dataset: Dataset, config: SplitConfig, inherited: Iterable[Member] = ()) -> Split:
    infos, earlier = dataset.infos, Split((), tuple(m for m in inherited if m.part != TEST))
    _refuse_copies(infos)
    parts = _named_parts(infos, config)
    rest = [info for info in infos if info.key not in parts]
    if config.validation_from or config.test_from:
        parts |= {info.key: _part_by_date(info, config) for info in rest}
        rest = [info for info in rest if parts[info.key] == TRAIN]
    # Whichever held-out part is still empty takes its share of the latest matches.
    given = set(parts.values())
    shares = [config.train, config.validation * (VALIDATION not in given)]
    total = sum(shares) if TEST in given else 1 - config.validation * (VALIDATION in given)
    train, fitted = (
        math.floor(len(rest) * s / (total or 1) + 1e-9) for s in (shares[0], sum(shares))
    )
    for number, info in enumerate(rest):
        parts[info.key] = TRAIN if number < train else VALIDATION if number < fitted else TEST
    for info in infos:
        if parts[info.key] != TRAIN and earlier.part_of(info) != NEW:
            raise PitchMambaError(
                f"{info.origin}: match {info.game_id} would be held out, but the weights in init "
                "were already fitted on it. Train from scratch, or hold out other matches."
            )
    split = Split(tuple(Member.of(info, parts[info.key]) for info in infos), earlier.inherited)
    counts = [split.count(part) for part in (TRAIN, VALIDATION, TEST)]
    wants_test = config.train + config.validation < 1 - 1e-9
    if not all(counts if wants_test else counts[:2]):
        raise PitchMambaError(
            f"{dataset.label}: too few matches to split. {len(infos)} would give {counts[0]} for "
            f"training, {counts[1]} for validation and {counts[2]} for testing, and each part "
            "needs one. Add matches, or set split.train and split.validation."
        )
    return split


def _refuse_copies(infos: list[MatchInfo]) -> None:
    seen: dict[str, MatchInfo] = {}
    for info in infos:
        if (first := seen.setdefault(info.fingerprint, info)) is not info:
            raise PitchMambaError(
                f"{info.origin}: match {info.game_id} has the same actions as match "
                f"{first.game_id} in {first.origin}. Remove one, or it could be tested on its copy."
            )


def _named_parts(infos: list[MatchInfo], config: SplitConfig) -> dict[str, str]:
    parts: dict[str, str] = {}
    for part in (VALIDATION, TEST):
        for setting, field in (("matches", "game_id"), ("competitions", "competition")):
            for name in getattr(config, f"{part}_{setting}"):
                if not (
                    found := [info for info in infos if name in (getattr(info, field), info.key)]
                ):
                    raise PitchMambaError(f"split.{part}_{setting}: {name} is not in the data.")
                if any(parts.setdefault(info.key, part) != part for info in found):
                    raise PitchMambaError(f"split.{part}_{setting}: {name} also validates.")
    return parts


def _part_by_date(info: MatchInfo, config: SplitConfig) -> str:
    if info.kickoff is None:
        raise PitchMambaError(f"{info.origin}: match {info.game_id} has no date to be split by.")
    if config.test_from and info.kickoff >= config.test_from:
        return TEST
    return (
        VALIDATION if config.validation_from and info.kickoff >= config.validation_from else TRAIN
    )
