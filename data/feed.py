"""What a provider's reader offers: sources that hold raw feeds, which convert to matches."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from pitchmamba.data.match import Match


@dataclass(frozen=True)
class Moment:
    """The instant at which an action begins or ends."""

    action_id: int
    original_event_id: str | None
    period_id: int
    time_seconds: float
    ended: bool


class Feed(Protocol):
    """One match as its provider wrote it. A feed is pickled to the process that converts it."""

    @property
    def game_id(self) -> str: ...

    def convert(self) -> Match | None:
        """The match, or None if it has no actions."""

    def cut(self, moment: Moment) -> "Feed":
        """The feed as it stood at the moment, for the leakage audit.

        Nothing later remains: no events, frames, substitutions, cards or final score. If the
        action has only begun, its type and outcome are falsified, and its opening is kept.
        """


class Source(Protocol):
    """Files that are read together, and cached together by their content.

    A source is a frozen dataclass. Its fields other than paths are part of the cache key.
    """

    @property
    def files(self) -> tuple[Path, ...]:
        """Every file that the matches depend on; none for data in memory, which is not cached."""

    def feeds(self) -> Iterator[Feed]: ...
