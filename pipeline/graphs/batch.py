"""From matches to the tensors that the network takes. Graphs are built afresh for every batch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch

from pitchmamba.data import Match, spadl
from pitchmamba.models import inputs
from pitchmamba.models.config import FrameConfig
from pitchmamba.models.inputs import Choices, Endings, Frames, Nodes, Sizes
from pitchmamba.models.kernels.threads import team_for
from pitchmamba.pipeline.config import GraphConfig
from pitchmamba.pipeline.graphs import layout, walks
from pitchmamba.pipeline.graphs.custom import custom_features
from pitchmamba.pipeline.graphs.fold import Messages, fold, fold_in_parts
from pitchmamba.pipeline.graphs.labels import GAP_BINS, UNKNOWN, action_labels, choices, find
from pitchmamba.pipeline.graphs.layout import Array, Graphs, State, empty_graphs, matrix
from pitchmamba.pipeline.graphs.messages import clone, joined, kickoff_state, messages, mirrored
from pitchmamba.pipeline.graphs.orders import earlier_copies, scan_order
from pitchmamba.pipeline.graphs.vocabulary import Vocabulary

_Tree = TypeVar("_Tree")
_SIDES = np.array([inputs.OURS] * 2 + [inputs.THEIRS] + [inputs.NEUTRAL] * 2 + [inputs.PADDING])


class Prepared(NamedTuple):
    """A match as the few arrays that its graphs are built from."""

    state: State  # at kick-off
    messages: Messages
    labels: Array
    custom: Array  # (actions, users' features)
    teams: Array  # the identities of the home and the away team
    nodes: int  # the most that a frame needs

    def periods(self) -> list["Stretch"]:
        period = self.messages.openings["period"]
        edges = [0, *(np.flatnonzero(np.diff(period)) + 1).tolist(), len(period)]
        return [Stretch(self, *pair) for pair in pairwise(edges)]


class Stretch(NamedTuple):
    """Actions of one match that the network reads as a sequence."""

    match: Prepared
    first: int
    stop: int
    mirrored: bool = False
    #: Which table of uniforms drives each frame's walks.
    tables: Array | None = None
    #: False for filler, which only rounds a batch's size.
    scored: bool = True


class Context(NamedTuple):
    """What each frame needs beside its graph."""

    custom: Array
    teams: Array
    mirrored: Array
    tables: Array


class Batch(NamedTuple):
    frames: Frames
    endings: Endings
    choices: Choices
    graphs: Graphs
    labels: Array


@dataclass(frozen=True)
class Featuriser:
    """Builds batches with one run's settings and vocabulary."""

    graph: GraphConfig
    frame: FrameConfig
    vocabulary: Vocabulary
    #: Brings a match into the form that an earlier release trained these weights on.
    as_trained: Callable[[Match], Match] | None = None

    @property
    def sizes(self) -> Sizes:
        return Sizes(
            event_features=len(self.event_names),
            ending_features=layout.ENDING.itemsize // 4,
            node_features=layout.NODE.itemsize // 4,
            edge_features=layout.EDGE.itemsize // 4,
            types=layout.N_TYPES,
            results=layout.N_RESULTS,
            gap_bins=GAP_BINS,
            players=len(self.vocabulary.players),
            teams=len(self.vocabulary.teams),
            length_m=spadl.LENGTH_M,
            width_m=spadl.WIDTH_M,
        )

    @property
    def event_names(self) -> list[str]:
        return [*layout.column_names(layout.EVENT), *self.graph.features]

    @property
    def settings(self) -> Array:
        values = self.graph.lane_sigma_m, self.graph.marking_radius_m, self.graph.zones
        return np.array([values], layout.SETTINGS)

    def prepare(self, match: Match) -> Prepared:
        match = self.as_trained(match) if self.as_trained else match
        if not self.graph.positions:
            match = replace(match, positions=match.positions.clear(), views=match.views.clear())
        info, feed = match.info, messages(match)
        state = kickoff_state(match, self.vocabulary)
        teams = [
            self.vocabulary.team(info.id_space, t) for t in (info.home_team_id, info.away_team_id)
        ]
        nodes = self.count_nodes(state, feed)
        custom = custom_features(match, self.graph.features)
        return Prepared(state, feed, action_labels(match, feed), custom, np.array(teams), nodes)

    def count_nodes(self, state: State, feed: Messages) -> int:
        """The most that any of these actions' graphs needs."""
        return fold(copied(state), feed, self.settings, empty_graphs(0, 0, False), True, True)

    def batch(self, stretches: Sequence[Stretch]) -> Batch:
        lengths = tuple(s.stop - s.first for s in stretches)
        starts = np.cumsum([0, *lengths])
        framed = any(len(s.match.messages.sightings) for s in stretches)
        graphs = empty_graphs(starts[-1], max(s.match.nodes for s in stretches), framed)
        feeds = [mirrored(s.match.messages) if s.mirrored else s.match.messages for s in stretches]
        settings = self.settings

        for s, feed, first, stop in zip(stretches, feeds, starts, starts[1:], strict=False):
            rows = Graphs(*(array[first:stop] for array in graphs))
            team = team_for(rows.nodes.nbytes // 16)
            fold_in_parts(team, copied(s.match.state, team.parts), feed, settings, rows, s.first)
        parts = [_context_and_labels(s, feed) for s, feed in zip(stretches, feeds, strict=True)]
        *context, labels, recipient = (joined(arrays) for arrays in zip(*parts, strict=True))
        people = people_of(graphs)
        frames = self.frames(graphs, lengths, Context(*context))
        return Batch(
            frames,
            endings(graphs, people, recipient),
            choices(labels, graphs, people),
            graphs,
            labels,
        )

    def frames(self, graphs: Graphs, lengths: tuple[int, ...], context: Context) -> Frames:
        """The network's view of graphs whose actions have begun."""
        frame, notes = self.frame, graphs.notes
        uniforms = walks.uniform_tables(frame.m, frame.s, frame.M)
        roots = walks.root_counts(graphs)
        members, taken = walks.sample_walks(
            graphs.neighbours, graphs.influence, roots, uniforms, context.tables
        )
        anonymous, order = np.flatnonzero(notes["anonymous"]), scan_order(frame.order, graphs)
        return Frames(
            lengths=lengths,
            events=_tensor(np.concatenate([matrix(graphs.events), context.custom], 1)),
            teams=_tensor(context.teams),
            mirrored=_tensor(context.mirrored),
            gap_s=_tensor(notes["gap_s"]),
            nodes=_nodes(graphs.nodes, graphs.spots),
            candidates=_tensor(notes["teammates"]),
            neighbours=_tensor(graphs.neighbours),
            edges=_tensor(matrix(graphs.edges)),
            members=_tensor(members),
            walks=_tensor(taken),
            order=None if order is None else _tensor(order),
            earlier=_tensor(earlier_copies(graphs)) if frame.lags else None,
            anonymous=_tensor(anonymous),
            squad=_nodes(graphs.squad[anonymous], graphs.squad_spots[anonymous]),
        )


def endings(graphs: Graphs, people: Array, recipient: Array) -> Endings:
    """The network's view of actions that have ended."""
    anchor = np.stack([graphs.notes["anchor_x"], graphs.notes["anchor_y"]], 1)
    named = find(people["player"], recipient)
    return Endings(_tensor(matrix(graphs.endings)), _tensor(anchor), _tensor(named))


def people_of(graphs: Graphs) -> Array:
    """The spots of the players on the pitch: the nodes, or the squad where those are anonymous."""
    if not (anonymous := graphs.notes["anonymous"] > 0).any():
        return graphs.spots
    people = graphs.spots.copy()
    people[anonymous] = graphs.squad_spots[anonymous]
    return people


def copied(state: State, times: int = 1) -> State:
    return State(*(clone(array, times) for array in state))


def to_device(tree: _Tree, device: torch.device) -> _Tree:
    """Move the tensors in nested named tuples."""
    value: Any = tree
    if isinstance(value, torch.Tensor):
        value = value.to(device)
    elif hasattr(value, "_fields") and device.type != "cpu":
        value = type(value)(*(to_device(part, device) for part in value))
    return value


def _context_and_labels(stretch: Stretch, feed: Messages) -> tuple[Array, ...]:
    match, rows, size = (
        stretch.match,
        slice(stretch.first, stretch.stop),
        stretch.stop - stretch.first,
    )
    team, labels = feed.openings["team"][rows], clone(match.labels[rows])
    if not stretch.scored:
        labels[:] = UNKNOWN
    if stretch.mirrored:
        for place in ("end", "next_start"):
            labels[place][:, 1] = layout.WIDTH - labels[place][:, 1]
    context = Context(
        match.custom[rows],
        np.stack([match.teams[team], match.teams[1 - team]], 1),
        np.full(size, int(stretch.mirrored)),
        np.zeros(size, np.int64) if stretch.tables is None else stretch.tables,
    )
    return *context, labels, feed.outcomes["recipient"][rows]


def _nodes(features: Array, spots: Array) -> Nodes:
    place = np.stack([spots["x"], spots["y"]], -1)
    arrays = matrix(features), spots["identity"], _SIDES[spots["kind"]], place, spots["twin"]
    return Nodes(*map(_tensor, arrays))


def _tensor(array: Array) -> torch.Tensor:
    # One row of a record's field is contiguous by numpy's rule, but has a stride that torch refuses.
    return torch.from_numpy(array if array.size > 1 and array.flags.c_contiguous else array.copy())
