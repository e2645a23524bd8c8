"""A set of matches in order of kick-off, read from the cache one at a time."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path

from tqdm.auto import tqdm

from pitchmamba.data import cache
from pitchmamba.data.errors import PitchMambaError, unknown
from pitchmamba.data.feed import Feed, Source
from pitchmamba.data.match import Match, MatchInfo

# Starting worker processes costs about as much as converting this many matches.
PARALLEL_FROM = 24


@dataclass(frozen=True)
class Entry:
    """A match, and the source that holds its raw feed."""

    info: MatchInfo
    source: Source
    stored: Path | Match

    def load(self) -> Match:
        if isinstance(self.stored, Match):
            return self.stored
        return cache.read_match(self.stored, self.info)


@dataclass(frozen=True)
class Dataset:
    """Matches in order of kick-off and then id. Iterating reads one match at a time."""

    entries: tuple[Entry, ...]
    #: What the user asked for, as names and absolute paths; empty for data in memory.
    names: tuple[str, ...] = ()
    #: Matches that are listed but have no actions.
    skipped: tuple[str, ...] = ()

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


def ingest(sources: Sequence[Source], names: tuple[str, ...] = (), jobs: int = -1) -> Dataset:
    """Convert whatever the cache lacks, on ``jobs`` processes or joblib's active back end."""
    folders = [cache.source_folder(source) if source.files else None for source in sources]
    entries: list[Entry] = []
    skipped: list[str] = []
    stale = []
    for source, folder in zip(sources, folders, strict=True):
        if folder and (index := cache.read_index(folder)):
            entries += [Entry(info, source, path) for path, info in index[0].items()]
            skipped += index[1]
        else:
            stale.append((source, folder))
    for (source, folder), (stored, empty) in zip(stale, _convert(stale, jobs), strict=True):
        entries += [Entry(info, source, place) for info, place in stored]
        skipped += empty
        if folder:
            cache.write_index(folder, [p for _, p in stored if isinstance(p, Path)], empty)

    dataset = Dataset(tuple(sorted(entries, key=_kickoff_order)), names, tuple(skipped))
    if not entries:
        raise PitchMambaError(f"{dataset.label}: no match has any actions.")
    seen: dict[str, MatchInfo] = {}
    for info in dataset.infos:
        if (first := seen.setdefault(info.key, info)) is not info:
            raise PitchMambaError(
                f"{info.origin}: match {info.game_id} is given twice, also in {first.origin}."
            )
    return dataset


_Converted = tuple[list[tuple[MatchInfo, Path | Match]], list[str]]


def _convert(stale: list[tuple[Source, Path | None]], jobs: int) -> list[_Converted]:
    """For each source, its stored matches and the ids of those without actions."""
    if not stale:
        return []
    from joblib import Parallel, delayed

    results: list[_Converted] = [([], []) for _ in stale]

    def tasks() -> Iterator[tuple[int, Feed, Path | None]]:
        for number, (source, folder) in enumerate(stale):
            for position, feed in enumerate(source.feeds()):
                entry = folder and folder / str(position)
                if entry and entry.is_dir():
                    results[number][0].append((cache.read_info(entry), entry))
                else:
                    yield number, feed, entry

    todo = tasks()
    first = list(islice(todo, PARALLEL_FROM))
    parallel = Parallel(jobs if len(first) == PARALLEL_FROM else 1, return_as="generator")
    done = parallel(delayed(_convert_feed)(*task) for task in chain(first, todo))
    for number, entry, game_id, match in tqdm(
        done, desc="Converting", unit=" matches", delay=1, disable=None
    ):
        if match is None:
            results[number][1].append(game_id)
            continue
        # Written here, since a cluster's workers need not share this machine's cache.
        if entry:
            cache.write_match(entry, match)
        results[number][0].append((match.info, entry or match))
    return results


def _convert_feed(
    number: int, feed: Feed, entry: Path | None
) -> tuple[int, Path | None, str, Match | None]:
    return number, entry, feed.game_id, feed.convert()


def _kickoff_order(entry: Entry) -> tuple[str, int, str, str]:
    info = entry.info
    digits = len(info.game_id) if info.game_id.isdecimal() else 2**31  # numbers sort as numbers
    return info.kickoff or "", digits, info.game_id, info.provider
