"""From tables to graphs, training, predictions and reports.

Names load on first use, so that the command line starts without torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pitchmamba.pipeline.audits.audit import Audit, audit
    from pitchmamba.pipeline.evaluation.evaluate import evaluate
    from pitchmamba.pipeline.graphs.custom import feature, symmetric
    from pitchmamba.pipeline.graphs.pyg import to_pyg
    from pitchmamba.pipeline.inference.table import location_grids, predict
    from pitchmamba.pipeline.inspection.match import Inspection, inspect
    from pitchmamba.pipeline.inspection.ratings import ratings
    from pitchmamba.pipeline.inspection.season import compare_rollouts, diagnose, embeddings
    from pitchmamba.pipeline.live.predictor import Live
    from pitchmamba.pipeline.live.replay import replay
    from pitchmamba.pipeline.run import Run, load_run
    from pitchmamba.pipeline.training.train import train, train_or_load

_MODULES = {
    "audits.audit": ("Audit", "audit"),
    "evaluation.evaluate": ("evaluate",),
    "graphs.custom": ("feature", "symmetric"),
    "graphs.pyg": ("to_pyg",),
    "inference.table": ("location_grids", "predict"),
    "inspection.match": ("Inspection", "inspect"),
    "inspection.ratings": ("ratings",),
    "inspection.season": ("compare_rollouts", "diagnose", "embeddings"),
    "live.predictor": ("Live",),
    "live.replay": ("replay",),
    "run": ("Run", "load_run"),
    "training.train": ("train", "train_or_load"),
}
__all__ = [name for names in _MODULES.values() for name in names]


def __dir__() -> list[str]:
    return __all__


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
