"""A run's settings, composed by Hydra once and typed from then on. See ``conf/config.yaml``."""

import dataclasses
import difflib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

import msgspec

from pitchmamba.data import PitchMambaError
from pitchmamba.models.config import ModelConfig
from pitchmamba.pipeline.features.featuriser import GraphConfig
from pitchmamba.pipeline.features.heads import CHAIN, CHANCES

DEVICES = ("auto", "cpu", "cuda")


@dataclass(frozen=True)
class SplitConfig:
    train: float
    validation: float
    validation_from: str | None
    test_from: str | None
    validation_matches: list[str]
    test_matches: list[str]
    validation_competitions: list[str]
    test_competitions: list[str]
    refit: bool


@dataclass(frozen=True)
class TrainerConfig:
    max_epochs: int | None
    action_budget: int
    patience: int
    periods_per_batch: int | None
    learning_rate: float
    fine_tuning_rate: float | None
    weight_decay: float
    identity_decay: float
    averaging_epochs: float
    mirror: float
    strangers: float
    jitter_m: float
    blind: float
    no_line_up: float
    no_roles: float
    rewritten: float
    invented_frames: float
    frame_repeats: int
    memory: int | None
    accelerator: str
    devices: int
    num_nodes: int
    precision: str
    progress: bool
    loss: dict[str, float]

    def weight(self, head: str) -> float:
        return self.loss.get(head, 0.5)


@dataclass(frozen=True)
class JournalConfig:
    enabled: bool
    experiment: str


@dataclass(frozen=True)
class Config:
    seed: int
    init: str | None
    model: ModelConfig
    split: SplitConfig
    graph: GraphConfig
    trainer: TrainerConfig
    tracking: JournalConfig


_ONE_OF = {
    "model.frame.local": ("gatedgcn", "crawl"),
    "model.frame.node_mixer": ("mamba", "attention"),
    "model.frame.order": (
        "team",
        "distance",
        "x",
        "pressure",
        "centrality",
        "role",
        "degree",
        "learned",
        "random",
    ),
    "model.temporal.backbone": ("none", "frozen", "mamba1", "mamba2", "transformer", "hybrid"),
    "model.temporal.clock": ("feature", "tied_step", "tied_decay"),
    "trainer.accelerator": DEVICES,
    "trainer.precision": ("auto", "32-true", "bf16-mixed"),
}
_SHARES = (
    r"model\.dropout|split\.(train|validation)"
    r"|trainer\.(mirror|strangers|blind|no_line_up|no_roles|rewritten|invented_frames)"
)
_MAY_BE_ZERO = (
    r"seed|model\.frame\.(m|s|lags|pair_layers|node_layers|node_hidden|return_steps)|graph\.min_actions"
    r"|trainer\.(.*_decay|averaging_epochs|jitter_m|loss\..*)"
)


def compose(overrides: Sequence[str] = (), base: Config | None = None) -> Config:
    """The defaults with Hydra's overrides. With ``base``, its model and graph are the defaults."""
    import hydra
    from hydra.errors import HydraException
    from omegaconf import OmegaConf
    from omegaconf.errors import OmegaConfBaseException

    def resolve(items: Sequence[str]) -> dict[str, Any]:
        with hydra.initialize_config_module("pitchmamba.conf", version_base="1.3"):
            return OmegaConf.to_container(hydra.compose("config", list(items)), resolve=True)  # type: ignore[return-value]

    inherited = [
        f"{key}={'null' if value is None else value}"
        for key, value in (flatten(base) if base else {}).items()
        if key.startswith(("model.", "graph.")) and key != "model.dropout"
    ]
    known = [*flatten(resolve([])), "model", "experiment"] if overrides else []
    known += [f"trainer.loss.{head.name}" for head in CHAIN + CHANCES]
    for key in (override.partition("=")[0].lstrip("+") for override in overrides):
        if key not in known and not key.startswith("trainer.loss.target_"):
            near = difflib.get_close_matches(key, known, 3, 0.5)
            hint = f"Did you mean {' or '.join(near)}?" if near else "Overrides read key=value."
            raise PitchMambaError(f"{key}: there is no such setting. {hint}")
    try:
        values = resolve([*inherited, *map(_quoted, overrides)])
    except (HydraException, OmegaConfBaseException, RecursionError) as error:
        cause = " ".join(str(error).split("Config search path")[0].split())
        raise PitchMambaError(f"{' '.join(overrides)}: {cause}") from error
    config = typed(values)
    _check(config)
    return config


