"""How this project compiles Python with numba."""

import functools
import inspect
import os
import re
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

#: Whether to keep to torch and to numba's public interface.
PLAIN = os.environ.get("PITCHMAMBA_PLAIN", "0") not in ("", "0")

_Function = TypeVar("_Function", bound=Callable[..., Any])
_njit: Any = numba.njit  # its stubs lack the options used here
_ROOMS = Path(__file__).parents[2]
_IMPORT = re.compile(rb"^from pitchmamba\.([\w.]+) import (\([^)]*\)|.*)", re.MULTILINE)


def _offered(**options: bool) -> dict[str, bool]:
    """Those of numba's undocumented options that this numba has."""
    known = getattr(getattr(numba.core, "cpu", None), "CPUTargetOptions", None)
    return {k: v for k, v in options.items() if not PLAIN and hasattr(known, k)}


_OUTER = {"error_model": "numpy", "nogil": True} | _offered(no_cfunc_wrapper=True)
# Counting references to arrays would take longer than the work of a small function.
_INNER = _OUTER | _offered(no_cpython_wrapper=True, _nrt=False)


def compiled(function: _Function, **options: bool) -> _Function:
    """Compile a function that Python calls, and keep the result on disk.

    numba only notices changes to a function's own file, so the name that it files the result under
    includes a checksum of all our code that the file imports, which may be compiled into it.
    """
    function.__qualname__ += f"_{_checksum(Path(inspect.getfile(function))):x}"
    try:
        return cast(_Function, _njit(cache=True, **_OUTER, **options)(function))
    except RuntimeError:  # neither the package nor the user's home can be written to
        return cast(_Function, _njit(**_OUTER, **options)(function))


def compiled_loosely(function: _Function) -> _Function:
    """The same, with sums in any order, so that loops take whole vectors. It must meet no NaN."""
    return compiled(function, fastmath=True)


def compiled_without_memory(function: _Function) -> _Function:
    """The same as ``compiled``, for a function that allocates nothing and returns no array."""
    return compiled(function, **_offered(_nrt=False))


def inner(function: _Function) -> _Function:
    """Compile a function that only compiled code calls. It may not allocate."""
    return cast(_Function, _njit(**_INNER)(function))


def inlined(function: _Function) -> _Function:
    """The same, copied into each caller. That is quicker to run, and slower to compile."""
    return cast(_Function, _njit(**_INNER, **_offered(forceinline=True))(function))


@functools.cache
def _checksum(file: Path) -> int:
    waiting, sources = [file], {}
    while waiting:
        if (path := waiting.pop()) not in sources and path.is_file():
            sources[path] = path.read_bytes()
            for module, names in _IMPORT.findall(sources[path]):
                place = _ROOMS.joinpath(*module.decode().split("."))
                inside = (place / f"{name}.py" for name in re.findall(r"\w+", names.decode()))
                waiting += [place.with_suffix(".py"), *inside]
    return zlib.crc32(b"".join(sorted(sources.values())) + repr(_INNER).encode())
