"""Files in no standard layout: recognised by content and paired by name, or paired in a manifest."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from pitchmamba.data.errors import PitchMambaError
from pitchmamba.data.feed import Source
from pitchmamba.data.files import check_file, expecting
from pitchmamba.data.providers import spadl_tables, statsbomb, wyscout
from pitchmamba.data.providers.formats import (
    EVENT_FORMATS,
    TRACKING_FORMATS,
    Files,
    gather,
    kind_of,
    partners,
)
from pitchmamba.data.providers.kloppy_events import KloppyFeed
from pitchmamba.data.providers.spadl_checks import kickoff
from pitchmamba.data.providers.tracking import Alignment, TrackedSource

_MANIFESTS = ("manifest.yaml", "manifest.yml")
_KEYS = ("events", "tracking", "game_id", "kickoff", "offset_s", "home_attacks_right")


def find_manifest(path: Path) -> list[Source]:
    files = [path / name for name in _MANIFESTS] if path.is_dir() else [path]
    manifest = next(
        (f for f in files if f.suffix.lower() in (".yaml", ".yml") and f.exists()), None
    )
    if manifest is None:
        return []
    import yaml

    check_file(manifest)
    with expecting("a list of matches under 'matches'", manifest):
        try:
            entries = yaml.safe_load(manifest.read_bytes())["matches"]
        except yaml.YAMLError as error:
            raise ValueError(" ".join(str(error).split())) from error
        return [source for entry in entries for source in _from_entry(entry, manifest)]


def _from_entry(entry: dict[str, Any], manifest: Path) -> list[Source]:
    if unknown := entry.keys() - set(_KEYS):
        raise PitchMambaError(
            f"{manifest}: unknown key {min(unknown)}, expected some of {', '.join(_KEYS)}."
        )

    def kinds(key: str) -> dict[Path, str | None]:
        names = entry[key] if isinstance(entry[key], list) else [entry[key]]
        paths = [manifest.parent / Path(name).expanduser() for name in names]
        for path in paths:
            check_file(path)
        return {path: kind_of(path) for path in paths}

    def by_period(key: str, kind: type) -> dict[int, Any]:
        value = entry.get(key, {})
        if not isinstance(value, dict):  # teams change ends each period, and an offset does not
            value = {p: value == bool(p % 2) if kind is bool else value for p in range(1, 5)}
        return {int(period): kind(setting) for period, setting in value.items()}

    given, game_id = kinds("events"), str(entry["game_id"]) if "game_id" in entry else None
    first = next(iter(given))
    sources = (
        statsbomb.find(first)
        or wyscout.find(first)
        or _event_sources(given, {})
        or spadl_tables.find(first)
    )
    if not sources:
        raise PitchMambaError(f"{first}: not event data that pitchmamba reads.")
    stated: dict[str, Any] = {
        "game_id": game_id,
        "kickoff": kickoff(entry.get("kickoff"), str(manifest)),
    }
    if isinstance(source := sources[0], KloppyFeed | statsbomb.StatsBombFeed) and len(sources) == 1:
        sources = [replace(source, **{key: value for key, value in stated.items() if value})]
    if "tracking" not in entry:
        return sources
    if (
        len(tracking := gather(TRACKING_FORMATS, kinds("tracking"), given)) != 1
        or len(sources) != 1
    ):
        raise PitchMambaError(
            f"{manifest}: {entry['tracking']} is not the tracking of one match in a format that "
            "kloppy reads."
        )
    return [
        TrackedSource(
            sources[0],
            tracking[0],
            Alignment(by_period("offset_s", float), by_period("home_attacks_right", bool)),
            game_id,
        )
    ]


def find(path: Path) -> list[Source]:
    """The matches among a folder's files, or the one that a file holds."""
    folder = path if path.is_dir() else path.parent
    kinds = _kinds_in(folder) if path.is_dir() else {path: kind_of(path)}
    if not any(kinds.values()):
        return []
    sources = _event_sources(kinds, {} if path.is_dir() else _kinds_in(folder))
    tracking = gather(TRACKING_FORMATS, kinds, {} if path.is_dir() else _kinds_in(folder))
    if path.is_dir() and not sources:
        sources = [s for s in spadl_tables.find(path) if not kinds.get(s.files[0])]
    if tracking and not sources:
        raise PitchMambaError(
            f"{tracking[0].paths[0]}: tracking needs that match's events. Put them in its folder "
            "and give that, or pair them in a manifest."
        )
    by_file = {source.files[0]: source for source in sources}
    for files in tracking:
        owners = (
            list(by_file)
            if len(by_file) == len(tracking) == 1
            else partners(files.paths[0], list(by_file))
        )
        if len(owners) != 1 or isinstance(by_file[owners[0]], TrackedSource):
            raise PitchMambaError(
                f"{files.paths[0]}: it is not clear which events it goes with. Pair them in a "
                "manifest."
            )
        by_file[owners[0]] = TrackedSource(by_file[owners[0]], files)
    return list(by_file.values())


def _kinds_in(folder: Path) -> dict[Path, str | None]:
    return {
        file: kind_of(file)
        for file in sorted(folder.iterdir())
        if file.is_file() and file.name[0] != "."
    }


def _event_sources(kinds: dict[Path, str | None], spare: dict[Path, str | None]) -> list[Source]:
    return [_event_source(files) for files in gather(EVENT_FORMATS, kinds, spare)]


def _event_source(files: Files) -> Source:
    main = files.paths[0]
    if files.format.reader == "statsbomb.load":
        given = {role: files.path(role) for role in files.by_role}
        return statsbomb.StatsBombFeed(
            _game_id(main), main, given.get("lineups"), given.get("frames")
        )
    if "Wyscout v2 events" in files.format.roles.values():
        return wyscout.SingleMatch(main)
    return KloppyFeed(_game_id(main), files)


def _game_id(path: Path) -> str:
    """The id that the file gives near its start, else a long number in its name, else its place."""
    with path.open("rb") as file:
        start = file.read(2**14).decode(errors="ignore")
    stated = re.search(
        r'(?:"matchId"\s*:\s*|MatchId="|<Game id="|<matchInfo id="'
        r'|"matchInfo"\s*:\s*\{\s*"id"\s*:\s*")([\w-]+)',
        start,
    )
    found = stated or re.search(r"(\d{4,})", path.stem)
    return found[1] if found else f"{path.resolve().parent.name}-{path.stem}"
