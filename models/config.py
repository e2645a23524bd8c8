"""The network's settings. ``conf/model/gmn.yaml`` holds their defaults and explains each."""

from dataclasses import dataclass

ENCODERS = ("none", "gcn", "gat", "gmn")
LOCAL_ENCODERS = ("gatedgcn", "crawl")
NODE_MIXERS = ("mamba", "attention")
BACKBONES = ("none", "frozen", "mamba1", "mamba2", "transformer", "hybrid")
CLOCKS = ("feature", "tied_step", "tied_decay")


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
