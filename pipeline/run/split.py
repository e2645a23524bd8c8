"""Which matches train, which validate and which test, and recognising them later."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from pitchmamba.data import Dataset, MatchInfo, PitchMambaError
from pitchmamba.data.match import NO_PROVIDER
from pitchmamba.pipeline.run.config import SplitConfig

TRAIN, VALIDATION, TEST, NEW = "train", "validation", "test", "new"
#: Data sets of fewer matches than this are split together, as one.
_FEW = 10


@dataclass(frozen=True)
class Member:
    """A match of a split, with enough to know it again under other ids or when unfinished."""

    part: str
    key: str
    fingerprint: str
    teams: list[str]
    kickoff: str | None
    id_space: str
    data_set: int = 0

    @classmethod
    def of(cls, info: MatchInfo, part: str, data_set: int = 0) -> "Member":
        teams = [info.home_team_id, info.away_team_id]
        return cls(part, info.key, info.fingerprint, teams, info.kickoff, info.id_space, data_set)

    @property
    def provider(self) -> str:
        return self.key.partition(":")[0]

    @property
    def marks(self) -> list[str]:
        """Any of these shows that two matches are one. Short ids do not: any table has a game 1."""
        game_id, teams = self.key.partition(":")[2], sorted(self.teams)
        marks = [self.fingerprint]
        marks += [f"{self.key} {self.kickoff} {teams}"] if self.kickoff else []
        return marks + [f"{game_id} {teams}"] * bool(re.search(r"\d{6}|^DFL-", game_id))


@dataclass(frozen=True)
class Split:
    members: tuple[Member, ...]
    #: What earlier weights that this run started from were trained or calibrated on.
    inherited: tuple[Member, ...] = ()

    def member(self, info: MatchInfo) -> Member | None:
        """This match, by whatever route it has come."""
        return next(filter(None, map(self._by_mark.get, Member.of(info, NEW).marks)), None)

    def part_of(self, info: MatchInfo) -> str:
        return member.part if (member := self.member(info)) else NEW

    def with_known_ids(self, dataset: Dataset) -> Dataset:
        """A table that names no provider has the ids of the run's, if it holds a match of the run's.

        So does one whose provider is given as ``spadl``. In any other, everyone is a stranger.
        """
        tables = [m.id_space for m in self.members if m.provider == NO_PROVIDER]
        spaces = {NO_PROVIDER: tables[0]} if tables else {}
        for info in (info for info in dataset.infos if info.table):
            member = self.member(info)
            if member and info.home_team_id in member.teams:
                spaces.setdefault(info.table, member.id_space)
        return dataset.subset(
            replace(e, info=replace(e.info, table=spaces.get(e.info.id_space, e.info.table)))
            for e in dataset.entries
        )

    def select(self, dataset: Dataset, *parts: str) -> Dataset:
        return dataset.subset(e for e in dataset.entries if self.part_of(e.info) in parts)

    def count(self, part: str) -> int:
        return sum(member.part == part for member in self.members)

    @cached_property
    def providers(self) -> set[str]:
        return {member.provider for member in self.members}

    @cached_property
    def _by_mark(self) -> dict[str, Member]:
        # Later entries win, so a match that was ever fitted on is never reported as held out.
        return {
            mark: member
            for part in (TEST, VALIDATION, TRAIN)
            for member in (*self.inherited, *self.members)
            if member.part == part
            for mark in member.marks
        }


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
    sizes = Counter(entry.data_set for entry in dataset.entries)
    sets = {e.info.key: (e.data_set + 1) * (sizes[e.data_set] >= _FEW) for e in dataset.entries}
    for data_set in set(sets.values()):
        own = [info for info in rest if sets[info.key] == data_set]
        train, fitted = (
            math.floor(len(own) * s / (total or 1) + 1e-9) for s in (shares[0], sum(shares))
        )
        for number, info in enumerate(own):
            parts[info.key] = TRAIN if number < train else VALIDATION if number < fitted else TEST
    for info in infos:
        if parts[info.key] not in (TRAIN, before := earlier.part_of(info)) and before != NEW:
            raise PitchMambaError(
                f"{info.origin}: match {info.game_id} would be held out, but the weights in init "
                "were already fitted on it. Train from scratch, or hold out other matches."
            )
    members = (Member.of(info, parts[info.key], sets[info.key]) for info in infos)
    split = Split(tuple(members), earlier.inherited)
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
