"""Reading and writing files, with errors that name them."""

import bz2
import functools
import gzip
import hashlib
import json
import lzma
import os
import shutil
import tempfile
import uuid
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any
from xml.etree import ElementTree

import msgspec
import platformdirs
import polars as pl

from pitchmamba.data.errors import PitchMambaError

MAX_FILE_BYTES = 4 * 2**30
_DECOMPRESSORS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
# zipfile raises the last two for a password, and for a method that it lacks.
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)
_UNREADABLE = (*_DAMAGE, RuntimeError, NotImplementedError)


@dataclass(frozen=True, order=True)
class File:
    """A file on disk or a member of a zip archive. Either may be compressed."""

    path: Path
    member: str = ""

    def __str__(self) -> str:
        return str(self.place)

    @property
    def place(self) -> Path:
        """Its path, taking an archive for a folder."""
        return self.path / self.member.lstrip("/")

    @property
    def name(self) -> Path:
        """Its name once decompressed."""
        return Path(self.place.stem if self._decompressor else self.place.name)

    @property
    def suffix(self) -> str:
        return self.name.suffix.lower()

    @property
    def size(self) -> int:
        if self.member:
            return open_archive(self.path).getinfo(self.member).file_size
        return self.path.stat().st_size

    @property
    def _decompressor(self) -> Any:
        return _DECOMPRESSORS.get(self.place.suffix.lower())

    def check(self) -> None:
        """Refuse a file that is missing, empty or past the size limit."""
        if not self.path.is_file():
            raise PitchMambaError(f"{self}: the file is missing.")
        if self.size == 0:
            raise PitchMambaError(f"{self}: the file is empty.")
        self._check_size(self.size)

    def _check_size(self, size: int) -> None:
        if size > MAX_FILE_BYTES:
            raise PitchMambaError(
                f"{self}: the file is too large, since the limit is "
                f"{MAX_FILE_BYTES / 2**30:.0f} GiB. Split it by match."
            )

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        self.check()
        try:
            with ExitStack() as stack:
                raw = open_archive(self.path).open(self.member) if self.member else None
                stream = stack.enter_context(raw or self.path.open("rb"))
                yield self._decompressor(stream) if self._decompressor else stream
        except _UNREADABLE as error:
            raise PitchMambaError(f"{self}: cannot be read or unpacked ({error}).") from error

    def read(self) -> bytes:
        with self.open() as stream:
            if not self._decompressor:
                return stream.read()
            content = bytearray()
            while block := stream.read(2**24):
                content += block
                self._check_size(len(content))
            return bytes(content)

    def head(self, size: int) -> str:
        """About that many bytes from its start, as text that is good for recognising it."""
        with self.open() as stream:
            start = stream.read(size)
        return start.decode(json.detect_encoding(start), "ignore")

    def digest(self) -> bytes:
        if self.member:
            member = open_archive(self.path).getinfo(self.member)
            return f"{member.CRC} {member.file_size}".encode()
        with self.path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()


def open_archive(path: Path) -> zipfile.ZipFile:
    """Kept open, since listing the thousands of members of a season takes longer than reading one."""
    try:
        return _archive(path, path.stat().st_mtime_ns, path.stat().st_size, os.getpid())
    except _UNREADABLE as error:
        raise PitchMambaError(f"{path}: not a whole zip archive ({error}).") from error


@functools.lru_cache(maxsize=8)
def _archive(path: Path, *version: int) -> zipfile.ZipFile:
    return zipfile.ZipFile(path)


def read_json(file: File | Path, shape: Any = Any, what: str = "JSON") -> Any:
    """The document as ``shape``, which is a type that msgspec takes. Other fields are never read.

    Numbers that went through pandas are taken: ``217.0`` for an id, and ``NaN`` for null.
    """
    file = File(file) if isinstance(file, Path) else file
    content = file.read()
    try:
        if (encoding := json.detect_encoding(content)) != "utf-8":
            content = content.decode(encoding).encode()
        return msgspec.json.decode(content.replace(b": NaN", b": null"), type=shape, strict=False)
    except msgspec.ValidationError as error:
        raise _misshapen(file, what, error) from error
    except UnicodeError as error:
        raise PitchMambaError(f"{file}: not Unicode text. Save it as UTF-8.") from error
    except RecursionError as error:
        raise PitchMambaError(f"{file}: expected {what}, but it is nested too deeply.") from error
    except msgspec.DecodeError as error:
        cause = "it is truncated" if "truncated" in str(error) else f"its {error}"
        raise PitchMambaError(f"{file}: expected {what}, but {cause}.") from error


def shaped(value: Any, shape: Any, origin: object, what: str) -> Any:
    """Plain values as ``shape``, by the same rules as ``read_json``. Text may stand for numbers."""
    try:
        return msgspec.convert(value, shape, strict=False)
    except msgspec.ValidationError as error:
        raise _misshapen(origin, what, error) from error


def _misshapen(origin: object, what: str, error: msgspec.ValidationError) -> PitchMambaError:
    cause, _, place = str(error).replace("`", "").partition(" - at $")
    where = f" at {place.lstrip('.')}" if place else ""
    return PitchMambaError(f"{origin}: expected {what}, but{where} it differs: {cause}.")


def read_xml(file: File) -> ElementTree.Element:
    """The root, with no namespaces in the tags."""
    try:
        root = ElementTree.fromstring(file.read())
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise PitchMambaError(f"{file}: truncated or damaged XML ({error}).") from error
    for node in root.iter():
        node.tag = node.tag.rpartition("}")[2]
    return root


def read_yaml(file: File) -> Any:
    import yaml

    try:
        return yaml.safe_load(file.read())
    except (yaml.YAMLError, ValueError) as error:
        raise PitchMambaError(f"{file}: not YAML ({' '.join(str(error).split())}).") from error
    except RecursionError as error:
        raise PitchMambaError(f"{file}: the YAML is nested too deeply.") from error


def write_csv(table: pl.DataFrame, file: Path | IO[bytes], header: bool = True) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    guarded = pl.col(pl.String).str.replace(r"^([=+\-@\t\r])", "'$1")
    table.with_columns(guarded).write_csv(file, include_header=header)


@contextmanager
def expecting(what: str, origin: object) -> Iterator[None]:
    """Report a record of the wrong shape as bad input in ``origin``."""
    try:
        yield
    except KeyError as error:
        raise PitchMambaError(f"{origin}: expected {what}, but {error} is missing.") from error
    except (TypeError, ValueError, AttributeError, IndexError, OverflowError) as error:
        raise PitchMambaError(
            f"{origin}: expected {what}, but a value is of another kind or out of range."
        ) from error


@contextmanager
def atomically(path: Path) -> Iterator[Path]:
    """Yield a scratch path for a file or folder, which becomes ``path`` only if all goes well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex}.{path.name}")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.unlink(missing_ok=True)


def cache_folder() -> Path:
    """Where downloads and converted matches are kept. If that is read-only, they last one process."""
    folder = Path(os.environ.get("PITCHMAMBA_CACHE") or platformdirs.user_cache_dir("pitchmamba"))
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder):
            return folder
    return Path(_passing_folder().name)


@functools.cache
def _passing_folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="pitchmamba-")
