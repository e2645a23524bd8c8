"""Which implementation of the scan runs on a device. Checkpoints are the same for all of them."""

import functools
import logging
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec

import torch
from torch import Tensor

from pitchmamba.models import kernels
from pitchmamba.models.scan import CHUNK, chunked_scan

Scan = Callable[[Tensor, Tensor, Tensor, Tensor, Tensor, Tensor | None], tuple[Tensor, Tensor]]

# A CUDA grid has at most this many blocks along the axis that holds batch × chunks.
_MAX_BLOCKS = 65_535


def kernel_name(device: torch.device) -> str:
    """Of what trains there."""
    if device.type == "cpu":
        return "torch" if kernels.PLAIN or "mixer" in kernels.given_up else "numba"
    return "mamba-ssm" if device.type == "cuda" and _has_mamba_ssm() else "torch"


def scan_for(x: Tensor) -> Scan:
    """mamba-ssm only trains. It multiplies in TF32, too coarse for live and batch to agree."""
    return triton_scan if x.requires_grad and kernel_name(x.device) == "mamba-ssm" else chunked_scan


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
    if find_spec("mamba_ssm") is None:
        return False
    try:
        import_module("mamba_ssm.ops.triton.ssd_combined")
    except Exception as error:  # built for another torch or CUDA, it fails in any way
        logging.getLogger(__name__).warning("mamba-ssm does not import, so is not used: %s", error)
        return False
    return True
