"""The network's settings. ``conf/model/gmn.yaml`` holds their defaults and explains each."""

from dataclasses import dataclass

#: Added under the root of every norm, and to every sum of gates.
EPSILON, GATE_FLOOR = 1e-5, 1e-2


@dataclass(frozen=True)
class FrameConfig:
    encoder: str
    width: int
    identity_width: int
    m: int
    s: int
    M: int
    lags: int
    local: str
    pair_layers: int
    token_layers: int
    node_layers: int
    node_mixer: str
    node_hidden: int
    order: str
    bidirectional: bool
    mpnn: bool
    return_steps: int
    d_state: int


@dataclass(frozen=True)
class TemporalConfig:
    backbone: str
    width: int
    layers: int
    hidden: int
    d_state: int
    expand: int
    headdim: int
    clock: str
    memory: int | None
    window: int


@dataclass(frozen=True)
class ModelConfig:
    frame: FrameConfig
    temporal: TemporalConfig
    pointer_width: int
    head_width: int
    components: int
    dropout: float
    chances: bool
    targets: list[str]
