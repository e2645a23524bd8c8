"""The speed layer. Nothing outside this folder touches numba's internals, and nothing needs it.

A frame's tensors are narrow, so torch spends its time between operations, not in them. Each kernel
is a module with ``fits`` and ``run``, which computes the same as a plain torch function elsewhere.
"""

import functools
import logging
import threading
from collections.abc import Callable
from importlib import import_module
from types import ModuleType
from typing import Any, TypeVar, cast

import torch
from torch import Tensor

from pitchmamba.models.kernels.compiling import PLAIN

log = logging.getLogger(__name__)
_Function = TypeVar("_Function", bound=Callable[..., Any])
_TOLERANCE = {torch.float32: 1e-3, torch.bfloat16: 0.1}
#: The kernels that could not run here.
given_up: set[str] = set()
_one_at_a_time = threading.RLock()


def with_kernel(
    name: str, example: Callable[[], tuple[Any, ...]]
) -> Callable[[_Function], _Function]:
    """Let the named kernel stand in for a plain function whose first argument is a tensor.

    It must first agree with that function on ``example``, in gradients too if they are wanted.
    """

    def decorate(plain: _Function) -> _Function:
        @functools.cache
        def passes(kernel: ModuleType, dtype: torch.dtype, learns: bool) -> bool:
            try:
                with _one_at_a_time:  # it borrows torch's generator
                    _compare(kernel.run, plain, example, dtype, learns)
            except Exception as error:  # compilers fail in any way
                _give_up(name, error)
            return name not in given_up

        @functools.wraps(plain)
        def call(x: Tensor, *rest: Any) -> Any:
            kernel = _imported(name) if x.is_cpu and x.dtype in _TOLERANCE and x.numel() else None
            if kernel and kernel.fits(x, *rest) and passes(kernel, x.dtype, x.requires_grad):
                return kernel.run(x, *rest)
            return plain(x, *rest)

        return cast(_Function, call)

    return decorate


@functools.cache
def _imported(name: str) -> ModuleType | None:
    try:
        return None if PLAIN else import_module(f"{__name__}.{name}")
    except Exception as error:  # another numba may lack any of the private names
        _give_up(name, error)
        return None


def _give_up(name: str, error: Exception) -> None:
    given_up.add(name)
    cause = " ".join(str(error).split())[:160]
    log.warning("The %s kernel cannot run here, so torch does its work, slower: %s", name, cause)


def _compare(
    fast: Callable[..., Any],
    plain: Callable[..., Any],
    example: Callable[[], tuple[Any, ...]],
    dtype: torch.dtype,
    learns: bool,
) -> None:
    with (
        torch.inference_mode(False),
        torch.set_grad_enabled(learns),
        torch.autocast("cpu", enabled=False),
        torch.random.fork_rng(devices=[]),
    ):
        torch.default_generator.manual_seed(0)
        x, *rest = example()
        x, results = x.to(dtype).float().requires_grad_(learns), []
        for output in (fast(x.to(dtype), *rest), plain(x, *rest)):
            parts = output if isinstance(output, tuple) else (output,)
            values = torch.cat([part.float().flatten() for part in parts])
            slopes = torch.autograd.grad(values.sin().sum(), x) if learns else ()
            results.append((values, *slopes))
        for ours, right in zip(*results, strict=True):
            if not (ours - right).norm() <= _TOLERANCE[dtype] * right.norm():
                raise ArithmeticError("it gives other numbers than torch")
