"""Fit a run's calibration on the validation matches."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import torch
from scipy.optimize import minimize_scalar
from torch import Tensor
from torch.nn import functional as F

from pitchmamba.data import Dataset
from pitchmamba.models.location import Mixture
from pitchmamba.pipeline.evaluation.metrics import chance_of_truth
from pitchmamba.pipeline.evaluation.rows import NO_CANDIDATE, truths
from pitchmamba.pipeline.graphs.batch import to_device
from pitchmamba.pipeline.graphs.layout import NOBODY
from pitchmamba.pipeline.inference.calibration import Calibration, mass_above, quantiles
from pitchmamba.pipeline.inference.columns import array
from pitchmamba.pipeline.inference.places import cell_of
from pitchmamba.pipeline.run import Run
from pitchmamba.pipeline.training.links import Link, links

#: A few numbers need no more matches than this, and memory then does not grow with the data.
MAX_MATCHES = 80


def calibration_matches(validation: Dataset) -> Dataset:
    return validation.subset(validation.entries[:: -(-len(validation) // MAX_MATCHES)])


@torch.no_grad()
def calibrate(run: Run, validation: Dataset) -> Calibration:
    validation = calibration_matches(validation)
    parts, trained = defaultdict(list), run.config.trainer.loss
    for match in validation:
        for name, link in links(run.network, to_device(run.batch(match), run.device)).items():
            if trained[name]:
                parts[name].append(link)
    pitch = run.network.opening_heads.placement.pitch
    calibration = Calibration()
    for name, link in ((name, _joined(pieces)) for name, pieces in parts.items()):
        _fit_link(calibration, name, link, pitch)
    if not trained["end"]:  # the first question is not in use
        return calibration
    return _with_conformal_scores(replace(run, calibration=calibration), validation)


def _joined(pieces: list[Link]) -> Link:
    predictions, truth = (
        [piece.prediction for piece in pieces],
        torch.cat([p.truth for p in pieces]),
    )
    if isinstance(predictions[0], Mixture):
        return Link(Mixture(*map(torch.cat, zip(*predictions, strict=True))), truth)
    logits = [p for p in predictions if isinstance(p, Tensor)]
    width = max(p.shape[1] for p in logits)
    return Link(torch.cat([F.pad(p, (0, width - p.shape[1]), value=-1e4) for p in logits]), truth)


def _fit_link(calibration: Calibration, name: str, link: Link, pitch: Tensor) -> None:
    """The weak pull towards no change keeps a link with few rows from being overfitted."""
    is_value = name.startswith("value")

    def loss(log_temperature: float) -> float:
        calibration.temperatures[name] = float(np.exp(log_temperature))
        if (is_value or name in ("type", "next_type")) and isinstance(link.prediction, Tensor):
            logits = link.prediction / calibration.temperatures[name]
            calibration.shifts[name] = _shift(logits, link.truth).tolist()
        prior = (2000 if is_value else 20) * log_temperature**2
        return Link(calibration.apply(name, link.prediction), link.truth).nll(pitch).item() + prior  # type: ignore[type-var]

    loss(minimize_scalar(loss, bounds=(-1.0, 1.5), options={"xatol": 2e-3}).x)


def _shift(logits: Tensor, truth: Tensor) -> Tensor:
    """What to add to each logit so that its outcome is expected about as often as it happened.

    A temperature cannot mend one rare type being favoured, such as shots, and rollouts add that up.
    """
    is_value, shift = truth.is_floating_point(), logits.new_zeros(logits.shape[1])
    if is_value:
        seen, pull = truth.sum(0), 400.0  # goals are few, and each counts in ten rows
    else:
        logits = logits[truth >= 0]
        seen, pull = truth[truth >= 0].bincount(minlength=len(shift)), 100.0
    for _ in range(6):
        expected = ((logits + shift).sigmoid() if is_value else (logits + shift).softmax(1)).sum(0)
        shift -= (expected - seen + pull * shift) / (expected.maximum(seen) + pull)
    return shift


def _with_conformal_scores(run: Run, validation: Dataset) -> Calibration:
    scores = defaultdict(list)
    for match in validation:
        batch = run.batch(match)
        truth, answer = truths(batch), run.answer(batch)[0]
        chances, receiver = array(answer.pass_receiver), truth["receiver"]
        above = np.where(
            receiver == NO_CANDIDATE, 1.0, mass_above(chances, chance_of_truth(chances, receiver))
        )
        scores["receiver"].append(above[receiver != NOBODY])
        for kind in ("end", "pass_end"):
            known = ~np.isnan(truth[kind][:, 0])
            cells = getattr(answer, kind).grid().reshape(len(known), -1)[known]
            scores[kind].append(
                mass_above(cells, chance_of_truth(cells, cell_of(truth[kind][known])))
            )
    joined = {kind: np.concatenate(parts) for kind, parts in scores.items()}
    return replace(
        run.calibration,
        scores={kind: quantiles(values) for kind, values in joined.items() if len(values)},
        rows={kind: len(values) for kind, values in joined.items()},
    )
