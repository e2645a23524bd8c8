"""From tables to graphs, training, predictions and reports.

Names load on first use, so that the command line starts without torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pitchmamba.pipeline.audits.audit import Audit, audit
    from pitchmamba.pipeline.evaluation.evaluate import evaluate
    from pitchmamba.pipeline.graphs.custom import feature
    from pitchmamba.pipeline.graphs.pyg import to_pyg
    from pitchmamba.pipeline.inference.table import location_grids, predict
    from pitchmamba.pipeline.live.predictor import Live
    from pitchmamba.pipeline.live.replay import replay
    from pitchmamba.pipeline.run import Run, load_run
    from pitchmamba.pipeline.training.train import train

_MODULES = {
    "audits.audit": ("Audit", "audit"),
    "evaluation.evaluate": ("evaluate",),
    "graphs.custom": ("feature",),
    "graphs.pyg": ("to_pyg",),
    "inference.table": ("location_grids", "predict"),
    "live.predictor": ("Live",),
    "live.replay": ("replay",),
    "run": ("Run", "load_run"),
    "training.train": ("train",),
}
__all__ = [
    "Audit",
    "Live",
    "Run",
    "audit",
    "evaluate",
    "feature",
    "load_run",
    "location_grids",
    "predict",
    "replay",
    "to_pyg",
    "train",
]


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