def _quoted(override: str) -> str:
    """Paths and names are text, whatever characters Hydra's grammar would take for its own."""
    key, _, value = override.partition("=")
    if key.startswith("trainer.loss."):  # any head may be given a weight
        return f"++{override}"
    if not re.fullmatch(
        r"init|tracking\.experiment|split\.\w+_(matches|competitions)", key.lstrip("+")
    ):
        return override

    def text(word: str) -> str:
        if word in ("null", "") or (word[0] in "'\"" and word[-1] == word[0]):
            return word
        return QuotedString(word, Quote.single).with_quotes()

    from hydra.core.override_parser.types import Quote, QuotedString

    if not key.endswith(("_matches", "_competitions")):
        return f"{key}={text(value)}"
    words = re.findall(
        r"""\s*('[^']*'|"[^"]*"|[^,]+?)\s*(?:,|$)""", value.removeprefix("[").removesuffix("]")
    )
    return f"{key}=[{','.join(map(text, words))}]"


def typed(values: dict[str, Any]) -> Config:
    try:
        return msgspec.convert(values, Config)
    except msgspec.ValidationError as error:
        cause, _, place = str(error).replace("`", "").partition(" - at $.")
        found = f" ({flatten(values)[place]})" if place in flatten(values) else ""
        raise PitchMambaError(f"{place or 'settings'}: {cause.lower()}{found}.") from error


def flatten(config: Any) -> dict[str, Any]:
    """Every setting under its dotted key."""

    def walk(prefix: str, values: dict[str, Any]) -> Iterator[tuple[str, Any]]:
        for name, value in values.items():
            if isinstance(value, dict):
                yield from walk(f"{prefix}{name}.", value)
            else:
                yield prefix + name, value

    return dict(walk("", config if isinstance(config, dict) else dataclasses.asdict(config)))


def _check(config: Config) -> None:
    def require(holds: bool, key: str, expected: str) -> None:
        if not holds:
            raise PitchMambaError(f"{key}: found {settings[key]}, expected {expected}.")

    settings = flatten(config)
    for key, value in settings.items():
        if key in _ONE_OF:
            require(value in _ONE_OF[key], key, f"one of {', '.join(_ONE_OF[key])}")
        elif re.fullmatch(_SHARES, key):
            require(0 <= value <= 1, key, "a share from 0 to 1")
        elif re.fullmatch(_MAY_BE_ZERO, key):
            require(0 <= value < 2**32, key, "0 or more")
        elif type(value) in (int, float):
            require(0 < value < 2**32, key, "more than 0")
        elif key.endswith("_from") and value is not None:
            try:
                date.fromisoformat(value)
            except ValueError:
                require(False, key, "a date such as 2018-03-01")
    frame, temporal = config.model.frame, config.model.temporal
    processes = config.trainer.devices * config.trainer.num_nodes
    require(not config.split.refit or processes == 1, "split.refit", "false with several processes")
    require(frame.width % 16 == 0, "model.frame.width", "a multiple of 16")
    require(frame.identity_width % 4 == 0, "model.frame.identity_width", "a multiple of 4")
    require(temporal.width % temporal.headdim == 0, "model.temporal.width", "a multiple of headdim")
    require(
        config.split.train + config.split.validation <= 1,
        "split.train",
        "at most 1 − split.validation",
    )
