"""How a frame's nodes are ordered for the scan, and tied to their copies in the frame before."""

import numpy as np

from pitchmamba.pipeline.graphs.layout import NOBODY, OPPONENT, PADDING, Array, Graphs


def scan_order(name: str, graphs: Graphs) -> Array | None:
    """The nodes of each frame with the most telling last, and then the padding.

    None keeps the canonical order, which also breaks every tie.
    """
    nodes, size = graphs.nodes, graphs.nodes.shape[1]
    if name == "distance":
        key = -nodes["distance"]
    elif name == "x":
        key = nodes["x"]
    elif name == "pressure":
        key = -np.where(graphs.influence[..., 1] > 0, graphs.edges["distance"][..., 1], 9)
    elif name == "centrality":
        key = (graphs.edges["passes_out"] ** 2 + graphs.edges["passes_in"] ** 2).sum(-1)
    elif name == "role":
        key = nodes["role"] @ np.arange(1, nodes["role"].shape[-1] + 1)
    elif name == "degree":
        targets = np.where(graphs.influence > 0, graphs.neighbours, -1).reshape(len(nodes), -1, 1)
        key = (targets == np.arange(size)).sum(1)
    elif name == "random":  # a hash of the place, so that it is the same in any batch
        place = (graphs.spots["x"] * 97).astype(np.int64) * 7919 + (graphs.spots["y"] * 89).astype(
            np.int64
        )
        key = (place + np.arange(size) * 104729) * 2654435761 % 1009
    else:
        return None
    return np.where(graphs.spots["kind"] == PADDING, np.inf, key).argsort(1, kind="stable")


def earlier_copies(graphs: Graphs) -> Array:
    """For each player's node, the same player in the frame before, or −1.

    In anonymous frames that is the nearest node of his team, as long as the same team is acting.
    """
    now, before = graphs.spots[1:, :, None], graphs.spots[:-1, None]
    same_team = graphs.events["earlier_same_team"][1:, :1, None] > 0
    alike = same_team & ((now["kind"] == OPPONENT) == (before["kind"] == OPPONENT))
    named = (now["player"] != NOBODY) & (before["player"] != NOBODY)
    distance = np.hypot(now["x"] - before["x"], now["y"] - before["y"])
    cost = np.where(named, np.where(now["player"] == before["player"], -1, np.inf), distance)
    cost[~(named | alike) | (np.maximum(now["kind"], before["kind"]) > OPPONENT)] = np.inf
    copies = np.full(graphs.spots.shape, NOBODY)
    copies[1:] = np.where(cost.min(-1) < 10, cost.argmin(-1), NOBODY)
    copies[graphs.events["first"] > 0] = NOBODY
    return copies
