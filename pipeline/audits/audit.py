"""The leakage audit. It works on the raw feed, through the real loaders."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from pitchmamba.data import Dataset, PitchMambaError
from pitchmamba.pipeline.audits import cuts, fitted
from pitchmamba.pipeline.audits.flow import gradient_leaks, own_outcome_leaks
from pitchmamba.pipeline.audits.giveaways import giveaways
from pitchmamba.pipeline.run.migrations import reads_matches_as_today
from pitchmamba.pipeline.run.run import RunLike, load_run

_GIVEAWAY_MATCHES = 12


@dataclass
class Audit:
    #: Leaks. Each names the feature, the match and the action where it has them.
    findings: list[str] = field(default_factory=list)
    #: Inputs that look too good. They are clean wherever the feed was cut, so they fail nothing.
    flags: list[str] = field(default_factory=list)
    checked: list[str] = field(default_factory=list)

    @property
    def passed(self) -> bool:
        return not self.findings

    def __str__(self) -> str:
        lines = [f"Leakage audit {'passed' if self.passed else 'FAILED'}."]
        for label, entries in (
            ("LEAK", self.findings),
            ("flag", self.flags),
            ("checked", self.checked),
        ):
            lines += [f"  {label}: {entry}" for entry in entries]
        return "\n".join(lines)


def audit(
    run: RunLike,
    data: Any = None,
    matches: int = 6,
    moments: int = 6,
    seed: int = 0,
) -> Audit:
    """Cut this many matches, of every provider, as each of this many actions begins and ends."""
    if min(matches, moments) < 1:
        raise PitchMambaError(
            f"matches and moments: found {matches} and {moments}, expected 1 or more."
        )
    run, random = load_run(run), np.random.default_rng(seed)
    dataset, result = run.data_or(data), Audit()
    sample, count = _sample(dataset, matches, random), 0
    feeds = tqdm(
        sample.with_feeds(), "Auditing", len(sample), unit=" matches", delay=2, disable=None
    )
    for turn, (match, feed) in enumerate(feeds):
        whole, leak = cuts.snapshots(run, match), cuts.invented_action(match)
        picked = list(cuts.sample_moments(match, moments, turn, random))
        for moment in picked:
            if not leak:
                count, leak = count + 1, cuts.leak_at(run, feed, match, whole, moment)
        result.findings += [leak] if leak else []
        result.findings += cuts.ball_in_flight(match)
    result.checked.append(
        f"The raw feeds of {len(sample)} matches were cut at {count} moments, with each begun "
        f"action falsified. Earlier inputs and predictions had to stay within {cuts.TOLERANCE:g}."
    )
    if any(info.frames for info in sample.infos):
        result.checked.append("No tracking frame of theirs shows the ball on its way.")
    result.findings += gradient_leaks(run, match, [moment.action_id for moment in picked[:6:2]])
    result.findings += cuts.unsteady_features(run, match, picked[0].action_id if picked else 0)
    result.checked.append("Gradients from predictions to later inputs, in training mode.")
    if run.config.model.chances:
        result.findings += own_outcome_leaks(run, match)
        result.checked.append(
            "xG and xPass with the action's own result changed, and xG with its end."
        )
    result.findings += fitted.split_leaks(run, dataset)
    result.checked.append(
        "The split: no match twice, no fitted match among new data, and order in time."
    )
    if not reads_matches_as_today(run.version):
        result.checked.append(
            "Not the fitted parts, since an earlier release read their matches otherwise."
        )
    elif fitted.has_own_matches(run, dataset):
        result.findings += fitted.fit_leaks(run, dataset)
        result.checked.append(
            "The vocabulary, weights, baselines and calibration against the matches that each "
            "may see."
        )
    else:
        result.checked.append(
            "Not the fitted parts, since the data lacks matches that the run was fitted on."
        )
    result.flags += giveaways(run, _sample(dataset, _GIVEAWAY_MATCHES, random))
    result.checked.append("How much of each target any single input explains.")
    return result


def _sample(dataset: Dataset, count: int, random: np.random.Generator) -> Dataset:
    """At random, but with one match of each kind of source first."""
    entries = [dataset.entries[i] for i in random.permutation(len(dataset))]
    kinds = {(e.info.provider, type(e.source), e.info.frames > 0): e for e in entries}
    rest = [entry for entry in entries if all(entry is not first for first in kinds.values())]
    return dataset.subset([*kinds.values(), *rest[: max(0, count - len(kinds))]])
