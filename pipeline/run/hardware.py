"""Choices that depend on the machine."""

import ctypes
import functools
import os
import platform
from typing import Literal

import torch

from pitchmamba.data import PitchMambaError
from pitchmamba.pipeline.run.config import DEVICES, TrainerConfig

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def pick_device(name: str = "auto") -> torch.device:
    if name not in DEVICES:
        raise PitchMambaError(f"device: found {name}, expected one of {', '.join(DEVICES)}.")
    if name == "cuda" and not torch.cuda.is_available():
        raise PitchMambaError("device: found cuda, but torch sees no CUDA device.")
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")


def leads(config: TrainerConfig) -> bool:
    """Whether this is the first of a run's processes. A launcher may also start unrelated ones."""
    ranks = "RANK", "LOCAL_RANK", "NODE_RANK", "SLURM_PROCID", "OMPI_COMM_WORLD_RANK"
    alone = config.devices * config.num_nodes == 1
    return alone or not any(int(os.environ.get(rank, 0)) for rank in ranks)


def pick_precision(config: TrainerConfig) -> Literal["bf16-mixed", "32-true"]:
    """bfloat16 only where the hardware multiplies it natively; emulation is far slower."""
    if config.precision != "auto":
        half = config.precision == "bf16-mixed"
    elif pick_device(config.accelerator).type == "cuda":
        half = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        half = torch.cpu._is_avx512_bf16_supported()
    return "bf16-mixed" if half else "32-true"


@functools.cache
def keep_freed_memory() -> None:
    """Make glibc reuse each batch's memory. Returning it and faulting it in again costs a third."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)
        mallopt(_M_TRIM_THRESHOLD, 512 * 2**20)
