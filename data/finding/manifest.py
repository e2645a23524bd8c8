"""A manifest, in which the user pairs files and states what they leave out."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Any

from msgspec import Struct

from pitchmamba.data.errors import PitchMambaError
from pitchmamba.data.feed import Feed, Source
from pitchmamba.data.files import File, read_yaml, shaped
from pitchmamba.data.finding.shelf import Shelf
from pitchmamba.data.providers.log import Log
from pitchmamba.data.table_files import kickoff
from pitchmamba.data.tracking import formats
from pitchmamba.data.tracking.join import Alignment, TrackedSource
from pitchmamba.data.tracking.motion import LEAD_S


class _Entry(Struct, forbid_unknown_fields=True):
    events: str | list[str]
    tracking: str | list[str] | None = None
    game_id: int | str | None = None
    kickoff: str | None = None
    provider: str | None = None
    offset_s: float | dict[int, float] | None = None
    home_attacks_right: bool | dict[int, bool] | None = None
    lead_s: float = LEAD_S


class _Manifest(Struct):
    matches: list[dict[str, Any]]


@dataclass(frozen=True, eq=False)
class Stated:
    """A source, with what the user says of it. ``game_id`` names its one match, or picks one."""

    source: Source
    game_id: str | None = None
    kickoff: str | None = None
    provider: str | None = None
    home_attacks_right: dict[int, bool] | None = None

    @property
    def files(self) -> tuple[File, ...]:
        return self.source.files

    @property
    def several(self) -> bool:
        return self.source.several

    def feeds(self) -> Iterator[Feed]:
        feeds: list[Any] = list(self.source.feeds())
        origin = feeds[0].info.origin if feeds else ""
        if len(feeds) > 1 and self.game_id:
            feeds = [feed for feed in feeds if feed.info.game_id == self.game_id]
            if not feeds:
                raise PitchMambaError(f"{origin}: holds no match {self.game_id}.")
        if len(feeds) > 1 and self.kickoff:
            raise PitchMambaError(f"{origin}: holds several matches, so a kickoff needs a game_id.")
        stated = {"game_id": self.game_id, "kickoff": self.kickoff, "provider": self.provider}
        facts = {k: v for k, v in stated.items() if v} | ({"table": ""} if self.provider else {})
        for feed in feeds:
            if isinstance(feed, Log) and self.home_attacks_right:
                feed = replace(feed, home_attacks_right=self.home_attacks_right)
            yield replace(feed, info=replace(feed.info, **facts))


def read_manifest(
    manifest: File, find: Callable[[Shelf], list[Source]], used: set[Any]
) -> Iterator[Source]:
    listed = shaped(read_yaml(manifest), _Manifest, manifest, "a list of matches under 'matches'")
    for number, values in enumerate(listed.matches, 1):
        where = f"{manifest}, entry {number}"
        values = {k: str(v) if isinstance(v, date) else v for k, v in values.items()}
        entry = shaped(values, _Entry, where, f"some of {', '.join(_Entry.__struct_fields__)}")
        events, frames = (_paths(manifest, names) for names in (entry.events, entry.tracking))
        shelf = Shelf(events + frames)
        sources = find(shelf)
        tracking = list(formats.find(shelf)) if frames else []
        if not sources:
            raise PitchMambaError(f"{events[0]}: not event data that pitchmamba reads.")
        if frames and (len(tracking) != 1 or len(sources) != 1):
            raise PitchMambaError(
                f"{where}: expected one match's events, and its tracking in a format that kloppy reads."
            )
        for file, cause in shelf.left_out().items():
            raise PitchMambaError(f"{where}: {file} cannot be used, since it is {cause}.")
        if len(sources) > 1 and (entry.game_id or entry.kickoff):
            raise PitchMambaError(f"{where}: game_id and kickoff need the events of one match.")
        used |= shelf.used
        # Teams change ends each period, and an offset stays as it is.
        offset_s = _by_period(entry.offset_s, lambda value, period: value)
        right = _by_period(
            entry.home_attacks_right, lambda value, period: value == bool(period % 2)
        )
        for source in sources:
            stated = Stated(
                source,
                None if entry.game_id is None else str(entry.game_id),
                kickoff(entry.kickoff, where),
                entry.provider and entry.provider.lower(),
                None if frames else right,
            )
            yield (
                TrackedSource(stated, tracking[0], Alignment(offset_s, right, entry.lead_s))
                if frames
                else stated
            )


def _paths(manifest: File, names: str | list[str] | None) -> list[Path]:
    listed = [names] if isinstance(names, str) else names or []
    paths = [manifest.place.parent / Path(name).expanduser() for name in listed]
    for path in paths:
        if not path.is_dir():
            File(path).check()
    return paths


def _by_period(value: Any, spread: Callable[[Any, int], Any]) -> dict[int, Any]:
    if value is None or isinstance(value, dict):
        return value or {}
    return {period: spread(value, period) for period in range(1, 5)}
