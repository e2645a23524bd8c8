"""One live match: its roster, its feature state, and the checks that keep both sound."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from pitchmamba.data import PitchMambaError, spadl
from pitchmamba.data.build import MAX_PLAYERS
from pitchmamba.data.sense.clocks import MAX_PERIOD_S
from pitchmamba.data.tracking.join import MARGIN_M, STALE_S
from pitchmamba.pipeline.graphs import layout
from pitchmamba.pipeline.graphs.batch import Featuriser, copied
from pitchmamba.pipeline.graphs.fold import Messages, fold
from pitchmamba.pipeline.graphs.layout import LENGTH, NOBODY, WIDTH, Array, Graphs, State
from pitchmamba.pipeline.graphs.messages import joined
from pitchmamba.pipeline.graphs.state import change, enrol, new_state
from pitchmamba.pipeline.live import fields
from pitchmamba.pipeline.live.fields import Message

_NO_VIEW = np.zeros((0, 2), np.float32)


@dataclass
class Game:
    """Its methods may stop half-way at a bad message, so they are called on a ``draft``."""

    provider: str
    teams: list[str]
    state: State = field(default_factory=new_state)
    #: For each row of the state: the team, 0 or 1, and the id as the feed gives it.
    players: list[tuple[int, Any]] = field(default_factory=list)
    #: The last action: its id, opening and outcome as they were sent, and whether it has ended.
    last: dict[str, Any] | None = None
    #: The frame that awaits the next action.
    frame: dict[str, Any] | None = None
    #: The last action's graph, after those of any earlier ones that the model reads.
    graphs: Graphs | None = None

    def draft(self) -> "Game":
        return replace(self, state=copied(self.state), players=list(self.players))

    def side(self, message: Message) -> int:
        if (team := fields.identifier(message, "team_id")) not in self.teams:
            raise PitchMambaError(f"team_id: found {team}, expected {' or '.join(self.teams)}.")
        return self.teams.index(team)

    def row(
        self, featuriser: Featuriser, side: int, message: Message, key: str, enrols: bool = True
    ) -> int:
        """The row of the player whom the field names, who is added if he is new."""
        if (player := fields.identifier(message, key, None)) is None:
            return NOBODY
        for row, (team, known) in enumerate(self.players):
            if team == side and str(known) == player:
                return row
        if not enrols:
            return NOBODY
        if len(self.players) == MAX_PLAYERS:
            raise PitchMambaError(
                f"{key}: {player} would be one more than the limit of {MAX_PLAYERS} players."
            )
        role = fields.word(message, "role", spadl.ROLES, 0)
        self.players.append((side, message[key]))
        return enrol(
            self.state, [side], [role], [featuriser.vocabulary.player(self.provider, player)]
        ).start

    def change(self, featuriser: Featuriser, message: Message) -> None:
        side = self.side(message)
        leaves = self.row(featuriser, side, message, "player_out", enrols=False)
        enters = self.row(featuriser, side, message, "player_in")
        if leaves == NOBODY and (enters == NOBODY or message.get("player_out") is not None):
            raise PitchMambaError(
                f"player_out: found {message.get('player_out')}, expected a player of that team."
            )
        change(self.state, 0, leaves, enters)

    def see(self, message: Message) -> None:
        """Keep a frame, in which ``team_id`` plays left to right, for the next action."""
        clock = _clock(message)
        if self.last and clock < tuple(self.last["clock"]):
            raise PitchMambaError(
                f"time_seconds: this frame is late, since action {self.last['id']} has already "
                "begun."
            )
        seen = [
            {
                "side": None if thing.get("team_id") is None else self.side(thing),
                "player_id": fields.identifier(thing, "player_id", None),
                "actor": thing.get("actor") is True,
                "keeper": thing.get("keeper") is True,
                "place": _place(thing, "x", "y", MARGIN_M),
                "motion": [
                    fields.number(thing, key, -1e5, 1e5, None) for key in ("vx", "vy", "run_m")
                ],
            }
            for thing in fields.objects(message, "positions", MAX_PLAYERS)
        ]
        view = [
            _place(corner, "x", "y", 1e3) for corner in fields.objects(message, "visible_area", 100)
        ]
        self.frame = {"clock": clock, "side": self.side(message), "seen": seen, "view": view}

    def begin(self, featuriser: Featuriser, message: Message) -> None:
        action_id, clock, last = (
            fields.whole(message, "action_id", 0, 2**53),
            _clock(message),
            self.last,
        )
        if last and action_id <= last["id"]:
            raise PitchMambaError(
                f"action_id: {action_id} is repeated or late, since action {last['id']} has "
                "already begun."
            )
        if last and not last["ended"]:
            raise PitchMambaError(
                f"action_id: {action_id} cannot begin before action {last['id']} has ended."
            )
        if last and clock < tuple(last["clock"]):
            raise PitchMambaError(
                f"time_seconds: {clock[1]} in period {clock[0]} is before action {last['id']}."
            )
        side, (x, y) = self.side(message), _place(message, "start_x", "start_y")
        player = self.row(featuriser, side, message, "player_id")
        opening = np.array([(clock[1], x, y, clock[0], side, player)], layout.OPENING)
        settled = (
            _settled(last, fields.part(message, "previous"), side, x, y)
            if last
            else np.zeros(1, layout.SETTLED)
        )
        sightings, view = self._sightings(featuriser, clock, side, player)
        feed = _one_action(opening, settled, np.zeros(1, layout.OUTCOME), sightings, view)

        lags, settings = featuriser.frame.lags, featuriser.settings
        nodes = 64 if lags else featuriser.count_nodes(self.state, feed)
        graphs = layout.empty_graphs(1, nodes, True)
        fold(self.state, feed, settings, graphs, True, False)
        if lags and self.graphs:
            graphs = Graphs(
                *(joined([old[-lags:], new]) for old, new in zip(self.graphs, graphs, strict=True))
            )
        self.graphs, self.frame = graphs, None
        self.last = {"id": action_id, "clock": clock, "side": side, "ended": False}

    def end(self, featuriser: Featuriser, message: Message) -> int:
        """Returns the row of the recipient, if the message names one."""
        action_id, last = fields.whole(message, "action_id", 0, 2**53), self.last
        if last is None or self.graphs is None or last["id"] != action_id or last["ended"]:
            raise PitchMambaError(
                f"action_id: {action_id} is not under way, so its end is repeated, late or early."
            )
        kind, result = (
            fields.word(message, "type_name", spadl.TYPES),
            fields.word(message, "result_name", spadl.RESULTS, NOBODY),
        )
        end = _optional_end(message)
        whole = np.array([kind]), np.array([result]), np.array([end or (math.nan, math.nan)])
        (known_result,), (known_end,) = layout.as_known(*whole)
        completed = kind in spadl.PASSES and result in (spadl.SUCCESS, NOBODY)
        recipient = (
            self.row(featuriser, last["side"], message, "recipient_id") if completed else NOBODY
        )
        bodypart = fields.word(message, "bodypart_name", spadl.BODYPARTS, 0)
        outcome = np.array([(*known_end, kind, bodypart, known_result, recipient)], layout.OUTCOME)
        feed = _one_action(
            np.zeros(1, layout.OPENING),
            np.zeros(1, layout.SETTLED),
            outcome,
            np.zeros(0, layout.SIGHTING),
            _NO_VIEW,
        )
        fold(
            self.state,
            feed,
            featuriser.settings,
            Graphs(*(array[-1:] for array in self.graphs)),
            False,
            True,
        )
        self.last = last | {"ended": True, "type": kind, "result": result, "end": end}
        return recipient

    def _sightings(
        self, featuriser: Featuriser, clock: tuple[int, float], side: int, actor: int
    ) -> tuple[Array, Array]:
        """The waiting frame as the acting team sees it, unless it is stale or later than the action."""
        frame = self.frame
        if not (
            frame
            and featuriser.graph.positions
            and frame["clock"][0] == clock[0]
            and -1e-6 <= clock[1] - frame["clock"][1] <= STALE_S
        ):
            return np.zeros(0, layout.SIGHTING), _NO_VIEW
        rows = []
        for thing in frame["seen"]:
            player = (
                NOBODY
                if thing["side"] is None
                else self.row(featuriser, thing["side"], thing, "player_id", enrols=False)
            )
            kind = (
                layout.BALL
                if thing["side"] is None
                else layout.TEAMMATE
                if thing["side"] == side
                else layout.OPPONENT
            )
            acts = kind == layout.TEAMMATE and (thing["actor"] or player == actor != NOBODY)
            motion = (math.nan if value is None else value for value in thing["motion"])
            rows.append(
                (*thing["place"], *motion, layout.ACTOR if acts else kind, player, thing["keeper"])
            )
        sightings: Array = np.array(rows, layout.SIGHTING)
        view = np.array(frame["view"], np.float32).reshape(-1, 2)
        if frame["side"] != side:
            sightings["x"], sightings["y"] = LENGTH - sightings["x"], WIDTH - sightings["y"]
            sightings["vx"], sightings["vy"] = -sightings["vx"], -sightings["vy"]
            view = np.array((LENGTH, WIDTH), np.float32) - view
        return sightings, view


def _clock(message: Message) -> tuple[int, float]:
    return fields.whole(message, "period_id", 1, 4), fields.number(
        message, "time_seconds", 0, MAX_PERIOD_S
    )


def _place(message: Message, x: str, y: str, margin_m: float = 1e-6) -> tuple[float, float]:
    return fields.number(message, x, -margin_m, LENGTH + margin_m), fields.number(
        message, y, -margin_m, WIDTH + margin_m
    )


def _optional_end(message: Message) -> tuple[float, float] | None:
    given = any(
        fields.number(message, key, -math.inf, math.inf, None) is not None
        for key in ("end_x", "end_y")
    )
    return _place(message, "end_x", "end_y") if given else None


def _settled(last: dict[str, Any], previous: Message, side: int, x: float, y: float) -> Array:
    """The last action's final result and end: as corrected, as sent, or as this action shows them."""
    same_team = side == last["side"]
    shown = (
        last["result"] if last["result"] != NOBODY else spadl.SUCCESS if same_team else spadl.FAIL
    )
    end = _optional_end(previous) if "end_x" in previous else last["end"]
    if end is None and last["type"] == spadl.CLEARANCE and "end_x" not in previous:
        end = (x, y) if same_team else (LENGTH - x, WIDTH - y)
    result = fields.word(previous, "result_name", spadl.RESULTS, shown)
    return np.array([(*(end or (math.nan, math.nan)), result)], layout.SETTLED)


def _one_action(
    opening: Array, settled: Array, outcome: Array, sightings: Array, view: Array
) -> Messages:
    changes = np.zeros(0, layout.CHANGE)
    return Messages(
        opening,
        settled,
        outcome,
        changes,
        sightings,
        np.array([0, len(sightings)]),
        view,
        np.array([0, len(view)]),
    )
