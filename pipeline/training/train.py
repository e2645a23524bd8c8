"""From data to a calibrated run folder."""

import dataclasses
import hashlib
import logging
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from pitchmamba.data import Dataset, PitchMambaError, load
from pitchmamba.data.files import atomically, read_json
from pitchmamba.models.backend import kernel_name
from pitchmamba.models.layers import Reader
from pitchmamba.pipeline.features.declare import FRAME
from pitchmamba.pipeline.features.featuriser import Declared
from pitchmamba.pipeline.features.layout import columns_of
from pitchmamba.pipeline.features.vocabulary import Vocabulary
from pitchmamba.pipeline.run import migrations
from pitchmamba.pipeline.run.config import Config
from pitchmamba.pipeline.run.hardware import leads, pick_device, pick_precision
from pitchmamba.pipeline.run.journal import Journal
from pitchmamba.pipeline.run.migrations import FORMAT_VERSION
from pitchmamba.pipeline.run.parts import inherit
from pitchmamba.pipeline.run.run import Run, load_run
from pitchmamba.pipeline.run.split import TEST, TRAIN, VALIDATION, Member, Split, make_split
from pitchmamba.pipeline.scoring.baselines import fit_baselines
from pitchmamba.pipeline.training.calibrate import calibrate
from pitchmamba.pipeline.training.fine_tuning import sees_names, sees_positions, shared_rate
from pitchmamba.pipeline.training.loader import Periods
from pitchmamba.pipeline.training.starting import Overrides, asked, settled

log = logging.getLogger(__name__)


@contextmanager
def fitted(
    data: Any, out: str | os.PathLike[str], overrides: Overrides
) -> Iterator[tuple[Run, Dataset]]:
    """Fit and calibrate, and yield the run with its data. It counts as finished once the block has.

    An interrupted run in ``out`` resumes, and a finished one is never overwritten. The further
    processes of a distributed run get a run without a folder.
    """
    folder = Path(out).expanduser()
    unfinished = folder / "unfinished"
    if folder.exists() and (folder.is_file() or _holds_other_files(folder)):
        raise PitchMambaError(
            f"{folder}: already exists. Choose another folder, or delete this one."
        )
    claim = read_json(unfinished / "claim.json") if (unfinished / "claim.json").exists() else {}
    begun = claim and (any(unfinished.glob("*.ckpt")) or (folder / "run.json").exists())
    version = claim.get("format_version", 1) if begun else FORMAT_VERSION
    claim = claim if claim.get("format_version", 1) == version else {}
    pick_device(asked(overrides, version).trainer.accelerator)
    dataset = load(data)
    config, start, beginning = settled(overrides, version, dataset)
    dataset = start.split.with_known_ids(dataset) if start else dataset
    seen = (*start.split.members, *start.split.inherited) if start else ()
    split = make_split(dataset, config.split, seen)
    run = _untrained(config, split, split.select(dataset, TRAIN), start, version)
    periods = _periods(run, dataset)
    journal = _claim(unfinished, claim, run, dataset)
    log.info(
        "%s%d matches train, %d validate and %d test. %s",
        "Simulated data: " if any(info.simulated for info in dataset.infos) else "",
        *(split.count(part) for part in (TRAIN, VALIDATION, TEST)),
        beginning,
    )
    if not (folder / "run.json").exists():
        if not _fit(run, dataset, periods, unfinished / "fit.ckpt", journal):
            yield run, dataset
            return
        run.record |= {"mlflow_run_id": journal.run_id}
        if config.split.refit:
            run = _refit(run, dataset, start, unfinished / "refit.ckpt")
        run.save(folder)
    del periods
    journal.finish([folder / "run.json"], {})
    yield load_run(folder, config.trainer.accelerator), dataset
    shutil.rmtree(unfinished)


def train_or_load(data: Any, out: str | os.PathLike[str], overrides: Overrides = ()) -> Run:
    """For notebooks and grids: train without a report, unless the same run is already finished."""
    out, data = Path(out).expanduser(), load(data)
    if not (out / "run.json").exists() or (out / "unfinished").exists():
        with fitted(data, out, overrides) as (run, _):
            return run
    run = load_run(out)
    same_matches = {m.fingerprint for m in run.split.members} == {i.fingerprint for i in data.infos}
    if run.config != settled(overrides, run.version, data)[0] or not same_matches:
        raise PitchMambaError(
            f"{out}: holds a run with other data or settings. Choose another folder."
        )
    run.network.to(pick_device(run.config.trainer.accelerator))
    return run


def _holds_other_files(folder: Path) -> bool:
    """Anything but an unfinished run, whose own folder is deleted once it has finished."""
    claim = folder / "unfinished" / "claim.json"
    with suppress(PitchMambaError):
        if isinstance(mark := read_json(claim), dict) and "digest" in mark:
            return not all(
                re.search(r"\.ckpt$|claim\.json$", f.name) for f in claim.parent.iterdir()
            )
    return any(
        path.name != "unfinished" or not path.is_dir() or any(path.iterdir())
        for path in folder.iterdir()
    )


