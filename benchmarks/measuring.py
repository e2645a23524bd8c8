"""Timing calls and commands, and printing what was measured."""

import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np


def show(name: str, value: str) -> None:
    print(f"  {name:58} {value}", flush=True)


def seconds(work: Callable[[], Any], repeats: int = 1) -> float:
    """The median of some calls."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def command(name: str, *words: object) -> None:
    """Time a fresh process. Its peak memory is that of its largest process, workers apart."""
    start = time.perf_counter()
    # A process forked from this one would start its peak at this one's size, so a small one runs it.
    report = (
        "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True, "
        "stdout=s.DEVNULL); print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
    )
    program = (
        words
        if words[0] == sys.executable
        else (Path(sys.executable).with_name("pitchmamba"), *words)
    )
    done = subprocess.run(
        [sys.executable, "-c", report, *map(str, program)], capture_output=True, text=True
    )
    if done.returncode:
        raise SystemExit(f"{name} failed:\n{done.stderr}")
    peak = int(done.stdout) / (2**30 if sys.platform == "darwin" else 2**20)
    show(name, f"{time.perf_counter() - start:7.2f} s  {peak:.2f} GiB")
