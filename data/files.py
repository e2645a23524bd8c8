"""Reading and writing files, with errors that name them."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any
from zipfile import BadZipFile

import orjson
import platformdirs
import polars as pl

from pitchmamba.data.errors import PitchMambaError

MAX_FILE_BYTES = 4 * 2**30


def cache_folder() -> Path:
    """Where downloads and converted matches are kept."""
    return Path(os.environ.get("PITCHMAMBA_CACHE") or platformdirs.user_cache_dir("pitchmamba"))


def check_file(path: Path) -> None:
    """Refuse a file that is missing, empty or past the size limit."""
    if not path.is_file():
        raise PitchMambaError(f"{path}: the file is missing.")
    size = path.stat().st_size
    if size == 0:
        raise PitchMambaError(f"{path}: the file is empty.")
    if size > MAX_FILE_BYTES:
        raise PitchMambaError(
            f"{path}: the file has {size / 2**30:.1f} GiB, and the limit is "
            f"{MAX_FILE_BYTES / 2**30:.0f} GiB. Split it by match."
        )


def read_json(path: Path) -> Any:
    check_file(path)
    try:
        return orjson.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise PitchMambaError(
            f"{path}: not valid UTF-8 JSON ({error}). Is the file truncated, or of another kind?"
        ) from error


def write_csv(table: pl.DataFrame, file: Path | IO[bytes], header: bool = True) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    guarded = pl.col(pl.String).str.replace(r"^([=+\-@\t\r])", "'$1")
    table.with_columns(guarded).write_csv(file, include_header=header)


@contextmanager
def expecting(what: str, origin: Path | str) -> Iterator[None]:
    """Report a record of the wrong shape as bad input in ``origin``."""
    try:
        yield
    except KeyError as error:
        raise PitchMambaError(f"{origin}: expected {what}, but {error} is missing.") from error
    except (TypeError, ValueError, AttributeError, IndexError, BadZipFile) as error:
        raise PitchMambaError(f"{origin}: expected {what} ({error}).") from error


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
