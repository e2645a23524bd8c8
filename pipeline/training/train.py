"""From data to a calibrated run folder."""

import dataclasses
import hashlib
import logging
import os
import re
import shutil
from collections.abc import Sequence
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from pitchmamba.data import Dataset, PitchMambaError, load
from pitchmamba.data.files import atomically, read_json
from pitchmamba.models.backend import kernel_name
from pitchmamba.pipeline.config import Config, compose
from pitchmamba.pipeline.evaluation.baselines import fit_baselines
from pitchmamba.pipeline.graphs.layout import frame_columns
from pitchmamba.pipeline.graphs.vocabulary import Vocabulary
from pitchmamba.pipeline.hardware import pick_device, pick_precision
from pitchmamba.pipeline.migrations import FORMAT_VERSION, settings_as_of
from pitchmamba.pipeline.run import Run, load_run, new_network
from pitchmamba.pipeline.training.calibrate import calibrate
from pitchmamba.pipeline.training.fine_tuning import inherit, sees_positions, shared_rate
from pitchmamba.pipeline.training.loader import Periods
from pitchmamba.pipeline.training.split import TEST, TRAIN, VALIDATION, Member, Split, make_split
from pitchmamba.pipeline.training.tracking import Tracker

log = logging.getLogger(__name__)


def train(
    data: Any,
    out: str | os.PathLike[str],
    overrides: Sequence[str] | Config = (),
    report: bool = True,
) -> Run:
    """Fit, calibrate and evaluate. ``overrides`` are Hydra's, such as ``"trainer.max_epochs=3"``.

    An interrupted run in ``out`` resumes, and a finished one is never overwritten.
    """
    folder, (config, start) = Path(out).expanduser(), _settings(overrides)
    unfinished = folder / "unfinished"
    pick_device(config.trainer.accelerator)
    if folder.exists() and (folder.is_file() or _holds_other_files(folder)):
        raise PitchMambaError(
            f"{folder}: already exists. Choose another folder, or delete this one."
        )
    dataset = load(data)
    dataset = start.split.with_known_ids(dataset) if start else dataset
    split = make_split(
        dataset, config.split, (*start.split.members, *start.split.inherited) if start else ()
    )
    run = _untrained(config, split, split.select(dataset, TRAIN), start)
    periods = _periods(run, dataset)
    tracker = _claim(unfinished, config, dataset)
    log.info(
        "%s%d matches train, %d validate and %d test.",
        "Simulated data: " if any(info.simulated for info in dataset.infos) else "",
        *(split.count(part) for part in (TRAIN, VALIDATION, TEST)),
    )
    if not (folder / "run.json").exists():
        if not _fit(run, dataset, periods, unfinished / "fit.ckpt", tracker):
            return run  # one of the further processes of a distributed run
        run.record |= {"mlflow_run_id": tracker.run_id}
        if config.split.refit:
            run = _refit(run, dataset, start, unfinished / "refit.ckpt")
        run.save(folder)
    del periods
    run = load_run(folder)
    if report and run.split.count(TEST):
        from pitchmamba.pipeline.evaluation.evaluate import evaluate

        evaluate(run, dataset, audit=False)
    else:
        tracker.finish([folder / "run.json"], {})
    shutil.rmtree(unfinished)
    return run


def train_or_load(
    data: Any, out: str | os.PathLike[str], overrides: Sequence[str] | Config = ()
) -> Run:
    """For notebooks and grids: train without a report, unless the same run is already finished."""
    out, data = Path(out).expanduser(), load(data)
    if not (out / "run.json").exists() or (out / "unfinished").exists():
        return train(data, out, overrides, report=False)
    run = load_run(out)
    same_matches = {m.fingerprint for m in run.split.members} == {i.fingerprint for i in data.infos}
    if run.config != _settings(overrides)[0] or not same_matches:
        raise PitchMambaError(
            f"{out}: holds a run with other data or settings. Choose another folder."
        )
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


def _settings(overrides: Sequence[str] | Config) -> tuple[Config, Run | None]:
    """The config, and the run that it starts from, whose model settings are then the defaults."""
    config = overrides if isinstance(overrides, Config) else compose(overrides)
    start = load_run(config.init) if config.init else None
    if start and not isinstance(overrides, Config):
        config = compose(overrides, start.config)
    return config, start


