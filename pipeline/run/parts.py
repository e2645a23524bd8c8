"""The network that a run's settings name, and its weights from another run's."""

from collections.abc import Callable
from typing import Any

import torch
from torch import nn

from pitchmamba.data import PitchMambaError
from pitchmamba.models.config import FrameConfig, TemporalConfig
from pitchmamba.models.encoder import Encoder
from pitchmamba.models.gmn import GraphMamba
from pitchmamba.models.inputs import Sizes
from pitchmamba.models.layers import Reader
from pitchmamba.models.network import Network
from pitchmamba.models.pyg import PyGEncoder
from pitchmamba.models.temporal import Temporal
from pitchmamba.pipeline.features.registry import Registry
from pitchmamba.pipeline.run.config import Config

ENCODERS = Registry[Callable[[FrameConfig, Sizes], Encoder]](
    "encoder", "model.frame.encoder", "encoders"
)
BACKBONES = Registry[Callable[[TemporalConfig], Temporal]](
    "backbone", "model.temporal", "backbones"
)
#: The settings that the core's own parts stand for. With any other, ``research`` has the part.
_CORE_FRAME = {
    "lags": 0,
    "local": "gatedgcn",
    "node_mixer": "mamba",
    "node_hidden": 0,
    "order": "team",
    "bidirectional": True,
    "mpnn": True,
    "return_steps": 0,
}
_Make = Callable[[int, int], nn.Module]


def encoder(make: _Make) -> _Make:
    """Declare a frame encoder under its function's name.

    The function takes the width of a node and that of an edge, and returns a PyTorch Geometric
    module that keeps the nodes' width.
    """
    ENCODERS.items[make.__name__] = lambda config, sizes: PyGEncoder(
        make(config.width, len(sizes.features["edge"]))
    )
    return make


def new_network(config: Config, sizes: Sizes) -> Network:
    frame, temporal = config.model.frame, config.model.temporal
    core = (
        frame.encoder == "gmn" and frame.m * frame.s and _CORE_FRAME.items() <= vars(frame).items()
    )
    make_encoder: Any = GraphMamba if core else ENCODERS[frame.encoder]
    core = (temporal.backbone, temporal.clock) == ("mamba2", "feature")
    make_temporal: Any = Temporal if core else BACKBONES["variant"]
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(config.seed)
        return Network(config.model, sizes, make_encoder(frame, sizes), make_temporal(temporal))


def inherit(network: Network, old: Network) -> None:
    """Copy the old weights in, by name. New players, teams and features start at zero, like
    strangers, and new heads as they are."""
    weights, stored = network.state_dict(), old.state_dict()
    readers = {f"{name}.weight": m for name, m in old.named_modules() if isinstance(m, Reader)}
    for name, value in stored.items():
        if name not in weights and ".targets." in name:
            continue
        new = weights.get(name, value.new_empty(0))
        if name in readers and len(new) == len(value):
            now = {
                column: i for i, column in enumerate(network.sizes.features[readers[name].block])
            }
            kept = [
                (now[column], i) for i, column in enumerate(readers[name].names) if column in now
            ]
            to, source = map(list, zip(*kept, strict=True))
            new.zero_()[:, to] = value[:, source].cpu()
        elif name.endswith(".table") and new.shape[1:] == value.shape[1:]:
            new.zero_()[: len(value)] = value.cpu()
        elif new.shape == value.shape:
            new.copy_(value)
        else:
            raise PitchMambaError(f"init: its weights do not fit these model settings, at {name}.")
