"""A trained model with all that it needs to predict, and the folder that stores it.

The folder holds ``weights.safetensors`` and ``run.json``. Loading it unpickles nothing.
"""

import hashlib
import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import msgspec
import orjson
import safetensors.torch
import torch

from pitchmamba.data import Dataset, Match, PitchMambaError, load
from pitchmamba.data.files import File, atomically, expecting, read_json
from pitchmamba.models.network import Network
from pitchmamba.pipeline.features.batch import Batch
from pitchmamba.pipeline.features.featuriser import Declared, Featuriser
from pitchmamba.pipeline.features.vocabulary import Vocabulary
from pitchmamba.pipeline.run import migrations
from pitchmamba.pipeline.run.calibration import Calibration
from pitchmamba.pipeline.run.config import Config
from pitchmamba.pipeline.run.hardware import pick_device
from pitchmamba.pipeline.run.migrations import FORMAT_VERSION
from pitchmamba.pipeline.run.parts import new_network
from pitchmamba.pipeline.run.split import NEW, TEST, Split

PRETRAINED = "pretrained"
_SHIPPED = Path(__file__).parents[1] / PRETRAINED


@dataclass
class _Description:
    """What ``run.json`` holds."""

    format_version: int
    record: dict[str, Any]
    weights_sha256: str | None
    config: Config
    declared: Declared
    vocabulary: Vocabulary
    calibration: Calibration
    split: Split
    baselines: dict[str, Any]


@dataclass
class Run:
    config: Config
    featuriser: Featuriser
    network: Network
    split: Split
    calibration: Calibration = field(default_factory=Calibration)
    #: The count tables of the simple baselines, fitted on the training matches.
    baselines: dict[str, Any] = field(default_factory=dict)
    #: How it was trained: the data's names, the losses by epoch, the kernel and the precision.
    record: dict[str, Any] = field(default_factory=dict)
    folder: Path | None = None
    #: The format that it was stored in.
    version: int = FORMAT_VERSION
    #: Whether it answers even on data where its chances do not hold.
    anyway: bool = False

    @classmethod
    def untrained(
        cls,
        config: Config,
        vocabulary: Vocabulary | None = None,
        declared: Declared | None = None,
        version: int = FORMAT_VERSION,
    ) -> "Run":
        declared = declared or Declared.today(config.graph, config.model)
        featuriser = Featuriser(
            config.graph,
            config.model,
            vocabulary or Vocabulary(),
            declared,
            migrations.as_trained(version),
        )
        network = new_network(config, featuriser.sizes).eval().requires_grad_(False)
        return cls(config, featuriser, network, Split(()), version=version)

    def __repr__(self) -> str:
        return f"Run({self.name})"

    @property
    def name(self) -> str:
        return self.folder.name if self.folder else "model"

    @property
    def vocabulary(self) -> Vocabulary:
        return self.featuriser.vocabulary

    @property
    def device(self) -> torch.device:
        return self.network.event_input.weight.device

    @property
    def is_shipped(self) -> bool:
        return self.folder == _SHIPPED

    @property
    def output_folder(self) -> Path:
        """Where its reports go. The package's own weights are not a place to write."""
        return self.folder if self.folder and not self.is_shipped else Path("runs") / self.name

    def data_or(self, data: Any) -> Dataset:
        """Load ``data``, or if that is None, what the run was trained on."""
        if data is None and (not self.record["data"] or self.is_shipped):
            raise PitchMambaError(f"{self.name}: its data is not at hand, so name the data to use.")
        given = (self.record["data"], -1, self.record.get("provider")) if data is None else (data,)
        return self.split.with_known_ids(load(*given))

    @property
    def digest(self) -> str:
        """Tells these weights from any others."""
        return hashlib.sha256(self._weights()).hexdigest()

    def _weights(self) -> bytes:
        return safetensors.torch.save({k: v.cpu() for k, v in self.network.state_dict().items()})

    def batch(self, match: Match, targets: bool = False) -> Batch:
        """One whole match, as it is predicted."""
        return self.featuriser.batch(self.featuriser.prepare(match, targets).periods())

    def save(self, folder: Path) -> None:
        """``run.json`` comes last, so a folder that has it is whole."""
        with atomically(folder / "weights.safetensors") as scratch:
            scratch.write_bytes(self._weights())
        description = _Description(
            FORMAT_VERSION,
            self.record,
            self.digest,
            self.config,
            self.featuriser.declared,
            self.vocabulary,
            self.calibration,
            self.split,
            self.baselines,
        )
        with atomically(folder / "run.json") as scratch:
            scratch.write_bytes(orjson.dumps(description))
        self.folder = folder


#: A run, its folder, or "pretrained".
RunLike = Run | str | os.PathLike[str]


def load_run(run: RunLike, device: str = "auto", anyway: bool = False) -> Run:
    """Open a run folder, or the weights that ship with the package for ``"pretrained"``.

    With ``anyway`` it answers even on data where its chances do not hold.
    """
    if isinstance(run, Run):
        return replace(run, anyway=True) if anyway else run
    folder = _SHIPPED if run == PRETRAINED else Path(run).expanduser()
    if not (folder / "run.json").exists():
        unfinished = (folder / "unfinished").exists()
        cause = "its training has not finished" if unfinished else "run.json is missing"
        raise PitchMambaError(f"{run}: not a run folder, since {cause}.")
    stored, weights = _read_description(folder / "run.json"), folder / "weights.safetensors"
    content, version = File(weights).read(), stored.format_version
    if stored.weights_sha256 not in (None, hashlib.sha256(content).hexdigest()):
        raise PitchMambaError(
            f"{weights}: truncated, damaged or not this run's, since its checksum is not the one "
            "in run.json."
        )
    blank = Run.untrained(stored.config, stored.vocabulary, stored.declared, version)
    try:
        blank.network.load_state_dict(migrations.weights(safetensors.torch.load(content), version))
    except (safetensors.SafetensorError, RuntimeError) as error:
        raise PitchMambaError(f"{weights}: truncated, or not this run's weights.") from error
    blank.network.to(pick_device(device))
    parts = {
        name: getattr(stored, name) for name in ("split", "calibration", "baselines", "record")
    }
    return replace(blank, folder=folder, anyway=anyway, **parts)


def starting_run(init: str, version: int) -> Run:
    """What ``init`` names, for a run of this format."""
    if init != PRETRAINED or not (path := migrations.once_shipped(version)):
        return load_run(init, "cpu")
    stored = _read_description(path)
    blank = Run.untrained(stored.config, stored.vocabulary, stored.declared, version)
    return replace(blank, split=stored.split, record=stored.record)


def _read_description(path: Path) -> _Description:
    document = read_json(path)
    with expecting("a run's description", path):
        if (version := document["format_version"]) not in range(1, FORMAT_VERSION + 1):
            raise PitchMambaError(
                f"{path}: format version {version}, and this pitchmamba "
                f"reads up to version {FORMAT_VERSION}. Upgrade pitchmamba."
            )
        return msgspec.convert(migrations.description(document), _Description)


def held_out(dataset: Dataset, runs: list[Run]) -> Dataset:
    """The matches that none of the runs was trained or calibrated on."""
    matches = dataset
    for run in runs:
        matches = run.split.select(matches, TEST, NEW)
    if not len(matches):
        raise PitchMambaError(
            f"{dataset.label}: every match was used to train or calibrate "
            f"{' or '.join(run.name for run in runs)}, so none can be scored. Give other data."
        )
    return matches
