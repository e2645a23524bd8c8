"""Choices that depend on the machine."""

import ctypes
import functools
import platform
from typing import Literal

import torch

from pitchmamba.data import PitchMambaError
from pitchmamba.pipeline.config import TrainerConfig

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def pick_device(accelerator: str = "auto") -> torch.device:
    if accelerator == "cuda" and not torch.cuda.is_available():
        raise PitchMambaError("trainer.accelerator: found cuda, but torch sees no CUDA device.")
    return torch.device("cuda" if accelerator != "cpu" and torch.cuda.is_available() else "cpu")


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
