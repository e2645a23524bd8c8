"""Work on many matches, side by side."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import torch
from tqdm.auto import tqdm

from pitchmamba.data import Dataset, Match

_Result = TypeVar("_Result")
#: Beyond this many, threads only wait for Python's lock.
_MOST_WORKERS = 4


def for_each_match(
    work: Callable[[Match], _Result], matches: Dataset, doing: str
) -> Iterator[_Result]:
    """In order, with only a few matches in memory.

    A match's tensors are small, so whole matches keep the cores busier than torch's own threads do.
    """
    threads = torch.get_num_threads()
    workers = max(1, min(threads, len(matches), _MOST_WORKERS))
    numbers = tqdm(range(len(matches)), doing, unit=" matches", delay=2, disable=None, leave=False)
    if workers == 1:
        yield from (work(matches[number]) for number in numbers)
        return
    pending: deque[Future[_Result]] = deque()
    try:
        with ThreadPoolExecutor(workers, "", torch.set_num_threads, (threads // workers,)) as pool:
            for number in numbers:
                pending.append(pool.submit(lambda n: work(matches[n]), number))
                if len(pending) > workers:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
    finally:
        torch.set_num_threads(threads)
