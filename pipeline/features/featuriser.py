"""From matches to the tensors that the network takes. Graphs are built afresh for every batch."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import torch

from pitchmamba.data import Match, PitchMambaError
from pitchmamba.data.action_sets import SPADL, ActionSet
from pitchmamba.data.errors import unknown
from pitchmamba.data.match import MAX_PLAYERS
from pitchmamba.models import inputs
from pitchmamba.models.config import ModelConfig
from pitchmamba.models.inputs import BEGIN, END, Allowances, Endings, Frames, Nodes, Sizes
from pitchmamba.pipeline.features import custom, habits, labels, layout, messages, walks
from pitchmamba.pipeline.features.batch import Batch, Context, Prepared, Stretch, people_of
from pitchmamba.pipeline.features.declare import FRAME, HABITS, RESULT
from pitchmamba.pipeline.features.fold import fold
from pitchmamba.pipeline.features.heads import CHAIN, CHANCES, TARGETS, Head, head_of
from pitchmamba.pipeline.features.records import (
    ACTOR,
    LENGTH,
    N_RESULTS,
    NODE_KINDS,
    OPPONENT,
    PADDING,
    SEEN_BEFORE,
    SETTINGS,
    TEAMMATE,
    WAYS,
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
    sparse: bool
    habits: bool
    zones: bool
    lane_sigma_m: float
    marking_radius_m: float
    min_actions: int
    features: list[str]
    without: list[str]


@dataclass(frozen=True)
class Declared:
    """What a run reads and predicts, by name. Its ``run.json`` lists all of it."""

    actions: ActionSet
    #: For each block, our features' columns, and then the users' own.
    features: dict[str, tuple[str, ...]]
    own_features: dict[str, tuple[str, ...]] = field(default_factory=dict)
    targets: tuple[Head, ...] = ()
    #: Whether it has learned from observed positions, and from ones with the players' names.
    positions: bool = True
    names_in_frames: bool = True
    #: For each provider whose way of logging it knows: its table of counts.
    habits: dict[str, list[list[int]]] = field(default_factory=dict)
    #: For some of those, for any "other" and for "frames": a value for each of ``Allowances``.
    allowances: dict[str, dict[str, float]] = field(default_factory=dict)

    @classmethod
    def today(
        cls,
        graph: GraphConfig,
        model: ModelConfig,
        actions: ActionSet = SPADL,
        known: dict[str, Any] | None = None,
    ) -> "Declared":
        """All our features that these settings use, and the users' own. ``known`` holds tables of habits."""
        known = (known or habits.shipped()) if graph.habits else {}

        named = {
            f"{block}.{f.name}" for block in ("node", "edge", "event") for f in layout.BLOCKS[block]
        }
        for name in set(graph.without) - named:
            raise unknown("feature", name, dict.fromkeys(named, ""))

        def left_out(block: str, name: str) -> bool:
            return f"{block}.{name}" in graph.without

        def columns(block: str, *without: str) -> tuple[str, ...]:
            every = layout.columns_of(block, len(actions.types))
            return tuple(
                name
                for name, feature in every
                if feature.needs not in without and not left_out(block, feature.name)
            )

        ours = {block: columns(block, *[HABITS] * (not known)) for block in layout.BLOCKS}
        ours["landing"] = columns("outcome", HABITS, RESULT)
        of_players = tuple(filter(custom.is_of_players, graph.features))
        own = {"event": tuple(n for n in graph.features if n not in of_players), "node": of_players}
        return cls(actions, ours, own, tuple(map(head_of, model.targets)), habits=known)

    def names(self, block: str) -> tuple[str, ...]:
        return (*self.features[block], *(f"own:{name}" for name in self.own(block)))

    def own(self, block: str) -> tuple[str, ...]:
        return self.own_features.get(block, ())


