"""From what a user names (a file, a folder, a public data set, a frame) to a ``Dataset``."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pitchmamba.data import account, downloads
from pitchmamba.data.dataset import Dataset
from pitchmamba.data.errors import PitchMambaError
from pitchmamba.data.feed import Frame, Reading, Source
from pitchmamba.data.files import File
from pitchmamba.data.finding.kinds import Kind
from pitchmamba.data.finding.manifest import Stated, read_manifest
from pitchmamba.data.finding.shelf import Shelf, likeliest, numbers
from pitchmamba.data.ingest import ingest
from pitchmamba.data.providers import (
    datafactory,
    impect,
    kloppy_events,
    metrica,
    opta_files,
    skillcorner,
    spadl_tables,
    sportec,
    statsbomb,
    statsbombpy,
    wyscout,
)
from pitchmamba.data.simulator import League
from pitchmamba.data.tracking import formats
from pitchmamba.data.tracking.join import Alignment, TrackedSource
from pitchmamba.data.tracking.motion import LEAD_S

DEMO = "demo"
_PROVIDERS = (
    *(wyscout, statsbomb, statsbombpy, opta_files, sportec),
    *(metrica, impect, skillcorner, datafactory, spadl_tables),
)
_ACCEPTED = (
    "It reads the events of Wyscout, StatsBomb and statsbombpy, Opta (F24, MA3), WhoScored, "
    "Sportec, Metrica, Impect, SkillCorner and Datafactory as they are published, and SPADL tables."
)


@dataclass
class Found:
    """Where the raw feeds are, and what else was given."""

    sources: list[Source] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    without_events: list[str] = field(default_factory=list)
    inputs: frozenset[Path] = frozenset()
    #: The folders and files that were named.
    places: list[Path] = field(default_factory=list)


def load(data: Any, jobs: int = -1, provider: str | None = None) -> Dataset:
    """Load a name, a path, a pandas or polars frame, a kloppy event data set, or a list of them.

    Matches that are not yet in the cache are converted on ``jobs`` processes; −1 is every core.
    ``provider`` says whose ids the SPADL tables hold, and so that they share them.
    """
    if isinstance(data, Dataset):
        return data
    dataset, refusals = _load(data, jobs, provider, go_on=False)
    if refusals:
        raise refusals[0]
    if not len(dataset):
        raise PitchMambaError(f"{dataset.label}: no match has any actions.")
    account.log_summary(dataset)
    return dataset


def check(data: Any, jobs: int = -1, provider: str | None = None) -> account.Account:
    """The whole account of each match, which goes on past those that ``load`` would refuse."""
    if isinstance(data, Dataset):
        return account.Account(data, [])
    dataset, refusals = _load(data, jobs, provider, go_on=True)
    return account.Account(dataset, [str(refusal) for refusal in refusals])


def with_tracking(
    events: Any,
    tracking: Any,
    offset_s: dict[int, float] | None = None,
    home_attacks_right: dict[int, bool] | None = None,
    lead_s: float = LEAD_S,
) -> Source:
    """Pair one match's events with a kloppy tracking data set, for ``load``. The dicts are by period."""
    if len(sources := find(events).sources) != 1:
        raise PitchMambaError(
            f"{events}: holds {len(sources)} matches, expected the tracked one alone."
        )
    return TrackedSource(
        sources[0], tracking, Alignment(offset_s or {}, home_attacks_right or {}, lead_s)
    )


def _load(
    data: Any, jobs: int, provider: str | None, go_on: bool
) -> tuple[Dataset, list[PitchMambaError]]:
    parts, found = _parts(data), find(data)
    sources = [
        Stated(s, provider=provider.lower())
        if provider and getattr(s, "read", None) is spadl_tables.read
        else s
        for s in found.sources
    ]
    result = ingest(sources, jobs, go_on)
    named = all(isinstance(part, str | os.PathLike) for part in parts)
    dataset = Dataset(
        tuple(
            replace(e, data_set=_data_set(e.source, sources, found.places)) for e in result.entries
        ),
        tuple(map(_name, parts)) if named else (),
        (*found.without_events, *result.skipped),
        found.left_out | result.copies,
        found.inputs,
        provider,
    )
    return dataset, result.refusals


