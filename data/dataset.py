"""A set of matches in order of kick-off, read from the cache one at a time."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from pitchmamba.data import cache
from pitchmamba.data.errors import PitchMambaError, unknown
from pitchmamba.data.feed import Feed, Reading, Source
from pitchmamba.data.match import Match, MatchInfo


@dataclass(frozen=True)
class Entry:
    """A match, and the source that holds its raw feed."""

    info: MatchInfo
    source: Source
    #: Its place among the source's feeds.
    position: int
    stored: Path | Match
    #: Which of several data sets it was given in.
    data_set: int = 0

    def load(self) -> Match:
        match = cache.read_match(self.stored) if isinstance(self.stored, Path) else self.stored
        return replace(match or self._converted_again(), info=self.info)

    def _converted_again(self) -> Match:
        """For a file of the cache that is lost or damaged. Its neighbours are mended too."""
        assert isinstance(self.stored, Path)
        if cache.source_folders([self.source]) != [self.stored.parent]:
            raise PitchMambaError(f"{self.info.origin}: the file has changed since it was loaded.")
        for position, feed in enumerate(self.source.feeds()):
            entry = self.stored.with_name(str(position))
            if not cache.read_match(entry) and (match := feed.convert()):
                cache.write_match(entry, cache.packed(match))
        match = cache.read_match(self.stored)
        assert match is not None
        return match


@dataclass(frozen=True)
class Dataset:
    """Matches in order of kick-off and then id. Iterating reads one match at a time."""

    entries: tuple[Entry, ...]
    #: What the user asked for, as names and absolute paths; empty for data in memory.
    names: tuple[str, ...] = ()
    #: Matches that are listed but have no actions.
    skipped: tuple[str, ...] = ()
    #: The cause for each file, or copy of a match, that was given and not read.
    left_out: dict[str, str] = field(default_factory=dict)
    #: Every file that was read.
    inputs: frozenset[Path] = frozenset()
    #: Whose ids the user said that the tables hold.
    provider: str | None = None

    @classmethod
    def of(cls, match: Match) -> "Dataset":
        """One match that is already in memory, without its raw feed."""
        return cls((Entry(match.info, Reading(iter, ((),)), 0, match),))

    def __len__(self) -> int:
        return len(self.entries)

    def __iter__(self) -> Iterator[Match]:
        return (entry.load() for entry in self.entries)

    def __getitem__(self, index: int) -> Match:
        return self.entries[index].load()

    def __repr__(self) -> str:
        return f"Dataset({self.label}: {len(self)} matches)"

    @property
    def label(self) -> str:
        return ", ".join(self.names) or "the data"

    @property
    def infos(self) -> list[MatchInfo]:
        return [entry.info for entry in self.entries]

    @property
    def repairs(self) -> dict[str, int]:
        """How many rows were dropped or repaired, by cause."""
        total = Counter({"listed match without events skipped": len(self.skipped)})
        for info in self.infos:
            total.update(info.repairs)
        return dict((+total).most_common())

    def match(self, game_id: object) -> Match:
        """The match with this id, or else ``provider:id``, or this title."""
        found = [
            e for e in self.entries if str(game_id) in (e.info.game_id, e.info.key, e.info.title)
        ]
        if len(found) > 1:
            raise PitchMambaError(
                f"{game_id} could be any of {', '.join(e.info.key for e in found[:5])}."
            )
        if not found:
            raise unknown("match", game_id, {info.game_id: info.title for info in self.infos})
        return found[0].load()

    def subset(self, entries: Iterable[Entry]) -> "Dataset":
        return replace(self, entries=tuple(entries))

    def with_feeds(self) -> Iterator[tuple[Match, Feed]]:
        """Each match with its raw feed, source by source."""
        for source in {id(entry.source): entry.source for entry in self.entries}.values():
            wanted = {entry.position: entry for entry in self.entries if entry.source is source}
            for position, feed in zip(range(max(wanted) + 1), source.feeds(), strict=False):
                if position in wanted:
                    yield wanted[position].load(), feed
