"""The kernels check themselves, give way, and raise; and what depends on the machine."""

import sys
import types
from pathlib import Path

import numpy as np
import pytest
import torch

from pitchmamba.data import PitchMambaError
from pitchmamba.models import backend, kernels
from pitchmamba.models.kernels import compiling
from pitchmamba.pipeline import load_run
from pitchmamba.pipeline.run.config import compose
from pitchmamba.pipeline.run.hardware import leads

needs_kernels = pytest.mark.skipif(kernels.PLAIN, reason="PITCHMAMBA_PLAIN is set")


def breaks(x):
    raise TypeError("no such intrinsic")


@needs_kernels
@pytest.mark.parametrize(
    ("name", "run", "used"),
    [
        ("right", lambda x: x + x, True),
        ("wrong", lambda x: x, False),
        ("broken", breaks, False),
        ("lost", None, False),
    ],
)
def test_a_kernel_is_used_only_if_it_agrees_with_torch(monkeypatch, caplog, name, run, used):
    calls = []
    kernel = types.ModuleType(name)
    kernel.fits, kernel.run = lambda x: True, lambda x: calls.append(len(x)) or run(x)
    if run:
        monkeypatch.setitem(sys.modules, f"{kernels.__name__}.{name}", kernel)
    double = kernels.with_kernel(name, lambda: (torch.randn(5),))(lambda x: 2 * x)
    state = torch.get_rng_state()
    assert double(torch.ones(3, requires_grad=True)).tolist() == [2, 2, 2]
    assert (3 in calls, f"{name} kernel cannot run" in caplog.text) == (used, not used)
    assert torch.get_rng_state().equal(state)


@needs_kernels
def test_our_kernels_pass_their_own_checks(run):
    assert run.record["kernel"] == "numba" or run.device.type != "cpu"
    assert not kernels.given_up & {"mixer", "gated", "norm", "linear"}


@needs_kernels
def test_an_error_on_another_thread_is_raised():
    import numba

    from pitchmamba.models.kernels.threads import crew_for, spread

    @compiling.inner
    def part(number, first, stop, values):
        if values[first] < 0:
            raise ValueError

    whole = numba.njit(lambda crew, values: spread(part, crew, len(values), (values,)))
    crew = crew_for(0)._replace(parts=2, threads=2)
    whole(crew, np.array([1, 1]))
    with pytest.raises(RuntimeError, match="A kernel failed"):
        whole(crew, np.array([1, -1]))


def test_compiled_code_goes_stale_with_whatever_it_imports(monkeypatch):
    fold, read = compiling._ROOMS / "pipeline" / "features" / "fold.py", Path.read_bytes

    def checksum(edited):
        monkeypatch.setattr(
            Path, "read_bytes", lambda path: read(path) + b"#" * (path.name == edited)
        )
        return compiling._checksum.__wrapped__(fold)

    assert checksum("cli.py") == checksum("") not in {checksum("spadl.py"), checksum("location.py")}


def test_a_mamba_ssm_that_fails_to_import_is_left_out(monkeypatch, tmp_path, caplog):
    (tmp_path / "mamba_ssm.py").write_text("raise ImportError('undefined symbol')")
    monkeypatch.syspath_prepend(tmp_path)
    assert not backend._has_mamba_ssm.__wrapped__()
    assert "undefined symbol" in caplog.text


def test_only_the_first_task_of_a_cluster_job_leads(monkeypatch):
    alone, spread = (compose([f"trainer.num_nodes={n}"]).trainer for n in (1, 2))
    assert leads(spread)
    monkeypatch.setenv("SLURM_PROCID", "1")
    assert (leads(alone), leads(spread)) == (True, False)


def test_the_device_can_be_chosen(run, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert load_run(run.folder, "cpu").device.type == "cpu"
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(PitchMambaError, match="no CUDA device"):
        load_run(run.folder, "cuda")
