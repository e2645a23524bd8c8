"""From matches to the tensors that the network takes. Graphs are built afresh for every batch."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import torch

from pitchmamba.data import Match, PitchMambaError
from pitchmamba.data.action_sets import SPADL, ActionSet
from pitchmamba.models import inputs
from pitchmamba.models.config import FrameConfig
from pitchmamba.models.inputs import BEGIN, END, Endings, Frames, Nodes, Sizes
from pitchmamba.pipeline.features import custom, labels, layout, messages, walks
from pitchmamba.pipeline.features.batch import Batch, Context, Prepared, Stretch, people_of
from pitchmamba.pipeline.features.fold import fold
from pitchmamba.pipeline.features.heads import CHAIN, TARGETS, Head, head_of
from pitchmamba.pipeline.features.records import (
    ACTOR,
    LENGTH,
    N_RESULTS,
    NODE_KINDS,
    OPPONENT,
    PADDING,
    SETTINGS,
    TEAMMATE,
    WIDTH,
    Array,
    Graphs,
    Messages,
    State,
    copied,
    joined,
    points,
)
from pitchmamba.pipeline.features.state import new_state
from pitchmamba.pipeline.features.vocabulary import Vocabulary

_SIDES = np.full(len(NODE_KINDS), inputs.NEUTRAL)
_SIDES[[ACTOR, TEAMMATE, OPPONENT, PADDING]] = (
    inputs.OURS,
    inputs.OURS,
    inputs.THEIRS,
    inputs.NO_SIDE,
)


@dataclass(frozen=True)
class GraphConfig:
    positions: bool
    zones: bool
    lane_sigma_m: float
    marking_radius_m: float
    min_actions: int
    features: list[str]


@dataclass(frozen=True)
class Declared:
    """What a run reads and predicts, by name. Its ``run.json`` lists all of it."""

    actions: ActionSet
    #: For each block, our features' columns, and then the users' own.
    features: dict[str, tuple[str, ...]]
    own_features: dict[str, tuple[str, ...]] = field(default_factory=dict)
    targets: tuple[Head, ...] = ()

    @classmethod
    def today(
        cls, features: Sequence[str] = (), targets: Sequence[str] = (), actions: ActionSet = SPADL
    ) -> "Declared":
        """All our features, and these of the users'."""
        ours = {
            block: tuple(name for name, _ in layout.columns_of(block, len(actions.types)))
            for block in layout.BLOCKS
        }
        of_players = tuple(filter(custom.is_of_players, features))
        own = {"event": tuple(n for n in features if n not in of_players), "node": of_players}
        return cls(actions, ours, own, tuple(map(head_of, targets)))

    def names(self, block: str) -> tuple[str, ...]:
        return (*self.features[block], *(f"own:{name}" for name in self.own(block)))

    def own(self, block: str) -> tuple[str, ...]:
        return self.own_features.get(block, ())


