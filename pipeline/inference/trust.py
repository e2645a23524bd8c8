"""Whether a run's chances hold on a kind of feed that it was not calibrated on. If not, it refuses."""

from collections import defaultdict

import numpy as np

from pitchmamba.data import Dataset, PitchMambaError
from pitchmamba.data.match import NO_PROVIDER
from pitchmamba.pipeline.features.habits import family
from pitchmamba.pipeline.features.records import Array
from pitchmamba.pipeline.inference.answers import first_answer
from pitchmamba.pipeline.inference.columns import array
from pitchmamba.pipeline.run.run import Run

_TRIED, _BINS = 3, 5
#: The calibration error, and the surprise beyond what it expects, that a run may show on types.
#: The shipped weights get more room, since there is nothing better to send their user to.
_OWN, _SHIPPED = (0.03, 0.12), (0.1, 0.4)


def trusted(run: Run, dataset: Dataset) -> Dataset:
    """The data, once the run has been tried on a few matches of each kind that is new to it."""
    kinds = defaultdict(list)
    for entry in dataset.entries:
        kinds[entry.info.id_space, entry.info.simulated].append(entry)
    for entries in kinds.values():
        info = entries[0].info
        known = any(run.split.member(entry.info) for entry in entries)
        if not known and is_new(run, info.provider, info.simulated, info.origin):
            longest = sorted(entries, key=lambda entry: -entry.info.actions)[:_TRIED]
            batches = [*map(run.batch, dataset.subset(longest))]
            chances = np.concatenate([array(first_answer(run, batch).type) for batch in batches])
            judge(run, chances, np.concatenate([b.labels["type"] for b in batches]), info.origin)
    return dataset


def is_new(run: Run, provider: str, simulated: bool, origin: str) -> bool:
    """Whether the run must be tried on this kind of feed. Refuses one that it cannot know."""
    own = {family(name) for name in run.split.providers}
    if run.anyway or not own:
        return False
    if family(provider) in own - {NO_PROVIDER}:
        return simulated != run.record["simulated"]
    if NO_PROVIDER not in {provider, *own} and not run.featuriser.declared.habits:
        raise _refusal(
            run,
            origin,
            f"it knows only how {' and '.join(sorted(own))} logs football, and this is {provider}'s",
        )
    return True


def judge(run: Run, chances: Array, types: Array, origin: str, doubt: float = 1.0) -> None:
    """Refuse unless the run's chances fit these true types, give or take what luck explains."""
    luck, rows = doubt / np.sqrt(len(types)), np.arange(len(types))
    misses = (chances.max(1) - (chances.argmax(1) == types))[chances.max(1).argsort()]
    error = sum(abs(part.sum()) for part in np.array_split(misses, _BINS)) / len(types)
    surprises = -np.log(chances + 1e-9)
    excess = (surprises[rows, types] - (chances * surprises).sum(1)).mean()
    most_error, most_excess = _SHIPPED if run.is_shipped else _OWN
    if error > most_error + luck or excess > most_excess + 4 * luck:
        found = f"its chances of types are off by {error:.0%}, and their log loss by {excess:.2f}"
        raise _refusal(run, origin, f"on {len(types):,} of these actions {found}")


def _refusal(run: Run, origin: str, cause: str) -> PitchMambaError:
    shipped = "" if run.is_shipped else 'Use "pretrained", or '
    return PitchMambaError(
        f"{origin}: {run.name} cannot be trusted here, since {cause}. {shipped}"
        f"{'train' if shipped else 'Train'} on this data. To see its answers all the same, add --anyway."
    )
