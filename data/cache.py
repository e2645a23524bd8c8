"""Converted matches on disk, keyed by the content of their files and of the code that read them.

A source's folder holds one sub-folder per match, each written atomically, and last of all an index.
So a killed conversion resumes where it stopped, and a changed file gets a new folder.
"""

import dataclasses
import functools
import hashlib
from importlib.metadata import version
from pathlib import Path
from typing import Any

import orjson
import polars as pl

from pitchmamba.data.feed import Source
from pitchmamba.data.files import atomically, cache_folder, check_file
from pitchmamba.data.match import TABLES, Match, MatchInfo


def source_folder(source: Source) -> Path:
    """The cache folder for the source as its files stand now."""
    digest = hashlib.sha256((_code_digest() + _settings(source)).encode())
    for path in source.files:
        check_file(path)
        with path.open("rb") as file:
            digest.update(path.name.encode() + hashlib.file_digest(file, "sha256").digest())
    return cache_folder() / "matches" / digest.hexdigest()[:32]


def read_index(folder: Path) -> tuple[dict[Path, MatchInfo], list[str]] | None:
    """The source's matches and the ids that it lists without events; None if any is missing."""
    try:
        index = orjson.loads((folder / "index.json").read_bytes())
        return {folder / n: read_info(folder / n) for n in index["entries"]}, index["skipped"]
    except (OSError, ValueError):
        return None


def write_index(folder: Path, entries: list[Path], skipped: list[str]) -> None:
    with atomically(folder / "index.json") as scratch:
        scratch.write_bytes(
            orjson.dumps({"entries": [e.name for e in entries], "skipped": skipped})
        )


def read_info(entry: Path) -> MatchInfo:
    return MatchInfo(**orjson.loads((entry / "info.json").read_bytes()))


def read_match(entry: Path, info: MatchInfo) -> Match:
    return Match(info, **{t: pl.read_ipc((entry / f"{t}.arrow").read_bytes()) for t in TABLES})


def write_match(entry: Path, match: Match) -> None:
    try:
        with atomically(entry) as scratch:
            scratch.mkdir()
            (scratch / "info.json").write_bytes(orjson.dumps(match.info))
            for table in TABLES:
                getattr(match, table).write_ipc(scratch / f"{table}.arrow")
    except OSError:
        if not entry.is_dir():  # else another process has just written the same match
            raise


def _settings(value: Any) -> str:
    """A source's fields as text, without its paths, so that moved files stay cached."""
    if dataclasses.is_dataclass(value):
        value = (type(value).__name__, *(getattr(value, f.name) for f in dataclasses.fields(value)))
    if isinstance(value, dict):
        value = tuple(value.items())
    if isinstance(value, tuple | list):
        return f"({','.join(map(_settings, value))})"
    return "" if isinstance(value, Path) else repr(value)


@functools.cache
def _code_digest() -> str:
    digest = hashlib.sha256(f"{version('socceraction')} {version('kloppy')}".encode())
    for path in sorted(Path(__file__).parent.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()
