"""From what a user names (a file, a folder, a public data set, a frame) to a ``Dataset``."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pitchmamba.data.dataset import Dataset, ingest
from pitchmamba.data.errors import PitchMambaError
from pitchmamba.data.feed import Source
from pitchmamba.data.providers import wyscout

#: Each returns the sources at a path, or none if the path is not in its layout.
FINDERS: tuple[Callable[[Path], list[Source]], ...] = (wyscout.find,)


def load(data: Any, jobs: int = -1) -> Dataset:
    """Load a name, a path, a data frame, a kloppy data set, or a list of them."""
    if isinstance(data, Dataset):
        return data
    parts = list(data) if isinstance(data, list | tuple) else [data]
    sources = [source for part in parts for source in _sources(part)]
    named = all(isinstance(part, str | os.PathLike) for part in parts)
    return ingest(sources, tuple(map(_name, parts)) if named else (), jobs)


def _name(part: str | os.PathLike[str]) -> str:
    path = Path(part).expanduser()
    return str(path.resolve()) if path.exists() else str(part)


def _sources(part: Any) -> list[Source]:
    path = Path(part).expanduser()
    if not path.exists():
        raise PitchMambaError(f"{part}: no such file or folder.")
    for find in FINDERS:
        if sources := find(path):
            return sources
    raise PitchMambaError(f"{part}: not in a layout that pitchmamba reads.")
