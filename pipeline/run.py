"""A trained model with all that it needs to predict, and the folder that stores it.

The folder holds ``weights.safetensors`` and ``run.json``. Loading it unpickles nothing.
"""

import dataclasses
import hashlib
import os
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import orjson
import safetensors.torch
import torch

from pitchmamba.data import Dataset, Match, PitchMambaError, load
from pitchmamba.data.files import File, atomically, expecting, read_json
from pitchmamba.models.network import Network
from pitchmamba.pipeline.config import Config, from_dict
from pitchmamba.pipeline.graphs.batch import Batch, Featuriser, to_device
from pitchmamba.pipeline.graphs.vocabulary import Vocabulary
from pitchmamba.pipeline.hardware import keep_freed_memory, pick_device
from pitchmamba.pipeline.inference.answers import FirstAnswer, SecondAnswer
from pitchmamba.pipeline.inference.calibration import Calibration
from pitchmamba.pipeline.migrations import (
    FORMAT_VERSION,
    as_trained,
    upgraded_member,
    upgraded_settings,
    upgraded_weights,
)
from pitchmamba.pipeline.training.split import NEW, TEST, Member, Split

PRETRAINED = "pretrained"
_SHIPPED = Path(__file__).parent / PRETRAINED


@dataclass
class Run:
    config: Config
    vocabulary: Vocabulary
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

    def __repr__(self) -> str:
        return f"Run({self.name})"

    @property
    def name(self) -> str:
        return self.folder.name if self.folder else "model"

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

    @cached_property
    def featuriser(self) -> Featuriser:
        return Featuriser(
            self.config.graph, self.config.model.frame, self.vocabulary, as_trained(self.version)
        )

    def batch(self, match: Match) -> Batch:
        """One whole match, as it is predicted."""
        return self.featuriser.batch(self.featuriser.prepare(match).periods())

    @torch.no_grad()
    def answer(self, batch: Batch) -> tuple[FirstAnswer, SecondAnswer]:
        keep_freed_memory()
        opening, following = self.network(*(to_device(part, self.device) for part in batch[:2]))
        return FirstAnswer(self.network, opening, self.calibration), SecondAnswer(
            self.network, following, self.calibration
        )

    def save(self, folder: Path) -> None:
        """``run.json`` comes last, so a folder that has it is whole."""
        with atomically(folder / "weights.safetensors") as scratch:
            scratch.write_bytes(self._weights())
        parts = {
            "config": self.config,
            "vocabulary": self.vocabulary,
            "calibration": self.calibration,
            "split": self.split,
        }
        document = {
            "format_version": FORMAT_VERSION,
            "record": self.record,
            "weights_sha256": self.digest,
        }
        document |= {name: dataclasses.asdict(part) for name, part in parts.items()}  # type: ignore[call-overload]
        with atomically(folder / "run.json") as scratch:
            scratch.write_bytes(orjson.dumps(document | {"baselines": self.baselines}))
        self.folder = folder


def load_run(run: Run | str | os.PathLike[str]) -> Run:
    """Open a run folder, or the weights that ship with the package for ``"pretrained"``."""
    if isinstance(run, Run):
        return run
    folder = _SHIPPED if run == PRETRAINED else Path(run).expanduser()
    description, weights = folder / "run.json", folder / "weights.safetensors"
    if not description.exists():
        cause = (
            "its training has not finished"
            if (folder / "unfinished").exists()
            else "run.json is missing"
        )
        raise PitchMambaError(f"{run}: not a run folder, since {cause}.")
    document = read_json(description)
    with expecting("a run's description", description):
        if (version := document["format_version"]) not in range(1, FORMAT_VERSION + 1):
            raise PitchMambaError(
                f"{description}: format version {version}, and this pitchmamba "
                f"reads up to version {FORMAT_VERSION}. Upgrade pitchmamba."
            )
        config = from_dict(Config, upgraded_settings(document["config"], version))
        vocabulary = Vocabulary(**{k: tuple(v) for k, v in document["vocabulary"].items()})
        split = Split(
            **{
                k: tuple(Member(**upgraded_member(m)) for m in v)
                for k, v in document["split"].items()
            }
        )
        rest = Calibration(**document["calibration"]), document["baselines"], document["record"]
        checksum = document["weights_sha256"] if version >= 3 else None
    network = new_network(config, vocabulary)
    content = File(weights).read()
    if checksum not in (None, hashlib.sha256(content).hexdigest()):
        raise PitchMambaError(
            f"{weights}: truncated, damaged or not this run's, since its checksum is not the one "
            "in run.json."
        )
    try:
        network.load_state_dict(upgraded_weights(safetensors.torch.load(content)))
    except (safetensors.SafetensorError, RuntimeError) as error:
        raise PitchMambaError(f"{weights}: truncated, or not this run's weights.") from error
    network.to(pick_device()).eval().requires_grad_(False)
    return Run(config, vocabulary, network, split, *rest, folder, version)


def new_network(config: Config, vocabulary: Vocabulary) -> Network:
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(config.seed)
        return Network(config.model, Featuriser(config.graph, config.model.frame, vocabulary).sizes)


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
