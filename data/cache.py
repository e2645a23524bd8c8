"""Converted matches on disk, keyed by the content of their files and of the code that read them.

A source's folder holds one file per match, each written atomically, and last of all an index. So a
killed conversion resumes where it stopped, and a changed file gets a new folder. Each file starts
with a checksum, and one that fails it counts as missing.
"""

import dataclasses
import functools
import hashlib
import io
import zlib
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgspec
import polars as pl

from pitchmamba.data.action_sets import SPADL
from pitchmamba.data.feed import Source
from pitchmamba.data.files import File, atomically, cache_folder
from pitchmamba.data.match import TABLES, Match, MatchInfo, conform


class Index(msgspec.Struct):
    #: By the name of its file.
    matches: dict[str, MatchInfo]
    #: The ids of those without actions.
    skipped: list[str]


class _Stored(msgspec.Struct):
    info: MatchInfo
    #: Arrow's files, for the tables that have rows.
    tables: dict[str, bytes]


_EMPTY = {name: conform(None, columns) for name, columns in TABLES.items()}


def source_folders(sources: list[Source]) -> list[Path | None]:
    """The cache folder for each source as its files stand now; None for data in memory."""
    files = list(dict.fromkeys(file for source in sources for file in source.files))
    with ThreadPoolExecutor() as pool:
        digests = dict(zip(files, pool.map(File.digest, files), strict=True))
    root = cache_folder() / "matches"

    def folder(source: Source) -> Path:
        key = (_code_digest() + _settings(source)).encode()
        content = b"".join(digests[file] for file in source.files)
        return root / hashlib.sha256(key + content).hexdigest()[:32]

    return [folder(source) if source.files else None for source in sources]


def read_index(folder: Path) -> Index | None:
    return _read(folder / "index", Index)


def write_index(folder: Path, index: Index) -> None:
    _write(folder / "index", _packed(index))


def read_match(entry: Path) -> Match | None:
    if (stored := _read(entry, _Stored)) is None:
        return None
    tables = {name: pl.read_ipc(io.BytesIO(table)) for name, table in stored.tables.items()}
    return Match(stored.info, **_EMPTY | tables, action_set=SPADL)


def packed(match: Match) -> bytes:
    tables = {name: getattr(match, name) for name in TABLES}
    arrow = {name: t.write_ipc(None).getvalue() for name, t in tables.items() if t.height}
    return _packed(_Stored(match.info, arrow))


def write_match(entry: Path, content: bytes) -> None:
    _write(entry, content)


def _packed(value: Any) -> bytes:
    content = msgspec.msgpack.encode(value)
    return zlib.crc32(content).to_bytes(4) + content


def _write(path: Path, content: bytes) -> None:
    with atomically(path) as scratch:
        scratch.write_bytes(content)


def _read(path: Path, shape: Any) -> Any:
    try:
        content = memoryview(path.read_bytes())
    except OSError:
        return None
    whole = len(content) > 4 and zlib.crc32(content[4:]).to_bytes(4) == content[:4]
    return msgspec.msgpack.decode(content[4:], type=shape) if whole else None


def _settings(value: Any) -> str:
    """A source's fields as text, without its folders, so that moved files stay cached."""
    if isinstance(value, File):
        return value.place.name
    if dataclasses.is_dataclass(value):
        value = (type(value).__name__, *(getattr(value, f.name) for f in dataclasses.fields(value)))
    if isinstance(value, dict):
        value = tuple(value.items())
    if isinstance(value, tuple | list):
        return f"({','.join(map(_settings, value))})"
    return f"{value.__module__}.{value.__name__}" if callable(value) else repr(value)


@functools.cache
def _code_digest() -> str:
    digest = hashlib.sha256(f"{version('kloppy')} {pl.__version__}".encode())
    for path in sorted(Path(__file__).parent.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()
