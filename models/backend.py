"""Which implementation of the scan runs on a device. Checkpoints are the same for all of them."""

import functools
from collections.abc import Callable
from importlib.util import find_spec

import torch
from torch import Tensor

from pitchmamba.models.scan import CHUNK, chunked_scan

Scan = Callable[[Tensor, Tensor, Tensor, Tensor, Tensor, Tensor | None], tuple[Tensor, Tensor]]

# A CUDA grid has at most this many blocks along the axis that holds batch × chunks.
_MAX_BLOCKS = 65_535


def kernel_name(device: torch.device) -> str:
    if device.type == "cpu":
        return "numba"
    return "mamba-ssm" if device.type == "cuda" and _has_mamba_ssm() else "torch"


def scan_for(device: torch.device) -> Scan:
    return triton_scan if kernel_name(device) == "mamba-ssm" else chunked_scan


def triton_scan(
    x: Tensor, dt: Tensor, A: Tensor, B: Tensor, C: Tensor, state: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """``chunked_scan`` on mamba-ssm's kernel."""
    from mamba_ssm.ops.triton.ssd_combined import mamba_chunk_scan_combined

    size = _MAX_BLOCKS // -(-x.shape[1] // CHUNK)
    parts = [
        mamba_chunk_scan_combined(
            x[rows].contiguous(),
            dt[rows].contiguous(),
            A,
            B[rows, :, None].contiguous(),
            C[rows, :, None].contiguous(),
            CHUNK,
            initial_states=None if state is None else state[rows],
            return_final_states=True,
        )
        for rows in (slice(start, start + size) for start in range(0, len(x), size))
    ]
    return torch.cat([y for y, _ in parts]), torch.cat([last for _, last in parts])


@functools.cache
def _has_mamba_ssm() -> bool:
    return find_spec("mamba_ssm") is not None
