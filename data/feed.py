"""What a provider's reader offers: sources that hold raw feeds, which convert to matches."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import polars as pl

from pitchmamba.data import spadl
from pitchmamba.data.files import File, expecting
from pitchmamba.data.match import Match, MatchInfo


@dataclass(frozen=True)
class Cut:
    """The instant at which an action begins or ends."""

    action_id: int
    original_event_id: str | None
    #: How many earlier actions came from the same raw event.
    part: int
    period_id: int
    time_seconds: float
    ended: bool

    @classmethod
    def at(cls, match: Match, action: int, ended: bool) -> "Cut":
        row = match.actions.row(action, named=True)
        event = row["original_event_id"]
        part = match.actions["original_event_id"][:action].to_list().count(event) if event else 0
        return cls(action, event, part, row["period_id"], row["time_seconds"], ended)


class Feed(Protocol):
    """One match as its provider wrote it. A feed is pickled to the process that converts it."""

    @property
    def info(self) -> MatchInfo: ...

    def convert(self) -> Match | None:
        """The match, or None if it has no actions."""

    def cut(self, at: Cut) -> "Feed":
        """The feed as it stood at that instant, for the leakage audit.

        Nothing later remains: no events, frames, substitutions, cards or final score. If the
        action has only begun, its type and outcome are falsified, and its opening is kept.
        """


class Source(Protocol):
    """What is read together, and cached together by its content.

    A source is a frozen dataclass. Its fields are part of the cache key.
    """

    @property
    def files(self) -> tuple[File, ...]:
        """Every file that the matches depend on; none for data in memory, which is not cached."""

    @property
    def several(self) -> bool:
        """Whether it may hold many matches, which are then converted side by side."""

    def feeds(self) -> Iterator[Feed]: ...


@dataclass(frozen=True, eq=False)
class Frame:
    """A data frame, which stands wherever the file of a table can."""

    table: Any
    place: Path = Path("the data frame")
    name: Path = Path("1")

    def __str__(self) -> str:
        return str(self.place)


Item = File | Frame


@dataclass(frozen=True, eq=False)
class Reading:
    """A source: a provider's function, and the files and facts to call it with."""

    read: Callable[..., Iterator[Feed]]
    #: The events come first. A partner that is not at hand is None.
    parts: tuple[Any, ...]
    facts: dict[str, Any] = field(default_factory=dict)
    several: bool = False

    @property
    def files(self) -> tuple[File, ...]:
        parts = [part for part in self.parts if part is not None]
        return tuple(parts) if all(isinstance(part, File) for part in parts) else ()

    def feeds(self) -> Iterator[Feed]:
        with expecting("match data", self.parts[0]):
            yield from self.read(*self.parts, **self.facts)


def falsified(row: pl.DataFrame) -> pl.DataFrame:
    """A SPADL row with the same opening, and another type and outcome."""
    changed = row.with_columns(
        type_id=pl.col("type_id") == 0,
        result_id=pl.col("result_id") != spadl.SUCCESS,
        bodypart_id=pl.col("bodypart_id") == 0,
        end_x=(pl.col("start_x") + 37) % spadl.LENGTH_M,
        end_y=(pl.col("start_y") + 23) % spadl.WIDTH_M,
    )
    return changed.cast(row.schema)
