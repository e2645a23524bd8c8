"""From what a user names (a file, a folder, a public data set, a frame) to a ``Dataset``."""

import os
from pathlib import Path
from typing import Any

from pitchmamba.data import downloads
from pitchmamba.data.dataset import Dataset, ingest
from pitchmamba.data.errors import PitchMambaError
from pitchmamba.data.feed import Source
from pitchmamba.data.files import check_file, read_json
from pitchmamba.data.providers import loose_files, spadl_tables, statsbomb, wyscout
from pitchmamba.data.providers.kloppy_events import KloppyFeed
from pitchmamba.data.providers.tracking import Alignment, TrackedSource
from pitchmamba.data.simulator import League

DEMO = "demo"
#: Each returns the sources at a path, or none if the path is not in its layout.
_FINDERS = (
    loose_files.find_manifest,
    wyscout.find,
    statsbomb.find,
    loose_files.find,
    spadl_tables.find,
)


def load(data: Any, jobs: int = -1) -> Dataset:
    """Load a name, a path, a pandas or polars frame, a kloppy event data set, or a list of them.

    Matches that are not yet in the cache are converted on ``jobs`` processes; −1 is every core.
    """
    if isinstance(data, Dataset):
        return data
    parts = list(data) if isinstance(data, list | tuple) else [data]
    sources = [source for part in parts for source in find_sources(part)]
    named = all(isinstance(part, str | os.PathLike) for part in parts)
    return ingest(sources, tuple(map(_name, parts)) if named else (), jobs)


def with_tracking(
    events: Any,
    tracking: Any,
    offset_s: dict[int, float] | None = None,
    home_attacks_right: dict[int, bool] | None = None,
) -> Source:
    """Pair one match's events with a kloppy tracking data set, for ``load``. Settings are by period."""
    if len(sources := find_sources(events)) != 1:
        raise PitchMambaError(
            f"{events}: holds {len(sources)} matches, expected the tracked one alone."
        )
    return TrackedSource(sources[0], tracking, Alignment(offset_s or {}, home_attacks_right or {}))


def _name(part: str | os.PathLike[str]) -> str:
    path = Path(part).expanduser()
    return str(path.resolve()) if path.exists() else str(part)


def find_sources(part: Any) -> list[Source]:
    """Where the raw feeds are, without converting them."""
    if hasattr(part, "feeds"):
        return [part]
    if type(part).__name__ == "EventDataset":
        first = next(iter(part.events), None)
        return [
            KloppyFeed(str(part.metadata.game_id or f"from-event-{first and first.event_id}"), part)
        ]
    if type(part).__name__ in ("DataFrame", "LazyFrame"):
        return [spadl_tables.TableSource(part)]
    if not isinstance(part, str | os.PathLike):
        raise PitchMambaError(
            f"Cannot load a {type(part).__name__}. Give a name, a path, a data frame or kloppy "
            "events; pair tracking with its events by with_tracking."
        )
    path = Path(part).expanduser()
    if not path.exists() and part == DEMO:
        return [League()]
    if not (found := path if path.exists() else downloads.download(str(part))):
        raise PitchMambaError(
            f"{part}: no such file or folder, and not one of the names "
            f"{', '.join([DEMO, *downloads.NAMES])}."
        )
    if found.is_file():
        check_file(found)
    sources = _at(found) or [
        source for child in sorted(found.glob("[!.]*/")) for source in _at(child)
    ]
    if not sources:
        if found.suffix == ".json":
            read_json(found)  # a damaged file has a more useful message
        raise PitchMambaError(f"{part}: holds no match data in a layout that pitchmamba reads.")
    return sources


def _at(path: Path) -> list[Source]:
    return next((sources for find in _FINDERS if (sources := find(path))), [])
