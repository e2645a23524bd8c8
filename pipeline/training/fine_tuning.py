"""Starting from another run's weights."""

from pitchmamba.data import Dataset
from pitchmamba.pipeline.run.config import Config
from pitchmamba.pipeline.run.run import Run
from pitchmamba.pipeline.run.split import TRAIN

_LEAST_SHARE = 0.01


def sees_positions(config: Config, matches: Dataset) -> bool:
    return config.graph.positions and any(info.frames for info in matches.infos)


def sees_names(matches: Dataset) -> bool:
    """Whether any provider's frames say who the other players are."""
    framed = {entry.info.provider: entry for entry in matches.entries if entry.info.frames}
    others = (m.positions.filter(kind="teammate") for m in matches.subset(framed.values()))
    return any(seen["player_id"].count() for seen in others)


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