@dataclass(frozen=True)
class Featuriser:
    """Builds graphs and batches with one run's settings, features and vocabulary."""

    graph: GraphConfig
    frame: FrameConfig
    vocabulary: Vocabulary
    declared: Declared
    #: Brings a match into the form that these weights were trained on, where that is another.
    as_trained: Callable[[Match], Match] | None = None

    @property
    def actions(self) -> ActionSet:
        return self.declared.actions

    @property
    def heads(self) -> tuple[Head, ...]:
        return CHAIN + self.declared.targets

    @property
    def sizes(self) -> Sizes:
        targets = self.declared.targets
        return Sizes(
            features={block: self.declared.names(block) for block in self.declared.features},
            targets={
                moment: {h.name: len(h.classes) or 1 for h in targets if h.moment == moment}
                for moment in (BEGIN, END)
            },
            types=len(self.actions.types),
            results=N_RESULTS,
            gap_bins=labels.GAP_BINS,
            players=len(self.vocabulary.players),
            teams=len(self.vocabulary.teams),
            length_m=LENGTH,
            width_m=WIDTH,
        )

    @property
    def is_symmetric(self) -> bool:
        """Whether the users' features and targets allow a mirrored pitch."""
        own = [custom.FEATURES[name] for name in self.graph.features]
        own += [TARGETS[name] for name in self.target_names]
        return all(getattr(function, "symmetric", False) for function in own)

    @property
    def target_names(self) -> list[str]:
        return [head.name.removeprefix("target_") for head in self.declared.targets]

    def kickoff(self, id_space: str, players: Sequence[tuple[Any, ...]]) -> State:
        """The state before the first action, from each player's team, id, role and whether he starts."""
        return new_state(
            [team for team, *_ in players],
            [role or self.vocabulary.role(id_space, who) for _, who, role, _ in players],
            [self.vocabulary.player(id_space, who) for _, who, *_ in players],
            [starter for *_, starter in players],
        )

    def prepare(self, match: Match, targets: bool = False) -> Prepared:
        """Users' ``targets`` are labelled only on request, since predicting does without them."""
        if match.action_set != self.actions:
            raise PitchMambaError(f"{match.info.origin}: its types of action are not the run's.")
        match, info = self.as_trained(match) if self.as_trained else match, match.info
        feed = messages.messages_of(match, custom.event_features(match, self.declared.own("event")))
        feed = feed if self.graph.positions else messages.without_positions(feed)
        sheet = match.players["team_id", "player_id", "role_id", "starter"].rows()
        state = self.kickoff(info.id_space, [(t != info.home_team_id, *rest) for t, *rest in sheet])
        teams = [
            self.vocabulary.team(info.id_space, t) for t in (info.home_team_id, info.away_team_id)
        ]
        return Prepared(
            state,
            feed,
            labels.action_labels(match, feed, self.target_names, targets),
            np.array(teams),
            self.count_nodes(state, feed),
            match if self.declared.own("node") else None,
        )

    def empty_graphs(self, actions: int, nodes: int, framed: bool) -> Graphs:
        return layout.empty_graphs(len(self.actions.types), actions, nodes, framed)

    def fold(
        self,
        state: State,
        feed: Messages,
        graphs: Graphs | None = None,
        begins: bool = True,
        ends: bool = True,
    ) -> int:
        return fold(state, feed, self._settings, graphs or self._no_graphs, begins, ends)

    def count_nodes(self, state: State, feed: Messages) -> int:
        """The most that any of these actions' graphs needs."""
        return self.fold(copied(state), feed)

    def batch(self, stretches: Sequence[Stretch]) -> Batch:
        starts = np.cumsum([0, *(s.stop - s.first for s in stretches)])
        framed = any(len(s.match.messages.sightings) for s in stretches)
        graphs = self.empty_graphs(starts[-1], max(s.match.nodes for s in stretches), framed)
        contexts = []
        for s, first, stop in zip(stretches, starts, starts[1:], strict=False):
            feed = messages.part(s.match.messages, 0, s.stop)
            feed = messages.mirrored(feed) if s.mirrored else feed
            self.fold(copied(s.match.state), feed, Graphs(*(a[first:stop] for a in graphs)))
            known = feed.rows[s.first :], feed.custom[s.first :], s.match.teams, s.match.tables
            contexts.append(Context(*known, s.mirrored, s.walks))
        truth = joined([labels.of_stretch(stretch) for stretch in stretches])
        choices = labels.choices(truth, graphs, self.declared.targets)
        tensors = {name: _tensor(values) for name, values in choices.items()}
        return Batch(self.frames(graphs, contexts), self.endings(graphs), tensors, graphs, truth)

    def frames(self, graphs: Graphs, contexts: Sequence[Context]) -> Frames:
        """The network's view of graphs whose actions have begun. The contexts cover them in turn."""
        notes, sizes = graphs.notes, [len(context.rows) for context in contexts]
        tables = [np.zeros(len(c.rows), int) if c.walks is None else c.walks for c in contexts]
        members, taken = walks.sample_walks(
            graphs.neighbours,
            graphs.influence,
            walks.root_counts(graphs),
            walks.uniform_tables(self.frame.m, self.frame.s, self.frame.M),
            np.concatenate(tables),
        )
        teams = np.repeat([context.teams for context in contexts], sizes, 0)
        events = self._columns("event", graphs.events, lambda: joined([c.custom for c in contexts]))
        anonymous = np.flatnonzero(notes["anonymous"])
        return Frames(
            steps=_tensor(notes["step"]),
            events=_tensor(events),
            teams=_tensor(np.where(notes["team"][:, None], teams[:, ::-1], teams)),
            mirrored=_tensor(np.repeat([int(context.mirrored) for context in contexts], sizes)),
            gap_s=_tensor(notes["gap_s"]),
            nodes=self._nodes(graphs.nodes, graphs.spots, contexts, slice(None)),
            candidates=_tensor(notes["teammates"]),
            neighbours=_tensor(graphs.neighbours),
            edges=_tensor(self._columns("edge", graphs.edges)),
            members=_tensor(members),
            walks=_tensor(taken),
            anonymous=_tensor(anonymous),
            squad=self._nodes(graphs.squad, graphs.squad_spots, contexts, anonymous),
        )

    def endings(self, graphs: Graphs) -> Endings:
        """The network's view of actions that have ended."""
        return Endings(
            _tensor(self._columns("outcome", graphs.endings)),
            _tensor(points(graphs.notes, "anchor_x", "anchor_y")),
            _tensor(labels.find(people_of(graphs)["player"], graphs.notes["recipient"])),
        )

    def _nodes(self, nodes: Array, spots: Array, contexts: Sequence[Context], rows: Any) -> Nodes:
        def own() -> Array:
            names, parts = self.declared.own("node"), np.cumsum([len(c.rows) for c in contexts])
            if not len(spots):
                return np.zeros((*spots.shape, len(names)), np.float32)
            pairs = zip(contexts, np.split(spots, parts[:-1]), strict=True)
            return joined([custom.player_features(c.match, c.rows, s, names) for c, s in pairs])

        features, seen = self._columns("node", nodes, own)[rows], spots[rows]
        facts = seen["identity"], seen["player"], _SIDES[seen["kind"]], points(seen), seen["twin"]
        return Nodes(*map(_tensor, (features, *facts)))

    def _columns(self, block: str, records: Array, own: Callable[[], Array] | None = None) -> Array:
        """The run's features of this block, in the order of its weights."""
        values, picked = layout.matrix(records), self._picked[block]
        values = values if picked is None else values.take(picked, -1)
        return np.concatenate([values, own()], -1) if own and self.declared.own(block) else values

    @cached_property
    def _picked(self) -> Mapping[str, Array | None]:
        """Where today's layout has each of the run's columns; None if it has just those."""
        picked = {}
        for block, names in self.declared.features.items():
            today = [name for name, _ in layout.columns_of(block, len(self.actions.types))]
            if lost := set(names) - set(today):
                raise PitchMambaError(
                    f"The run reads the {block} feature {min(lost)}, which this pitchmamba does "
                    "not have. Upgrade pitchmamba."
                )
            picked[block] = None if list(names) == today else np.array([*map(today.index, names)])
        return picked

    @cached_property
    def _settings(self) -> Array:
        graph = self.graph
        return np.array([(graph.lane_sigma_m, graph.marking_radius_m, graph.zones)], SETTINGS)

    @cached_property
    def _no_graphs(self) -> Graphs:
        return self.empty_graphs(0, 0, False)


def _tensor(array: Array) -> torch.Tensor:
    # One row of a record's field is contiguous by numpy's rule, but has a stride that torch refuses.
    return torch.from_numpy(array if array.size > 1 and array.flags.c_contiguous else array.copy())
