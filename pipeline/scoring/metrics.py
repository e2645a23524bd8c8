"""Scores for each row, and their means with intervals from a bootstrap over matches."""

import functools
from typing import Any

import numpy as np

from pitchmamba.models.kernels.compiling import compiled
from pitchmamba.pipeline.features.labels import GAP_EDGES_S
from pitchmamba.pipeline.features.records import NOBODY, Array
from pitchmamba.pipeline.inference.columns import gap_quantile
from pitchmamba.pipeline.inference.places import CELL_M, ROWS, cell_of
from pitchmamba.pipeline.run.calibration import mass_above
from pitchmamba.pipeline.scoring.rows import NO_CANDIDATE, NO_CANDIDATE_CHANCE

BINS, RESAMPLES = 15, 2000
LEVELS = (0.5, 0.8, 0.9)
_SAMPLES = 24
Scores = dict[str, Array]


def chance_of_truth(chances: Array, truth: Array) -> Array:
    given = np.take_along_axis(chances, truth.clip(0, chances.shape[1] - 1)[:, None], 1)[:, 0]
    return np.where(truth == NO_CANDIDATE, given.dtype.type(NO_CANDIDATE_CHANCE), given)


def class_scores(chances: Array, truth: Array) -> Scores:
    """NaN in the rows that are not scored. Ties count against the top k."""
    chance = chance_of_truth(chances, truth)
    rank = np.where(truth == NO_CANDIDATE, np.inf, (chances >= chance[:, None]).sum(1))
    scores = {
        "nll": -np.log(np.maximum(chance, 1e-12)),
        "brier": (chances**2).sum(1) - 2 * chance + 1,
        "top1": rank <= 1,
        "top3": rank <= 3,
    }
    if chances.shape[1] == 2:  # a yes-or-no forecast has the usual Brier score of one class
        scores = {"nll": scores["nll"], "brier": scores["brier"] / 2}
    return {name: np.where(truth == NOBODY, np.nan, values) for name, values in scores.items()}


def place_scores(grid: Array, truth: Array, random: np.random.Generator) -> Scores:
    """Cell NLL, energy score, and whether each highest-mass region holds the truth."""
    cells, known = grid.reshape(len(grid), -1), ~np.isnan(truth[:, 0])
    chance = chance_of_truth(cells, cell_of(np.nan_to_num(truth)))
    above = mass_above(cells, chance)
    drawn = _draw(cells, (np.arange(_SAMPLES) + random.random((len(cells), _SAMPLES))) / _SAMPLES)
    points = (np.stack(np.divmod(drawn, ROWS), -1) + 0.5) * CELL_M
    others = points[:, random.integers(_SAMPLES, size=_SAMPLES)]
    misses, spreads = (
        np.linalg.norm(points - to, axis=-1).mean(1) for to in (truth[:, None], others)
    )
    scores = {"cell_nll": -np.log(np.maximum(chance, 1e-12)), "energy_m": misses - spreads / 2}
    scores |= _coverage(above, chance) | {"mass_above": above}
    return {name: np.where(known, values, np.nan) for name, values in scores.items()}


@compiled
def _draw(chances: Array, shares: Array) -> Array:
    """For each row, the classes at these rising shares of its mass."""
    drawn = np.empty(shares.shape, np.int64)
    for row in range(len(chances)):
        at, below = 0, chances[row, 0]
        for sample in range(shares.shape[1]):
            while below < shares[row, sample] and at < chances.shape[1] - 1:
                at += 1
                below += chances[row, at]
            drawn[row, sample] = at
    return drawn


def gap_scores(chances: Array, median: Array, truth: Array) -> Scores:
    """Bin NLL, CRPS, the median's error, and whether each highest-mass set holds the truth."""
    chance = chance_of_truth(chances, np.searchsorted(GAP_EDGES_S[:-1], truth, "right") - 1)
    # CRPS is twice the mean pinball loss over all quantiles.
    shares = (np.arange(20) + 0.5) / 20
    errors = truth[:, None] - np.stack([gap_quantile(chances, share) for share in shares], 1)
    scores = {
        "cell_nll": -np.log(np.maximum(chance, 1e-12)),
        "crps_s": 2 * (errors * (shares - (errors < 0))).mean(1),
        "error_s": np.abs(truth - median),
        **_coverage(mass_above(chances, chance), chance),
    }
    return {name: np.where(np.isnan(truth), np.nan, values) for name, values in scores.items()}


def _coverage(above: Array, chance: Array) -> Scores:
    """A cell on a region's border counts by the share of it that the region needs.

    Without that, one cell holding 95% of the mass would make every region cover at least 95%.
    """
    return {f"cover_{100 * v:.0f}": ((v - above) / (chance + 1e-12)).clip(0, 1) for v in LEVELS}


def reliability(chance: Array, happened: Array) -> dict[str, Any]:
    """The calibration error over bins of equal mass, and each bin's mean chance and frequency."""
    edges = np.unique(np.quantile(chance, np.linspace(0, 1, BINS + 1)[1:-1]))
    bins = np.searchsorted(edges, chance, "right")  # equal chances share a bin
    count, said, seen = (np.bincount(bins, w) for w in (None, chance, happened))
    used = count > 0
    return {
        "ece": float(np.abs(said - seen).sum() / len(chance)),
        "chance": (said[used] / count[used]).tolist(),
        "frequency": (seen[used] / count[used]).tolist(),
    }


def calibration_errors(chances: Array, truth: Array) -> dict[str, Any]:
    """Top-label reliability, or that of "yes" in a yes-or-no forecast, and the class-wise error."""
    chances, truth = chances[truth != NOBODY], truth[truth != NOBODY]
    if not len(truth):
        return {}
    if chances.shape[1] == 2:
        return reliability(chances[:, 1], truth == 1) | {"auc": roc_auc(chances[:, 1], truth == 1)}
    classwise = [
        reliability(chances[:, c], truth == c)["ece"] for c in np.unique(truth[truth >= 0])
    ]
    top = reliability(chances.max(1), chances.argmax(1) == truth)
    return top | {"classwise_ece": float(np.mean(classwise)) if classwise else None}


def roc_auc(chance: Array, happened: Array) -> float | None:
    yes, no = chance[happened], np.sort(chance[~happened])
    if not len(yes) or not len(no):
        return None
    below = sum(np.searchsorted(no, yes, side).sum() for side in ("left", "right"))
    return float(below / 2 / len(yes) / len(no))


def total(values: Array) -> tuple[float, int]:
    """The sum and count of the rows that are not NaN."""
    scored = values[~np.isnan(values)]
    return float(scored.sum(dtype=float)), len(scored)


def estimate(sums: Array, counts: Array) -> dict[str, Any]:
    """The mean row, from each match's sum and count, with a 95% interval if there are several.

    For a paired comparison, sum the differences of two forecasters' scores.
    """
    counts, sums = counts[counts > 0], sums[counts > 0]
    low = high = None
    if len(counts) > 1:
        drawn = _resamples(len(counts))
        low, high = np.quantile(drawn @ sums / (drawn @ counts), [0.025, 0.975]).tolist()
    mean = float(sums.sum() / counts.sum()) if len(counts) else None
    return {"mean": mean, "low": low, "high": high, "rows": int(counts.sum())}


@functools.lru_cache(maxsize=8)
def _resamples(matches: int) -> Array:
    """How often each match is drawn in each resample."""
    return (
        np.random.default_rng(0)
        .multinomial(matches, [1 / matches] * matches, RESAMPLES)
        .astype(float)
    )
