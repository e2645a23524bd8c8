"""Checks our call of mamba-ssm's kernel without a GPU, under Triton's interpreter.

    pip install triton einops
    python tests/triton_on_cpu.py FOLDER

FOLDER is mamba-ssm's unpacked source. The package does not import without its CUDA extension, so the
kernel's module is loaded alone, and what it asks of a CUDA device is answered here.
"""

import contextlib
import os
import sys
import types

import torch
from support import assert_same_function
from test_scans import loop_scan, scan_inputs

from pitchmamba.models.backend import triton_scan

if __name__ == "__main__":
    os.environ["TRITON_INTERPRET"] = "1"
    from triton.runtime.autotuner import Autotuner

    sys.modules["mamba_ssm"] = package = types.ModuleType("mamba_ssm")
    package.__path__ = [f"{sys.argv[1]}/mamba_ssm"]
    torch.cuda.device = lambda _: contextlib.nullcontext()
    torch.cuda.get_device_properties = lambda _: types.SimpleNamespace(multi_processor_count=4)
    tune = Autotuner.__init__  # with one configuration, there is nothing to time
    Autotuner.__init__ = lambda self, f, names, options, *a, **k: tune(
        self, f, names, options[-1:], *a, **k
    )

    torch.manual_seed(0)
    inputs = scan_inputs(70)
    assert_same_function(lambda: triton_scan(*inputs), lambda: loop_scan(*inputs), inputs, 1e-5)
    print("Outputs and gradients agree with the loop.")