def _untrained(config: Config, split: Split, matches: Dataset, start: Run | None) -> Run:
    vocabulary = Vocabulary.fit(matches, config.graph.min_actions)
    old = start.vocabulary if start else Vocabulary()
    pairs = (old.players, vocabulary.players), (old.teams, vocabulary.teams)
    vocabulary = Vocabulary(*(tuple(dict.fromkeys(known + new)) for known, new in pairs))
    network, positions = new_network(config, vocabulary), sees_positions(config, matches)
    if start:
        inherit(network.state_dict(), start.network.state_dict())
    elif not positions:
        # These weights get no gradient, and would turn any positions given later into noise.
        for layer in (network.node_input, network.opening_heads.own):
            layer.weight.data[:, frame_columns()] = 0
    record = {
        "inherited_ids": {"players": len(old.players), "teams": len(old.teams)},
        "positions": positions,
        "learning_rate": shared_rate(config, start, matches),
    }
    return Run(config, vocabulary, network, split, record=record)


def _periods(run: Run, dataset: Dataset) -> tuple[Periods, Periods | None]:
    settings, held_out = run.config.trainer, run.split.select(dataset, VALIDATION)
    size = settings.periods_per_batch
    training = Periods(
        run.split.select(dataset, TRAIN), run.featuriser, size, settings, run.config.seed
    )
    return training, Periods(held_out, run.featuriser, size) if len(held_out) else None


def _claim(unfinished: Path, config: Config, dataset: Dataset) -> Tracker:
    """Mark the folder as this run's, or check that it is, so that only the same run resumes."""
    settings = dataclasses.asdict(config)
    del settings["trainer"]["progress"], settings["tracking"]
    matches = [(info.key, info.fingerprint, info.actions, info.frames) for info in dataset.infos]
    claim = unfinished / "claim.json"
    earlier = read_json(claim) if claim.exists() else {}
    began = earlier.get("format_version", 1) if earlier else FORMAT_VERSION
    digest = hashlib.sha256(orjson.dumps([settings_as_of(settings, began), matches])).hexdigest()
    # Matches were read a little otherwise before format 3, so there the checkpoint must vouch.
    if earlier.get("digest", digest) != digest and began == FORMAT_VERSION:
        raise PitchMambaError(
            f"{unfinished.parent}: holds an unfinished run with other data or settings. Repeat its "
            "command to resume it, or choose another folder."
        )
    unfinished.parent.parent.mkdir(parents=True, exist_ok=True)
    leads = not any(int(os.environ.get(rank, 0)) for rank in ("LOCAL_RANK", "NODE_RANK", "RANK"))
    tracker = Tracker(config, unfinished.parent, earlier.get("mlflow_run_id"), leads)
    if leads:
        mark = {"format_version": began, "digest": digest, "mlflow_run_id": tracker.run_id}
        with atomically(claim) as scratch:
            scratch.write_bytes(orjson.dumps(mark))
    return tracker


def _fit(
    run: Run,
    dataset: Dataset,
    periods: tuple[Periods, Periods | None],
    checkpoint: Path,
    tracker: Tracker,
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
        run.network,
        run.config,
        *periods,
        checkpoint,
        lambda epoch: tracker.metrics(epoch, int(epoch["epoch"])),
        run.record["learning_rate"],
    )
    if history is None:
        return False
    device = pick_device(settings.accelerator)
    run.network.to(device).requires_grad_(False)
    if periods[1]:
        run.calibration = calibrate(run, periods[1].matches)
    run.baselines = fit_baselines(
        run.featuriser.batch(training.prepared(i).periods()) for i in matches
    )
    run.record |= {
        "version": version("pitchmamba"),
        "data": list(dataset.names),
        "provider": dataset.provider,
        "simulated": any(info.simulated for info in dataset.infos),
        "actions": int(training.lengths.sum()),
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
    whole = _untrained(run.config, split, dataset, start)
    whole.calibration, whole.record = run.calibration, run.record | whole.record
    _fit(
        whole,
        dataset,
        _periods(whole, dataset),
        checkpoint,
        Tracker(run.config, checkpoint, enabled=False),
    )
    return whole
