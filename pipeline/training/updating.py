"""Which matches teach and which calibrate when a run is brought up to date."""

from collections.abc import Sequence

import numpy as np

from pitchmamba.data import Dataset, PitchMambaError
from pitchmamba.pipeline.run.run import Run
from pitchmamba.pipeline.run.split import NEW, TEST, TRAIN, VALIDATION

#: One new match in this many joins those that calibrate. No more than this many old ones are
#: learned again, and no more than this many calibrate.
_EVERY, _MOST_REPLAYED, _MOST_HELD = 10, 20, 20
_SETTINGS = "trainer.max_epochs=1", "trainer.learning_rate=0.004", "trainer.fine_tuning_rate=0.0004"


def plan(
    run: Run, dataset: Dataset, overrides: Sequence[str]
) -> tuple[Dataset, Dataset, list[str]]:
    """The new matches, those to train and calibrate on, and the settings for that.

    The latest matches that no weights were ever trained on calibrate. All others that are not yet
    learned are learned now, mixed with some old ones so that those are not forgotten.
    """
    new, old = (run.split.select(dataset, part) for part in (NEW, TRAIN))
    if run.folder is None:
        raise PitchMambaError("The run to update must be one that is stored in a folder.")
    if not len(new):
        raise PitchMambaError(f"{dataset.label}: holds no match that is new to {run.name}.")
    unseen = run.split.select(dataset, VALIDATION, TEST).infos + new.infos[_EVERY::_EVERY]
    if not len(old) or not (unseen := unseen or new.infos[1:][-1:]):
        raise PitchMambaError(
            f"{dataset.label}: give the folder with {run.name}'s own matches and the new ones, since "
            "some of each are needed. To start from its weights on other data, train with init."
        )
    count = min(_MOST_HELD, max(run.split.count(VALIDATION), 1))
    held = [info.key for info in dataset.infos if info in unseen][-count:]
    again = np.random.default_rng(len(dataset)).permutation([info.key for info in old.infos])
    skipped = set(again[_MOST_REPLAYED:])
    names = ",".join("'" + key.replace("'", "\\'") + "'" for key in held)
    split = "split.train=1", "split.validation=0", f"split.validation_matches=[{names}]"
    kept = f"init={run.folder.resolve()}", f"tracking.enabled={run.config.tracking.enabled}"
    used = dataset.subset(entry for entry in dataset.entries if entry.info.key not in skipped)
    return new, used, [*_SETTINGS, *split, *kept, *overrides]