def _untrained(
    config: Config, split: Split, matches: Dataset, start: Run | None, version: int
) -> Run:
    old, positions = start.vocabulary if start else Vocabulary(), sees_positions(config, matches)
    known = start.featuriser.declared if start else None
    declared = migrations.declared(version, config.graph.features) or dataclasses.replace(
        Declared.today(
            config.graph, config.model, matches[0].action_set, known.habits if known else None
        ),
        positions=positions or bool(config.trainer.invented_frames or (known and known.positions)),
        allowances=known.allowances if known else {},
        names_in_frames=sees_names(matches)
        or (not positions and bool(known and known.names_in_frames)),
    )
    run = Run.untrained(config, old | Vocabulary.fit(matches, config.graph.min_actions), declared)
    if start:
        inherit(run.network, start.network)
    elif not (positions or config.trainer.invented_frames):
        _without_frame_weights(run)
    record = {
        "inherited_ids": {"players": len(old.players), "teams": len(old.teams)},
        "positions": positions,
        "learning_rate": shared_rate(config, start, matches),
    }
    return dataclasses.replace(run, split=split, record=record, version=version)


def _without_frame_weights(run: Run) -> None:
    """They would get no gradient, and would turn any positions given later into noise."""
    for layer in (module for module in run.network.modules() if isinstance(module, Reader)):
        columns = columns_of(layer.block, run.network.sizes.types)
        framed = {name for name, feature in columns if feature.needs == FRAME}
        layer.weight.data[:, [name in framed for name in layer.names]] = 0


def _periods(run: Run, dataset: Dataset) -> tuple[Periods, Periods | None]:
    settings, held_out = run.config.trainer, run.split.select(dataset, VALIDATION)
    size = settings.periods_per_batch
    training = Periods(
        run.split.select(dataset, TRAIN), run.featuriser, size, settings, run.config.seed
    )
    return training, Periods(held_out, run.featuriser, size) if len(held_out) else None


def _claim(unfinished: Path, earlier: dict[str, Any], run: Run, dataset: Dataset) -> Journal:
    """Mark the folder as this run's, or check that it is, so that only the same run resumes."""
    settings = dataclasses.asdict(run.config)
    del settings["trainer"]["progress"], settings["tracking"]
    matches = [(info.key, info.fingerprint, info.actions, info.frames) for info in dataset.infos]
    digest = hashlib.sha256(orjson.dumps([settings, matches])).hexdigest()
    # Where the digest cannot be taken again, the checkpoint's shapes must vouch for the run.
    if earlier.get("digest", digest) != digest and migrations.reads_matches_as_today(run.version):
        raise PitchMambaError(
            f"{unfinished.parent}: holds an unfinished run with other data or settings. Repeat its "
            "command to resume it, or choose another folder."
        )
    unfinished.parent.parent.mkdir(parents=True, exist_ok=True)
    first = leads(run.config.trainer)
    journal = Journal(run.config, unfinished.parent, earlier.get("mlflow_run_id"), first)
    if first:
        mark = {"format_version": run.version, "digest": digest, "mlflow_run_id": journal.run_id}
        with atomically(unfinished / "claim.json") as scratch:
            scratch.write_bytes(orjson.dumps(mark))
    return journal


def _fit(
    run: Run,
    dataset: Dataset,
    periods: tuple[Periods, Periods | None],
    checkpoint: Path,
    journal: Journal,
) -> bool:
    """Fit the weights and baselines, and calibrate. False in all but the first process."""
    from pitchmamba.pipeline.training.fit import fit

    training, settings = periods[0], run.config.trainer
    matches = range(len(training.matches))
    if not run.config.init:
        gaps = np.concatenate(
            [np.diff(training.prepared(i).messages.openings["seconds"]) for i in matches[:300]]
        )
        run.network.temporal.typical_gap_s.fill_(
            max(0.1, float(np.median(gaps))) if len(gaps) else 1
        )
    history = fit(
        run, *periods, checkpoint, lambda epoch: journal.metrics(epoch, int(epoch["epoch"]))
    )
    if history is None:
        return False
    device = pick_device(settings.accelerator)
    run.network.to(device)
    if periods[1]:
        run.calibration = calibrate(run, periods[1].matches)
    batches = (run.featuriser.batch(training.prepared(i).periods()) for i in matches)
    run.baselines = fit_baselines(run.featuriser, batches)
    run.record |= {
        "version": metadata.version("pitchmamba"),
        "data": list(dataset.names),
        "provider": dataset.provider,
        "simulated": any(info.simulated for info in dataset.infos),
        "actions": sum(info.actions for info in training.matches.infos),
        "parameters": sum(p.numel() for p in run.network.parameters()),
        "device": device.type,
        "kernel": kernel_name(device),
        "precision": pick_precision(settings),
        "history": history,
    }
    return True


def _refit(run: Run, dataset: Dataset, start: Run | None, checkpoint: Path) -> Run:
    """Fit again on every match. Nothing is left to calibrate on, so the first fit's calibration stays."""
    split = Split(tuple(Member.of(info, TRAIN) for info in dataset.infos), run.split.inherited)
    whole = _untrained(run.config, split, dataset, start, run.version)
    whole.calibration, whole.record = run.calibration, run.record | whole.record
    _fit(
        whole,
        dataset,
        _periods(whole, dataset),
        checkpoint,
        Journal(run.config, checkpoint, enabled=False),
    )
    return whole
