"""One step's periods, shared among threads.

A period's tensors are small, so whole periods keep the cores a third busier than torch's own
threads do. Each thread finds its own gradients, and they are summed in a fixed order.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

import torch
from torch import Tensor

_Shard = TypeVar("_Shard")
_Result = TypeVar("_Result")
Mapper = Callable[[Callable[[Any], Any], Sequence[Any]], list[Any]]


@contextmanager
def side_by_side(workers: int) -> Iterator[Mapper]:
    """Yields a ``map`` whose work runs with the caller's autocast and gradient modes."""
    threads = torch.get_num_threads()

    def in_turn(work: Callable[[_Shard], _Result], shards: Sequence[_Shard]) -> list[_Result]:
        return list(map(work, shards))

    def at_once(work: Callable[[_Shard], _Result], shards: Sequence[_Shard]) -> list[_Result]:
        half, learns = torch.is_autocast_enabled("cpu"), torch.is_grad_enabled()

        def as_the_caller(shard: _Shard) -> _Result:
            torch.set_num_threads(max(1, threads // workers))
            with torch.autocast("cpu", enabled=half), torch.set_grad_enabled(learns):
                return work(shard)

        try:
            return list(pool.map(as_the_caller, shards))
        finally:
            torch.set_num_threads(threads)

    with ThreadPoolExecutor(workers) as pool:
        yield at_once if workers > 1 else in_turn


class WithGradients(torch.autograd.Function):
    """A loss whose gradients are already known, so that Lightning and DDP can take it from there."""

    @staticmethod
    def forward(
        ctx: Any, loss: Tensor, gradients: list[Sequence[Tensor | None]], *weights: Tensor
    ) -> Tensor:
        found = ([g for g in each if g is not None] for each in zip(*gradients, strict=True))
        ctx.sums = [sum(each[1:], each[0]).contiguous() if each else None for each in found]
        return loss.clone()

    @staticmethod
    def backward(ctx: Any, _: Tensor) -> tuple[Tensor | None, ...]:
        return None, None, *ctx.sums
