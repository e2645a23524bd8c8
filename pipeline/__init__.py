"""From tables to graphs, training, predictions and reports.

Names load on first use, so that the command line starts without torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pitchmamba.pipeline.audits.audit import Audit, audit
    from pitchmamba.pipeline.features.custom import feature, player_feature, symmetric
    from pitchmamba.pipeline.features.heads import target
    from pitchmamba.pipeline.inference.options import options
    from pitchmamba.pipeline.inference.pyg import to_pyg
    from pitchmamba.pipeline.inference.table import location_grids, predict
    from pitchmamba.pipeline.inspection.ratings import ratings
    from pitchmamba.pipeline.inspection.recruitment import similar, what_if
    from pitchmamba.pipeline.inspection.season import compare_rollouts, diagnose, embeddings
    from pitchmamba.pipeline.inspection.sense import football_sense
    from pitchmamba.pipeline.live.predictor import Live
    from pitchmamba.pipeline.live.replay import replay
    from pitchmamba.pipeline.report.scout import scout
    from pitchmamba.pipeline.run.parts import encoder
    from pitchmamba.pipeline.run.run import Run, load_run
    from pitchmamba.pipeline.training.train import train_or_load
    from pitchmamba.pipeline.viewer.inspection import Inspection, inspect
    from pitchmamba.pipeline.viewer.server import serve
    from pitchmamba.pipeline.workflows import evaluate, train, update

_MODULES = {
    "audits.audit": ("Audit", "audit"),
    "workflows": ("evaluate", "train", "update"),
    "inference.options": ("options",),
    "inspection.recruitment": ("similar", "what_if"),
    "inspection.sense": ("football_sense",),
    "report.scout": ("scout",),
    "viewer.server": ("serve",),
    "features.custom": ("feature", "player_feature", "symmetric"),
    "features.heads": ("target",),
    "run.parts": ("encoder",),
    "inference.pyg": ("to_pyg",),
    "inference.table": ("location_grids", "predict"),
    "viewer.inspection": ("Inspection", "inspect"),
    "inspection.ratings": ("ratings",),
    "inspection.season": ("compare_rollouts", "diagnose", "embeddings"),
    "live.predictor": ("Live",),
    "live.replay": ("replay",),
    "run.run": ("Run", "load_run"),
    "training.train": ("train_or_load",),
}
__all__ = [name for names in _MODULES.values() for name in names]


def __dir__() -> list[str]:
    return __all__


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
