"""How this project compiles Python with numba."""

import functools
import inspect
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numba.extending

_Function = TypeVar("_Function", bound=Callable[..., Any])
_njit: Any = numba.njit  # its stubs lack the options used here
#: A function that emits LLVM itself. Callers leave out its first argument, which a checker cannot follow.
intrinsic: Callable[[Any], Any] = numba.extending.intrinsic
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}


def compiled(function: _Function) -> _Function:
    """Compile a function that Python calls, and keep the result on disk.

    numba only notices changes to a function's own file, so the name that it files the result under
    includes a checksum of the whole folder, whose code may be compiled into it.
    """
    function.__qualname__ += f"_{_checksum(Path(inspect.getfile(function)).parent):x}"
    try:
        return cast(_Function, _njit(cache=True, nogil=True, **_OPTIONS)(function))
    except RuntimeError:  # neither the package nor the user's home can be written to
        return cast(_Function, _njit(nogil=True, **_OPTIONS)(function))


def inner(function: _Function) -> _Function:
    """Compile a function that only compiled code calls. It may not allocate."""
    return cast(
        _Function,
        _njit(no_cpython_wrapper=True, forceinline=True, _nrt=False, **_OPTIONS)(function),
    )


@functools.cache
def _checksum(folder: Path) -> int:
    return zlib.crc32(b"".join(path.read_bytes() for path in sorted(folder.glob("*.py"))))
