"""What the trees are given, by name: the model's features, and each player's habits in training."""

from dataclasses import dataclass

import numpy as np

from pitchmamba.pipeline.features.batch import Batch
from pitchmamba.pipeline.features.declare import ACROSS_M, ALONG_M, MOVE_M, OFFSET_M
from pitchmamba.pipeline.features.events import USUAL_RECENCY
from pitchmamba.pipeline.features.layout import BLOCKS
from pitchmamba.pipeline.features.records import MEMORY, OPPONENT, TEAMMATE, Array, points
from pitchmamba.pipeline.run.run import Run
from pitchmamba.pipeline.scoring.rows import truths

Columns = dict[str, Array]
#: How many of the nearest team-mates and opponents are described, and by what.
_NEAREST = {TEAMMATE: ("team-mate", 5), OPPONENT: ("opponent", 4)}
_OF_OTHERS = "dx", "dy", "distance", "last_near", "lane_openness", "space", "progress", "run_x"
_OF_THE_EVENT = ("x", "y", "actor_x", "actor_y", "possession_actions")
_OF_EARLIER = "earlier_start_dx", "earlier_start_dy", "earlier_length", "earlier_same_player"


def named(group: str, values: Columns) -> Columns:
    """One column for each name, or several as ``name[i]``."""
    return {
        f"{group} {name}" + f"[{i}]" * (array.ndim > 1): column
        for name, array in values.items()
        for i, column in enumerate(array.T if array.ndim > 1 else [array])
    }


def _features(group: str, block: str, records: Array) -> Columns:
    """Trees split on one number as well as on its bins, and each column costs time."""
    return named(group, {f.name: records[f.name] for f in BLOCKS[block] if not f.bins})


def _own(run: Run, block: str, values: Array) -> Columns:
    names = run.featuriser.declared.own(block)
    return {f"own {name}": values[..., i - len(names)] for i, name in enumerate(names)}


@dataclass
class Habits:
    """By identity: a count, the sums of places, of types and of passes; and passes to each other."""

    sums: Array
    passes: Array

    @classmethod
    def empty(cls, run: Run) -> "Habits":
        size = len(run.vocabulary.players) + 1
        return cls(
            np.zeros((size, run.network.sizes.types + 7)), np.zeros((size, size), np.float32)
        )

    def count(self, batch: Batch, sign: int) -> None:
        start, truth = points(batch.graphs.spots[:, 0]), truths(batch)
        move, identity = truth["pass_end"] - start, batch.graphs.spots["identity"]
        passes = np.column_stack([np.isfinite(move[:, 0]), np.linalg.norm(move, axis=1), move])
        kinds = np.eye(self.sums.shape[1] - 7)[truth["type"]]
        own = np.column_stack([np.ones(len(start)), start, kinds, np.nan_to_num(passes)])
        np.add.at(self.sums, identity[:, 0], sign * own)
        rows = np.flatnonzero(truth["receiver"] >= 0)
        np.add.at(
            self.passes, (identity[rows, 0], identity[rows, 1 + truth["receiver"][rows]]), sign
        )

    def profile(self, identity: Array) -> Array:
        sums = self.sums[identity]
        with np.errstate(all="ignore"):
            profile = np.column_stack([sums[:, 1:-4] / sums[:, :1], sums[:, -3:] / sums[:, -4:-3]])
        return np.where((identity[:, None] > 0) & (sums[:, :1] > 0.5), profile, np.nan)


def as_it_begins(run: Run, habits: Habits, batch: Batch) -> Columns:
    """One row for each action."""
    graphs = batch.graphs
    return {
        **_features("event", "event", graphs.events),
        **_own(run, "event", batch.frames.events.numpy()),
        **named("actor", {"profile": habits.profile(graphs.spots["identity"][:, 0])}),
        **_features("carrier", "node", graphs.nodes[:, 0]),
        **_own(run, "node", batch.frames.nodes.features[:, 0].numpy()),
        **_history(batch),
        **_others(batch),
    }


def as_it_ends(batch: Batch) -> Columns:
    return _features("outcome", "outcome", batch.graphs.endings)


