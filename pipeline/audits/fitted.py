"""Checks of the split, and that whatever was fitted saw only the matches that it should."""

from collections.abc import Iterator
from itertools import pairwise

from pitchmamba.data import Dataset
from pitchmamba.pipeline.features.vocabulary import Vocabulary
from pitchmamba.pipeline.run.run import Run
from pitchmamba.pipeline.run.split import NEW, TEST, TRAIN, VALIDATION, Member
from pitchmamba.pipeline.scoring.baselines import fit_baselines
from pitchmamba.pipeline.training.calibrate import calibration_matches

_ORDER = (TRAIN, VALIDATION, TEST)


def split_leaks(run: Run, dataset: Dataset) -> Iterator[str]:
    split, settings = run.split, run.config.split
    copies: dict[str, Member] = {m.fingerprint: m for m in split.inherited}
    for member in split.members:
        first = copies.setdefault(member.fingerprint, member)
        carried_on = first in split.inherited and member.part in (TRAIN, first.part)
        if first is not member and not carried_on:
            yield (
                f"Match {member.key} ({member.part}) is the same match as {first.key} "
                f"({first.part})."
            )

    own = {member.key for member in split.members}
    if dataset.names and list(dataset.names) == run.record.get("data"):  # as after an update
        own |= {member.key for member in split.inherited}
    seen: dict[str, str] = {}
    for info in dataset.infos:
        part = split.part_of(info)
        if part in (TRAIN, VALIDATION) and (info.key not in own or run.is_shipped):
            twin = copies.get(info.fingerprint)
            yield (
                f"Match {info.game_id} is not new: the model was fitted on "
                f"it{f' as {twin.key}' if twin else ''} ({part})."
            )
        elif (key := seen.setdefault(info.fingerprint, info.key)) != info.key:
            yield f"Match {info.key} is a copy of {key}."

    named = (
        settings.validation_matches
        + settings.test_matches
        + settings.validation_competitions
        + settings.test_competitions
    )
    dated = sorted(
        (m for m in split.members if m.kickoff and not named),
        key=lambda m: (m.data_set, m.kickoff, _ORDER.index(m.part)),
    )
    for one, later in pairwise(dated):
        if one.data_set == later.data_set and _ORDER.index(one.part) > _ORDER.index(later.part):
            yield f"Match {later.key} ({later.part}) kicks off after {one.key} ({one.part})."


def has_own_matches(run: Run, dataset: Dataset) -> bool:
    """Whether the data holds all that the run was fitted on, so that the fits can be repeated."""
    given = {info.key for info in dataset.infos if run.split.part_of(info) != NEW}
    return bool(given) and all(m.key in given for m in run.split.members if m.part != TEST)


def fit_leaks(run: Run, dataset: Dataset) -> Iterator[str]:
    """Repeat the cheap fits on the training matches alone, and count the rows behind the others."""
    own = {member.key for member in run.split.members}
    dataset = dataset.subset(entry for entry in dataset.entries if entry.info.key in own)
    by_part = {m.key: m.part for m in run.split.members}
    train, validation = (
        dataset.subset(e for e in dataset.entries if by_part[e.info.key] == p) for p in _ORDER[:2]
    )
    fitted, inherited = (
        Vocabulary.fit(train, run.config.graph.min_actions),
        run.record["inherited_ids"],
    )
    for kind in ("players", "teams"):
        if extra := set(getattr(run.vocabulary, kind)[inherited[kind] :]) - set(
            getattr(fitted, kind)
        ):
            yield (
                f"The vocabulary holds {min(extra)}, whom the training matches do not account for."
            )
    if (actions := sum(info.actions for info in train.infos)) != run.record["actions"]:
        yield (
            f"The weights were fitted on {run.record['actions']:,} actions, but the training "
            f"matches hold {actions:,}."
        )
    if (
        fit_baselines(run.featuriser, (run.batch(match, targets=True) for match in train))
        != run.baselines
    ):
        yield "The baselines' counts are not those of the training matches."
    calibrated = calibration_matches(validation) if len(validation) else ()
    if (
        ends := sum(m.actions["end_x"].count() for m in calibrated)
    ) and ends != run.calibration.rows.get("end", ends):
        yield "The calibration was fitted on other rows than those of the validation matches."