def _data_set(source: Source, sources: list[Source], places: list[Path]) -> int:
    """The number of the place that holds it. Each source in memory has a later number."""
    if not source.files:
        return len(places) + [*map(id, sources)].index(id(source))
    within = source.files[0].path.is_relative_to
    return next((number for number, place in enumerate(places) if within(place)), 0)


def _parts(data: Any) -> list[Any]:
    return list(data) if isinstance(data, list | tuple) else [data]


def _name(part: str | os.PathLike[str]) -> str:
    path = Path(part).expanduser()
    return (
        str(path.absolute() if path.is_symlink() else path.resolve())
        if path.exists()
        else str(part)
    )


def find(data: Any) -> Found:
    sources: list[Source] = []
    given: list[Frame | Path] = []
    for part in _parts(data):
        if hasattr(part, "feeds"):
            sources.append(part)
        elif type(part).__name__ == "EventDataset":
            sources.append(Reading(kloppy_events.read, (part,)))
        elif type(part).__name__ in ("DataFrame", "LazyFrame"):
            given.append(Frame(part))
        elif not isinstance(part, str | os.PathLike):
            raise PitchMambaError(
                f"Cannot load a {type(part).__name__}. Give a name, a path, a data frame or kloppy "
                "events; pair tracking with its events by with_tracking."
            )
        elif (path := Path(part).expanduser()).exists():
            given.append(path)
        elif part == DEMO:
            sources.append(League())
        elif downloaded := downloads.download(str(part)):
            given.append(downloaded)
        else:
            raise PitchMambaError(
                f"{part}: no such file or folder, and not one of the names "
                f"{', '.join([DEMO, *downloads.NAMES])}."
            )
    shelf = Shelf(given)
    manifests = shelf.take(Kind.MANIFEST)
    manifests += [
        f
        for f in shelf.items
        if f.place in given and f.name.suffix in (".yaml", ".yml") and f not in manifests
    ]
    shelf.used.update(manifests)
    for manifest in manifests:
        assert isinstance(manifest, File)
        sources += read_manifest(manifest, _event_sources, shelf.used)
    sources += _with_tracking(shelf, _event_sources(shelf))
    _check_named(shelf, bool(sources))
    inputs = frozenset(item.path for item in shelf.used if isinstance(item, File))
    places = [path for path in given if isinstance(path, Path)]
    return Found(sources, shelf.left_out(), shelf.without_events, inputs, places)


def _event_sources(shelf: Shelf) -> list[Source]:
    return [source for provider in _PROVIDERS for source in provider.find(shelf)]


def _with_tracking(shelf: Shelf, sources: list[Source]) -> list[Source]:
    tracking = list(formats.find(shelf))
    for files in tracking:
        main = files.paths[0]
        events = {s.files[0]: n for n, s in enumerate(sources) if s.files}
        alike = [
            f for f in events if numbers(f) == numbers(main) or len(events) == len(tracking) == 1
        ]
        owners = [events[file] for file in likeliest(main, list(alike))]  # type: ignore[index]
        if len(owners) == 1 and not isinstance(sources[owners[0]], TrackedSource):
            sources[owners[0]] = TrackedSource(sources[owners[0]], files)
        else:
            shelf.used -= set(files.paths[:1])
            shelf.causes[main] = (
                "tracking that needs its match's events, beside it or in a manifest"
            )
    return sources


def _check_named(shelf: Shelf, any_sources: bool) -> None:
    """A file that the user has named must be of use, and a folder must hold something."""
    for item in shelf.items:
        if item not in shelf.used and (item in shelf.given or item.place in shelf.given):
            if shelf.kind(item) is None and item not in shelf.causes:
                spadl_tables.explain(item)
            cause = shelf.left_out()[str(item)]
            raise PitchMambaError(
                f"{item}: {cause}." + f" {_ACCEPTED}" * (cause == "not match data")
            )
    if not any_sources:
        causes = [f"{Path(file).name} is {cause}" for file, cause in shelf.left_out().items()]
        among = f" ({'; '.join(causes[:3])}{'; …' * (len(causes) > 3)})" if causes else ""
        raise PitchMambaError(
            f"{', '.join(map(str, shelf.given))}: holds no match data{among}. {_ACCEPTED}"
        )