def given_the_choice(run: Run, opening: Columns, batch: Batch) -> dict[str, Columns]:
    """For xPass and xG. As for the model, neither holds the action's result."""
    landing, shot = (run.network.sizes.features[block] for block in ("landing", "shot"))
    situation = {
        n: v
        for n, v in opening.items()
        if n.startswith(("event", "own", "actor", "carrier", "history"))
    }
    ends = {
        f"landing {n}": v
        for n, v in zip(landing, batch.endings.landing.numpy().T, strict=True)
        if "_bins" not in n
    }
    taken = {f"shot {n}": v for n, v in zip(shot, batch.endings.shots.numpy().T, strict=True)}
    return {"xpass": situation | ends, "xg": situation | taken}


def of_candidates(run: Run, habits: Habits, batch: Batch, rows: Array) -> Columns:
    """One row for each candidate of the actions where ``rows`` is true."""
    graphs, identity = batch.graphs, batch.graphs.spots["identity"]
    row, rank = np.nonzero((graphs.spots["kind"] == TEAMMATE) & rows[:, None])
    giver, taker = identity[row, 0], identity[row, rank]
    place = habits.profile(taker)[:, :2]
    offset = place - points(graphs.spots[:, 0])[row]
    counts = (habits.sums[giver, 0] + 50) * (habits.sums[taker, 0] + 50)
    pair = {"rank": rank, "place": place, "offset": offset, "far": np.linalg.norm(offset, axis=1)}
    pair["passes"] = np.where(
        giver * taker > 0, habits.passes[giver, taker] / np.sqrt(counts), np.nan
    )
    event = {name: graphs.events[name] for name in _OF_THE_EVENT}
    event |= {name: graphs.events[name][:, :2] for name in _OF_EARLIER}
    context = named("event", event) | _own(run, "event", batch.frames.events.numpy())
    context |= {
        "history role": graphs.events["role"].argmax(1),
        "history gap": graphs.notes["gap_s"],
    }
    context["carrier pressure"] = graphs.nodes["pressure"][:, 0]
    return {
        **_features("node", "node", graphs.nodes[row, rank]),
        **_own(run, "node", batch.frames.nodes.features.numpy()[row, rank]),
        **named("pair", pair),
        **{name: values[row] for name, values in context.items()},
    }


def _history(batch: Batch) -> Columns:
    """Earlier actions in forms that a network derives for itself, but a tree's splits cannot."""
    events = batch.graphs.events
    x, y = ALONG_M * events["x"][:, None], ACROSS_M * events["y"][:, None]  # from the centre
    columns = {
        "gap": batch.graphs.notes["gap_s"],
        "last_type": events["previous_type"].argmax(1),
        "groups": events["earlier_habit"].reshape(len(events), MEMORY, -1).argmax(2),
        "gaps": np.diff(np.expm1(events["earlier_recency"] + USUAL_RECENCY)),
    }
    for point, unit_m in (("start", OFFSET_M), ("end", MOVE_M)):
        dx, dy = (unit_m * events[f"earlier_{point}_d{axis}"] for axis in "xy")
        forms = {
            "x": x + dx,
            "wide": np.abs(y + dy),
            "far": np.hypot(dx, dy),
            "outward": dy * np.sign(y),
        }
        columns |= {f"{point}_{form}": values for form, values in forms.items()}
    return named("history", columns)


def _others(batch: Batch) -> Columns:
    """The other players: the nearest one by one, and each side as a whole."""
    graphs, columns = batch.graphs, Columns()
    rows = np.arange(len(graphs.notes))[:, None]
    for kind, (side, count) in _NEAREST.items():
        among = graphs.spots["kind"] == kind
        nodes = (among.argmax(1)[:, None] + np.arange(count)).clip(max=among.shape[1] - 1)
        exists = np.arange(count) < among.sum(1)[:, None]
        values = {n: np.where(exists, graphs.nodes[n][rows, nodes], np.nan) for n in _OF_OTHERS}
        values["count"], values["ahead"] = among.sum(1), (among * (graphs.nodes["dx"] > 0)).sum(1)
        # Weighted towards those who have had the ball lately, or stand free.
        weight = among * graphs.nodes["near"] * (1 + graphs.nodes["last_near"])
        weight *= 1.2 + graphs.nodes["lane_openness"]
        for axis in ("dx", "dy"):
            values[f"mean_{axis}"] = (among * graphs.nodes[axis]).sum(1) / among.sum(1).clip(1)
            values[f"near_{axis}"] = (weight * graphs.nodes[axis]).sum(1) / (weight.sum(1) + 1e-6)
        columns |= named(side, values)
    return columns
