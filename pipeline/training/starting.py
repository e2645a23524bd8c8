"""A run's settings, and the weights that it starts from."""

from collections.abc import Sequence
from dataclasses import replace

from pitchmamba.data import Dataset
from pitchmamba.pipeline.run import migrations
from pitchmamba.pipeline.run.config import Config, compose, flatten
from pitchmamba.pipeline.run.run import PRETRAINED, Run, load_run, starting_run
from pitchmamba.pipeline.run.split import NEW

#: Hydra's overrides, such as ``"trainer.max_epochs=3"``, or settings that are already composed.
Overrides = Sequence[str] | Config
AUTO = "auto"
#: The settings of the model and the graph that the shipped weights can take any value of.
_FREE = "model.dropout", "model.targets", "graph.features", "graph.positions", "graph.min_actions"


def asked(overrides: Overrides, version: int) -> Config:
    return (
        overrides
        if isinstance(overrides, Config)
        else compose([*migrations.defaults(version), *overrides])
    )


def settled(overrides: Overrides, version: int, dataset: Dataset) -> tuple[Config, Run | None, str]:
    """The config, the run that it starts from, and a sentence on that. The model's settings of that
    run are then the defaults."""
    config, why = asked(overrides, version), ""
    init = config.init
    if init == AUTO:
        why = _against_shipped(config, dataset)
        init = None if why else PRETRAINED
    start = starting_run(init, version) if init else None
    if start and not isinstance(overrides, Config):
        config = compose([*migrations.defaults(version), *overrides], start.config)
    said = f"Starting from {'the shipped weights' if init == PRETRAINED else init}."
    return replace(config, init=init), start, said if init else f"Training from scratch{why}."


def _against_shipped(config: Config, dataset: Dataset) -> str:
    shipped, usual = load_run(PRETRAINED, "cpu"), flatten(compose())
    theirs = flatten(shipped.config)
    for key, value in flatten(config).items():
        if (
            key.startswith(("model.", "graph."))
            and key not in _FREE
            and value not in (usual[key], theirs[key])
        ):
            return f", since the shipped weights have another {key}"
    if seen := sum(shipped.split.part_of(info) != NEW for info in dataset.infos):
        return f", since the shipped weights have seen {seen} of these matches"
    same = dataset[0].action_set == shipped.featuriser.actions
    return "" if same else ", since the shipped weights have other types of action"
