"""Starting from another run's weights."""

from torch import Tensor

from pitchmamba.data import Dataset, PitchMambaError
from pitchmamba.pipeline.config import Config
from pitchmamba.pipeline.run import Run
from pitchmamba.pipeline.training.split import TRAIN

_LEAST_SHARE = 0.01


def inherit(weights: dict[str, Tensor], old: dict[str, Tensor]) -> None:
    """Copy the old weights in. New players, teams and features start at zero, like strangers."""
    for name in weights.keys() | old.keys():
        grows = name.endswith(".table") or name == "event_input.weight"
        fits = (
            name in weights
            and name in old
            and all(
                new == was or (grows and new > was)
                for new, was in zip(weights[name].shape, old[name].shape, strict=True)
            )
        )
        if not fits:
            raise PitchMambaError(f"init: its weights do not fit these model settings, at {name}.")
        weights[name].zero_()[tuple(map(slice, old[name].shape))] = old[name].cpu()


def sees_positions(config: Config, matches: Dataset) -> bool:
    return config.graph.positions and any(info.frames for info in matches.infos)


def shared_rate(config: Config, start: Run | None, matches: Dataset) -> float:
    """The learning rate of all weights but the embeddings.

    A few more matches of a kind that the weights know would be learned by heart at the full rate.
    So it falls with the square of their share among all such matches seen.
    """
    settings = config.trainer
    if start is None:
        return settings.learning_rate
    if settings.fine_tuning_rate:
        return settings.fine_tuning_rate
    providers = {info.provider for info in matches.infos}
    seen = [m.provider for m in (*start.split.members, *start.split.inherited) if m.part == TRAIN]
    known = min(map(seen.count, providers))
    if sees_positions(config, matches) and not start.record.get("positions"):
        known = 0
    return settings.learning_rate * max(_LEAST_SHARE, (len(matches) / (len(matches) + known)) ** 2)
