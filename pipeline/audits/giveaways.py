"""Flag any single input that predicts a target suspiciously well."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from pitchmamba.data import Dataset
from pitchmamba.pipeline.features.records import TEAMMATE, Array
from pitchmamba.pipeline.run.run import Run
from pitchmamba.pipeline.scoring.rows import truths

#: The share of a target's entropy that one input may explain. On real feeds the best explain 0.3.
SUSPICIOUS = 0.6
_BINS = 16


def giveaways(run: Run, matches: Dataset) -> Iterator[str]:
    parts = defaultdict(list)
    for match in matches:
        batch = run.batch(match)
        truth, graphs, events = truths(batch), batch.graphs, batch.frames.events.numpy()
        move = truth["end"] - batch.frames.nodes.place[:, 0].numpy()
        heading = np.where(np.isnan(move[:, 0]), -1, 2 * (move[:, 0] > 0) + (move[:, 1] > 0))
        for name, target in (
            ("type", truth["type"]),
            ("result", truth["result"]),
            ("direction", heading),
            ("goal", truth["score"]),
        ):
            parts[name].append((events, target))
        parts["next type"].append(
            (np.hstack([events, batch.endings.features.numpy()]), truth["next_type"])
        )
        row, node = np.nonzero(
            (graphs.spots["kind"] == TEAMMATE) & (truth["receiver"][:, None] >= 0)
        )
        candidates = np.hstack(
            [
                batch.frames.nodes.features.numpy()[row, node],
                batch.frames.edges.numpy()[row, node, 0],
            ]
        )
        parts["receiver"].append((candidates, node - 1 == truth["receiver"][row]))
    for task, pieces in parts.items():
        blocks = ("node", "edge") if task == "receiver" else ("event", "outcome")
        names = [
            n.removeprefix("own:") for block in blocks for n in run.network.sizes.features[block]
        ]
        inputs, values = (np.concatenate(column) for column in zip(*pieces, strict=True))
        known = values >= 0
        for name, column in zip(names, inputs[known].T, strict=False):
            if (share := explained(column, values[known].astype(int))) > SUSPICIOUS:
                yield f"Feature {name} alone explains {share:.0%} of the uncertainty in the {task}."


def explained(feature: Array, target: Array) -> float:
    """The mutual information of the binned feature and the target, over the target's entropy."""
    if len(target) < 20 * _BINS:
        return 0.0
    edges = np.unique(feature)
    if len(edges) > 2 * _BINS:
        edges = np.quantile(feature, np.linspace(0, 1, _BINS))
    bins = np.searchsorted(edges, feature)

    def entropy(classes: Array) -> float:
        shares = (counts := np.bincount(classes))[counts > 0] / len(classes)
        return float(-(shares * np.log(shares)).sum())

    joint = entropy(bins * (target.max() + 1) + target)
    return (entropy(bins) + entropy(target) - joint) / max(entropy(target), 1e-9)
