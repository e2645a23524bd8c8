"""From sources to converted matches, through the cache and on every core."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from pathlib import Path

from tqdm.auto import tqdm

from pitchmamba.data import cache
from pitchmamba.data.dataset import Entry
from pitchmamba.data.errors import PitchMambaError
from pitchmamba.data.feed import Feed, Source
from pitchmamba.data.match import Match, MatchInfo

# Starting worker processes costs about as much as converting this many matches.
PARALLEL_FROM = 40


@dataclass
class Ingested:
    entries: list[Entry] = field(default_factory=list)
    #: The ids of matches without actions.
    skipped: list[str] = field(default_factory=list)
    copies: dict[str, str] = field(default_factory=dict)
    refusals: list[PitchMambaError] = field(default_factory=list)


#: A feed's place in its source, its match's facts, and the match, packed if it is for the cache.
_Result = tuple[int, MatchInfo, Match | bytes | None] | PitchMambaError


def ingest(sources: list[Source], jobs: int = -1, go_on: bool = False) -> Ingested:
    """Convert whatever the cache lacks, on ``jobs`` processes or joblib's active back end.

    The first refusal is raised, unless told to go on.
    """
    folders = cache.source_folders(sources)
    cached = [cache.read_index(folder) if folder else None for folder in folders]
    indexes = [index or cache.Index({}, []) for index in cached]
    result, in_memory, refused = Ingested(), {}, set()
    stale = {n: (sources[n], folders[n]) for n, index in enumerate(cached) if not index}
    for number, outcome in _convert(stale, jobs) if stale else ():
        if isinstance(outcome, PitchMambaError):
            if not go_on:
                raise outcome
            result.refusals.append(outcome)
            refused.add(number)
            continue
        position, info, match = outcome
        if not info.actions:
            indexes[number].skipped.append(info.game_id)
            continue
        indexes[number].matches[str(position)] = info
        if isinstance(match, Match):
            in_memory[number, position] = match
        elif match and (folder := folders[number]):
            # Written here, since a cluster's workers need not share this machine's cache.
            cache.write_match(folder / str(position), match)

    for number, (source, folder, index) in enumerate(zip(sources, folders, indexes, strict=True)):
        if folder and number in stale and number not in refused:
            cache.write_index(folder, index)
        for name, info in index.matches.items():
            stored = folder / name if folder else in_memory[number, int(name)]
            info = replace(info, origin=str(source.files[0])) if folder else info
            result.entries.append(Entry(info, source, int(name), stored))
        result.skipped += index.skipped
    result.entries = _with_id_spaces(_once_each(result))
    return result


def _convert(
    stale: dict[int, tuple[Source, Path | None]], jobs: int
) -> Iterator[tuple[int, _Result]]:
    from joblib import Parallel, delayed

    ready: list[tuple[int, _Result]] = []

    def tasks() -> Iterator[tuple[int, Source | tuple[int, Feed], bool]]:
        for number, (source, folder) in stale.items():
            try:
                for position, feed in enumerate(source.feeds() if source.several else ()):
                    if match := folder and cache.read_match(folder / str(position)):
                        ready.append((number, (position, match.info, None)))
                    else:
                        yield number, (position, feed), bool(folder)
            except PitchMambaError as error:
                ready.append((number, error))
            if not source.several:  # the worker reads its files too
                yield number, source, bool(folder)

    todo = tasks()
    first = list(islice(todo, PARALLEL_FROM))
    parallel = Parallel(jobs if len(first) == PARALLEL_FROM else 1, return_as="generator")
    done = parallel(delayed(_work)(*task) for task in chain(first, todo))
    for results in tqdm(done, desc="Converting", unit=" matches", delay=1, disable=None):
        yield from results
    yield from ready


def _work(number: int, task: Source | tuple[int, Feed], pack: bool) -> list[tuple[int, _Result]]:
    results: list[tuple[int, _Result]] = []
    try:
        for position, feed in [task] if isinstance(task, tuple) else enumerate(task.feeds()):
            match = feed.convert()
            stored = cache.packed(match) if match and pack else match
            results.append((number, (position, match.info if match else feed.info, stored)))
    except PitchMambaError as error:
        results.append((number, error))
    return results


def _once_each(result: Ingested) -> list[Entry]:
    """In order of kick-off. Of two copies of a match, the one that holds more stays."""

    def holds(entry: Entry) -> tuple[int, bool, int, int]:
        info = entry.info
        return info.frames, info.has_line_ups, info.actions, len(info.unused)

    kept: dict[str, Entry] = {}
    for entry in sorted(result.entries, key=holds, reverse=True):
        info, first = entry.info, kept.setdefault(entry.info.key, entry).info
        if first is info:
            continue
        if first.fingerprint != info.fingerprint:
            result.refusals.append(
                PitchMambaError(
                    f"{info.origin}: match {info.game_id} is given twice, with other actions in "
                    f"{first.origin}."
                )
            )
        result.copies[f"{info.origin}, match {info.game_id}"] = "a second copy of the match"
    return sorted(kept.values(), key=_kickoff_order)


def _kickoff_order(entry: Entry) -> tuple[str, int, str, str]:
    info = entry.info
    digits = len(info.game_id) if info.game_id.isdecimal() else 2**31  # numbers sort as numbers
    return info.kickoff or "", digits, info.game_id, info.provider


def _with_id_spaces(entries: list[Entry]) -> list[Entry]:
    """A table that names no provider has ids of its own, and is known by its first match.

    Files of one match each in a folder count as one table.
    """
    sizes = Counter(id(entry.source) for entry in entries)
    tables: defaultdict[object, list[str]] = defaultdict(list)

    def placed(entry: Entry) -> Entry:
        if not entry.info.table:
            return entry
        alone = sizes[id(entry.source)] == 1
        matches = tables[Path(entry.info.origin).parent if alone else id(entry.source)]
        matches.append(entry.info.fingerprint)
        return replace(entry, info=replace(entry.info, table=f"table-{matches[0][:10]}"))

    return [placed(entry) for entry in entries]