@dataclass(frozen=True)
class Featuriser:
    """Builds graphs and batches with one run's settings, features and vocabulary."""

    graph: GraphConfig
    model: ModelConfig
    vocabulary: Vocabulary
    declared: Declared
    #: Brings a match into the form that these weights were trained on, where that is another.
    as_trained: Callable[[Match], Match] | None = None

    @property
    def actions(self) -> ActionSet:
        return self.declared.actions

    @property
    def heads(self) -> tuple[Head, ...]:
        return CHAIN + CHANCES * self.model.chances + self.declared.targets

    @property
    def sizes(self) -> Sizes:
        targets = self.declared.targets
        framed = {
            name
            for name, f in layout.columns_of("node", len(self.actions.types))
            if f.needs == FRAME
        }
        return Sizes(
            features={block: self.declared.names(block) for block in self.declared.features},
            targets={
                moment: {h.name: len(h.classes) or 1 for h in targets if h.moment == moment}
                for moment in (BEGIN, END)
            },
            types=len(self.actions.types),
            results=N_RESULTS,
            gap_bins=labels.GAP_BINS,
            unobserved=1
            + max(i for i, name in enumerate(self.declared.names("node")) if name not in framed),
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

    @property
    def reads_positions(self) -> bool:
        """Weights that have never seen any would only be misled by them."""
        return self.graph.positions and self.declared.positions

    def kickoff(self, provider: str, id_space: str, players: Sequence[tuple[Any, ...]]) -> State:
        """The state before the first action, from each player's team, id, role and whether he starts."""
        state = new_state(
            [team for team, *_ in players],
            [role or self.vocabulary.role(id_space, who) for _, who, role, _ in players],
            [self.vocabulary.player(id_space, who) for _, who, *_ in players],
            [starter for *_, starter in players],
        )
        state.logged["odds"] = habits.first_odds(self.declared.habits, provider)
        return state

    def prepare(self, match: Match, targets: bool = False) -> Prepared:
        """Users' ``targets`` are labelled only on request, since predicting does without them."""
        if match.action_set != self.actions:
            raise PitchMambaError(f"{match.info.origin}: its types of action are not the run's.")
        match, info = self.as_trained(match) if self.as_trained else match, match.info
        feed = messages.messages_of(match, custom.event_features(match, self.declared.own("event")))
        feed = feed if self.reads_positions else messages.without_positions(feed)
        sheet = match.players["team_id", "player_id", "role_id", "starter"].rows()
        state = self.kickoff(
            info.provider, info.id_space, [(t != info.home_team_id, *rest) for t, *rest in sheet]
        )
        teams = [
            self.vocabulary.team(info.id_space, t) for t in (info.home_team_id, info.away_team_id)
        ]
        later = labels.Later.of(match, self.target_names if targets else None)
        return Prepared(
            state,
            feed,
            labels.action_labels(self.actions, feed, later, len(self.target_names)),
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
        ways: Array | None = None,
    ) -> int:
        ways = self._ways if ways is None else ways
        scratch, graphs = np.empty(MAX_PLAYERS, SEEN_BEFORE), graphs or self._no_graphs
        return fold(state, feed, self._settings, ways, scratch, graphs, begins, ends)

    def count_nodes(self, state: State, feed: Messages) -> int:
        """The most that any of these actions' graphs needs."""
        return self.fold(copied(state), feed, ways=self._ways[:0])

    def batch(self, stretches: Sequence[Stretch]) -> Batch:
        starts = np.cumsum([0, *(s.stop - s.first for s in stretches)])
        framed = any(len(s.match.messages.sightings) for s in stretches)
        graphs = self.empty_graphs(starts[-1], max(s.match.nodes for s in stretches), framed)
        contexts = []
        for s, first, stop in zip(stretches, starts, starts[1:], strict=False):
            feed = messages.part(s.match.messages, 0, s.stop)
            feed = messages.mirrored(feed) if s.mirrored else feed
            self.fold(
                copied(s.match.state),
                feed,
                Graphs(*(a[first:stop] for a in graphs)),
                ways=s.match.ways,
            )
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
            walks.root_counts(graphs, self.graph.sparse),
            walks.uniform_tables(self.model.frame.m, self.model.frame.s, self.model.frame.M),
            np.concatenate(tables),
        )
        teams = np.repeat([context.teams for context in contexts], sizes, 0)
        events = self.columns("event", graphs.events, lambda: joined([c.custom for c in contexts]))
        anonymous = np.flatnonzero(notes["anonymous"])
        paired = graphs.spots.shape[1] if notes["framed"].any() else 0
        return Frames(
            steps=_tensor(notes["step"]),
            events=_tensor(events),
            shots=_tensor(self.columns("shot", graphs.shots)),
            teams=_tensor(np.where(notes["team"][:, None], teams[:, ::-1], teams)),
            mirrored=_tensor(np.repeat([int(context.mirrored) for context in contexts], sizes)),
            gap_s=_tensor(notes["gap_s"]),
            nodes=self._nodes(graphs.nodes, graphs.spots, contexts, slice(None)),
            candidates=_tensor(notes["teammates"]),
            linked=_tensor(notes["linked"].astype(np.int64)),
            neighbours=_tensor(graphs.neighbours),
            edges=_tensor(self.columns("edge", graphs.edges)),
            partners=_tensor(graphs.partners[:, :paired]),
            pairs=_tensor(self.columns("pair", graphs.pairs[:, :paired])),
            members=_tensor(members),
            walks=_tensor(taken),
            anonymous=_tensor(anonymous),
            squad=self._nodes(graphs.squad, graphs.squad_spots, contexts, anonymous),
            allowances=_tensor(np.einsum("fk,ka->fa", self.kinds_of_feed(notes), self._allowances)),
        )

    @property
    def kinds(self) -> list[str]:
        """The kinds of feed that may have allowances."""
        return [*[*self.declared.habits, *[""] * WAYS][: WAYS - 1], "other", "frames"]

    def kinds_of_feed(self, notes: Array) -> Array:
        """(actions, kinds): how far each action is of each."""
        return np.column_stack([notes["ways"], notes["framed"].astype(np.float32)])

    def endings(self, graphs: Graphs) -> Endings:
        """The network's view of actions that have ended."""
        return Endings(
            _tensor(self.columns("outcome", graphs.endings)),
            _tensor(self.columns("landing", graphs.endings)),
            _tensor(self.columns("shot", graphs.taken)),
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

        features, seen = self.columns("node", nodes, own)[rows], spots[rows]
        facts = (
            seen["identity"],
            seen["player"],
            _SIDES[seen["kind"]],
            points(seen),
            seen["observed"],
            seen["twin"],
        )
        return Nodes(*map(_tensor, (features, *facts)))

    def columns(self, block: str, records: Array, own: Callable[[], Array] | None = None) -> Array:
        """The run's features of this block, in the order of its weights."""
        values, picked = layout.matrix(records), self._picked.get(block, slice(0))
        values = values[..., picked] if isinstance(picked, slice) else values.take(picked, -1)
        return np.concatenate([values, own()], -1) if own and self.declared.own(block) else values

    @cached_property
    def _picked(self) -> Mapping[str, Array | slice]:
        """Where today's layout has each of the run's columns."""
        picked: dict[str, Array | slice] = {}
        for block, names in self.declared.features.items():
            today = [name for name, _ in layout.columns_of(block, len(self.actions.types))]
            if lost := set(names) - set(today):
                raise PitchMambaError(
                    f"The run reads the {block} feature {min(lost)}, which this pitchmamba does "
                    "not have. Upgrade pitchmamba."
                )
            first = list(names) == today[: len(names)]
            picked[block] = slice(len(names)) if first else np.array([*map(today.index, names)])
        return picked

    @cached_property
    def _settings(self) -> Array:
        graph = self.graph
        return np.array(
            [
                (
                    graph.lane_sigma_m,
                    graph.marking_radius_m,
                    graph.zones,
                    graph.sparse,
                    self.declared.names_in_frames,
                )
            ],
            SETTINGS,
        )

    @cached_property
    def _ways(self) -> Array:
        known = list(self.declared.habits.values())
        return habits.tables(known) if known else np.zeros((0, 0, 0), np.float32)

    @cached_property
    def _allowances(self) -> Array:
        rows = (self.declared.allowances.get(kind, {}) for kind in self.kinds)
        return np.array([[row.get(n, 0) for n in Allowances._fields] for row in rows], np.float32)

    @cached_property
    def _no_graphs(self) -> Graphs:
        return self.empty_graphs(0, 0, False)


def _tensor(array: Array) -> torch.Tensor:
    # One row of a record's field is contiguous by numpy's rule, but has a stride that torch refuses.
    return torch.from_numpy(array if array.size > 1 and array.flags.c_contiguous else array.copy())
