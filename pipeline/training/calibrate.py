"""Fit a run's calibration on the validation matches."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import torch
from scipy.optimize import minimize_scalar
from torch import Tensor
from torch.nn import functional as F

from pitchmamba.data import Dataset
from pitchmamba.models.layers import MASKED
from pitchmamba.models.location import Mixture
from pitchmamba.pipeline.features.batch import to_device
from pitchmamba.pipeline.features.heads import CLASS, NUMBER
from pitchmamba.pipeline.features.records import NOBODY
from pitchmamba.pipeline.inference.answers import answers
from pitchmamba.pipeline.inference.columns import array
from pitchmamba.pipeline.inference.links import Link, links
from pitchmamba.pipeline.inference.places import cell_of
from pitchmamba.pipeline.run.calibration import Calibration, mass_above, quantiles
from pitchmamba.pipeline.run.run import Run
from pitchmamba.pipeline.scoring.metrics import chance_of_truth
from pitchmamba.pipeline.scoring.rows import NO_CANDIDATE, truths

#: A few numbers need no more matches than this, and memory then does not grow with the data.
MAX_MATCHES = 80


def calibration_matches(validation: Dataset) -> Dataset:
    return validation.subset(validation.entries[:: -(-len(validation) // MAX_MATCHES)])


@torch.no_grad()
def calibrate(run: Run, validation: Dataset) -> Calibration:
    validation = calibration_matches(validation)
    parts, weight = defaultdict(list), run.config.trainer.weight
    heads = [head for head in run.featuriser.heads if weight(head.name) and head.kind != NUMBER]
    for match in validation:
        batch = to_device(run.batch(match, targets=True), run.device)
        for name, link in links(run.network, heads, batch).items():
            parts[name].append(link)
    calibration = Calibration()
    for pieces in parts.values():
        fit_link(calibration, _joined(pieces))
    if not weight("end"):  # the first question is not in use
        return calibration
    return _with_conformal_scores(replace(run, calibration=calibration), validation)


def _joined(pieces: list[Link]) -> Link:
    heads, predictions, truths = zip(*pieces, strict=True)
    if isinstance(predictions[0], Mixture):
        joined = Mixture(*map(torch.cat, zip(*predictions, strict=True)))
        return Link(heads[0], joined, torch.cat(truths))
    width = max(p.shape[1] for p in predictions)
    logits = torch.cat([F.pad(p, (0, width - p.shape[1]), value=MASKED) for p in predictions])
    return Link(heads[0], logits, torch.cat(truths))


def fit_link(calibration: Calibration, link: Link) -> None:
    """The pull towards no change keeps a link with few rows from being overfitted."""
    head = link.head

    def loss(log_temperature: float) -> float:
        temperature = calibration.temperatures[head.name] = float(np.exp(log_temperature))
        if head.shift_prior:
            calibration.shifts[head.name] = _shift(link, temperature).tolist()
        calibrated = link._replace(prediction=calibration.apply(head.name, link.prediction))
        return calibrated.nll().item() + head.temperature_prior * log_temperature**2

    loss(minimize_scalar(loss, bounds=(-1.0, 1.5), options={"xatol": 2e-3}).x)


def _shift(link: Link, temperature: float) -> Tensor:
    """What to add to each logit so that its outcome is expected about as often as it happened.

    A temperature cannot mend one rare type being favoured, such as shots, and rollouts add that up.
    """
    classes, pull = link.head.kind == CLASS, link.head.shift_prior
    known = link.truth >= 0 if classes else link.truth[:, 0].isfinite()
    logits, truth = link.prediction[known] / temperature, link.truth[known]
    shift = logits.new_zeros(logits.shape[1])
    seen = truth.bincount(minlength=len(shift)) if classes else truth.sum(0)
    for _ in range(6):
        expected = ((logits + shift).softmax(1) if classes else (logits + shift).sigmoid()).sum(0)
        shift -= (expected - seen + pull * shift) / (expected.maximum(seen) + pull)
    return shift


def _with_conformal_scores(run: Run, validation: Dataset) -> Calibration:
    scores = defaultdict(list)
    for match in validation:
        batch = run.batch(match)
        truth, answer = truths(batch), answers(run, batch)[0]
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
