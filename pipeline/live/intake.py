"""From a message to the records that it changes. Nothing is changed until all of it has passed."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from pitchmamba.data import PitchMambaError, spadl
from pitchmamba.data.build import MAX_ACTIONS
from pitchmamba.data.match import MAX_PLAYERS
from pitchmamba.data.sense.clocks import MAX_PERIOD_S
from pitchmamba.data.tracking.motion import LEAD_S
from pitchmamba.pipeline.live import fields, frames, tracking
from pitchmamba.pipeline.live.fields import Message
from pitchmamba.pipeline.live.log import Key, Log, Updates, key_of

_OPENING = "period_id", "time_seconds", "team_id", "player_id", "start_x", "start_y"
_OUTCOME = "type_name", "result_name", "end_x", "end_y", "bodypart_name", "recipient_id"
_SETTLED = "result_name", "end_x", "end_y"


class Repeated(PitchMambaError):
    """The log has this message already."""


class Intake:
    """Takes in one message. ``features`` names the run's own features of an action."""

    def __init__(self, log: Log, features: Sequence[str]):
        self.log, self.features = log, features
        self.updates: Updates = {}

    @property
    def header(self) -> dict[str, Any]:
        empty: dict[str, Any] = {"provider": None, "teams": [], "players": []}
        return self.updates.get("match") or self.log.records.get("match") or empty

    def take(self, kind: str, message: Message) -> Updates:
        handler: Callable[[Message], None] = getattr(self, f"_{kind}")
        handler(message)
        return self.updates

    def _match(self, message: Message) -> None:
        """It may come late, and then puts names to the teams and players that have acted."""
        early = self.header
        if "listed" in early:
            raise Repeated(f"game_id: match {message['game_id']} has already begun.")
        teams = [fields.identifier(message, f"{side}_team_id") for side in ("home", "away")]
        if teams[0] == teams[1]:
            raise PitchMambaError(f"away_team_id: {teams[1]} is also the home team.")
        if others := set(early["teams"]) - set(teams):
            raise PitchMambaError(f"home_team_id: team {min(others)} has acted in this match.")
        provider = fields.identifier(message, "provider", None)
        self.updates["match"] = {
            "provider": provider,
            "teams": teams,
            "players": [],
            "listed": True,
            "lead_s": fields.number(message, "lead_s", 0, 5, LEAD_S),
        }
        for player in fields.objects(message, "players", MAX_PLAYERS):
            fields.identifier(player, "player_id")
            self._player(self._team(player), player, "player_id", bool(player.get("starter")))
        for team, player, *_ in early["players"]:
            self._player(team, {"player_id": player}, "player_id")

    def _change(self, message: Message) -> None:
        team, keys = self._team(message), self.log.keys
        leaves = fields.identifier(message, "player_out", None)
        known = any(p[0] == team and str(p[1]) == leaves for p in self.header["players"])
        enters = self._player(team, message, "player_in")
        if not known and (leaves is not None or enters is None):
            raise PitchMambaError(f"player_out: found {leaves}, expected a player of that team.")
        since = fields.whole(message, "action_id", 0, 2**53, None)
        changes = self.log.records.get("changes", [])
        related = [c for c in changes if c[1] == team and {leaves, enters} & set(c[2:]) - {None}]
        for earlier in related if since is not None else related[-1:]:
            if earlier[2:] == [leaves, enters] and since in (None, earlier[0]):
                raise Repeated("player_in: this change is repeated.")
        since = (keys[-1][2] + 1 if keys else 0) if since is None else since
        self.updates["changes"] = sorted(
            [*changes, [since, team, leaves, enters]], key=lambda c: c[0]
        )

    def _frame(self, message: Message) -> None:
        frame = frames.parsed(message, self._team)
        if frame["team_id"] is None:
            right = message.get("attacks_right") and self._team(
                {"team_id": message["attacks_right"]}
            )
            self.updates |= tracking.noted(self.log, frame, self.header["teams"], right)
        self.updates |= frames.taken_in(self.log, frame)

    def _begin(self, message: Message) -> None:
        action_id = fields.whole(message, "action_id", 0, 2**53)
        if "opening" in (action := self.log.action(action_id)):
            raise Repeated(
                f"action_id: {action_id} is repeated. To change it, send a correct message."
            )
        if len(self.log.keys) >= MAX_ACTIONS:
            raise PitchMambaError(f"action_id: a match has at most {MAX_ACTIONS:,} actions.")
        given = fields.part(message, "features")
        own = [fields.number(given, name, -1e30, 1e30, None) for name in self.features]
        action = action | {"opening": self._opening(message), "features": own}
        key = self._placed(action, action_id)
        touch = fields.number(message, "touch_seconds", 0, MAX_PERIOD_S, key[1])
        if seen := tracking.frame_for(
            self.log, action["opening"], touch - self.header.get("lead_s", LEAD_S)
        ):
            action = {"frame": seen} | action
        self.updates[f"action {action_id}"] = action
        self.updates |= frames.given_to(self.log, action, action_id)
        if "outcome" in action:  # its end came first
            self._player(action["opening"]["team_id"], action["outcome"], "recipient_id")
        if previous := fields.part(message, "previous"):
            before = self.log.keys[: self.log.position(key)]
            last = fields.whole(previous, "action_id", 0, 2**53, before[-1][2] if before else None)
            if last is not None and last != action_id:
                self._settle(last, previous)

    def _end(self, message: Message) -> None:
        action_id = fields.whole(message, "action_id", 0, 2**53)
        if "outcome" in (action := self.log.action(action_id)):
            raise Repeated(
                f"action_id: the end of {action_id} is repeated. To change it, send a correct message."
            )
        outcome = self._outcome(action, dict(message) | action.get("retyped", {}))
        seen = frames.people(message, "freeze_frame", self._team)
        self.updates[f"action {action_id}"] = (
            action | {"outcome": outcome} | ({"shot_frame": seen} if seen else {})
        )

    def _correct(self, message: Message) -> None:
        """The fields that it gives replace those that the action had."""
        action_id = fields.whole(message, "action_id", 0, 2**53)
        action = dict(self.log.action(action_id))
        fields.only(message, ("message", "game_id", "action_id", *_OPENING, *_OUTCOME))
        for half, names in (("opening", _OPENING), ("outcome", _OUTCOME)):
            if new := {name: message[name] for name in names if name in message}:
                if half not in action:
                    raise PitchMambaError(f"action_id: the {half} of {action_id} has not come.")
                whole = action[half] | new
                action[half] = (
                    self._opening(whole) if half == "opening" else self._outcome(action, whole)
                )
        action["settled"] = {k: v for k, v in action.get("settled", {}).items() if k not in message}
        if "opening" in action:
            self._placed(action, action_id)
        self.updates[f"action {action_id}"] = action

    def _delete(self, message: Message) -> None:
        action_id = fields.whole(message, "action_id", 0, 2**53)
        if not self.log.action(action_id):
            raise Repeated(f"action_id: there is no action {action_id} to delete.")
        self.updates[f"action {action_id}"] = None

    def _close(self, message: Message) -> None:
        self.updates = dict.fromkeys(self.log.records) | {"closed": True}

    def _placed(self, action: dict[str, Any], action_id: int) -> Key:
        """Actions go by their clocks. One whose id is out of step with both neighbours' has a wrong one."""
        key = key_of(action, action_id)
        assert key is not None
        at = self.log.position(key)
        later = [other for other in self.log.keys[at : at + 3] if other[2] != action_id]
        earlier = [other for other in self.log.keys[max(0, at - 3) : at] if other[2] != action_id]
        if len(later) > 1 and later[0][2] < later[1][2] < action_id:
            raise PitchMambaError(
                f"time_seconds: {key[1]} in period {key[0]} is before action {later[0][2]}."
            )
        if len(earlier) > 1 and action_id < earlier[-2][2] < earlier[-1][2]:
            raise PitchMambaError(
                f"time_seconds: {key[1]} in period {key[0]} is after action {earlier[-1][2]}."
            )
        for other in later if earlier else ():
            if other[2] < earlier[-1][2] < action_id:  # its clock was far ahead of its time
                self.updates[f"action {other[2]}"] = None
        return key

    def _settle(self, action_id: int, previous: Message) -> None:
        fields.only(previous, ("action_id", *_OUTCOME))
        action = dict(self.updates.get(f"action {action_id}") or self.log.action(action_id))
        checked = self._outcome(action, {"type_name": spadl.TYPES[0]} | dict(previous))
        given = {name: checked[name] for name in _OUTCOME if name in previous}
        action["settled"] = action.get("settled", {}) | {
            n: given.pop(n) for n in _SETTLED if n in given
        }
        if given:  # it is retyped, whether or not its end has come
            half = "outcome" if "outcome" in action else "retyped"
            action[half] = action.get(half, {}) | given
        self.updates[f"action {action_id}"] = action

    def _opening(self, message: Message) -> dict[str, Any]:
        team = self._team(message)
        player = self._player(team, message, "player_id")
        values = *fields.clock(message), team, player, *fields.place(message, "start_x", "start_y")
        return dict(zip(_OPENING, values, strict=True))

    def _outcome(self, action: dict[str, Any], message: Message) -> dict[str, Any]:
        ends = (
            fields.number(message, key, -math.inf, math.inf, None) for key in ("end_x", "end_y")
        )
        end = (
            fields.place(message, "end_x", "end_y")
            if any(v is not None for v in ends)
            else (None, None)
        )
        if "opening" in action:
            self._player(action["opening"]["team_id"], message, "recipient_id")
        values = (
            fields.word(message, "type_name", spadl.TYPES),
            fields.word(message, "result_name", spadl.RESULTS, None),
            *end,
            fields.word(message, "bodypart_name", spadl.BODYPARTS, spadl.BODYPARTS[0]),
            fields.identifier(message, "recipient_id", None),
        )
        return dict(zip(_OUTCOME, values, strict=True))

    def _team(self, message: Message) -> str:
        team, teams = fields.identifier(message, "team_id"), self.header["teams"]
        if team not in teams:
            if len(teams) == 2:
                raise PitchMambaError(f"team_id: found {team}, expected {' or '.join(teams)}.")
            self.updates["match"] = self.header | {"teams": [*teams, team]}
        return team

    def _player(self, team: str, message: Message, key: str, starter: bool = False) -> str | None:
        """The id in this field. A player who is new joins the sheet, under the id as it was given."""
        player, players = fields.identifier(message, key, None), self.header["players"]
        if player is not None and not any(p[0] == team and str(p[1]) == player for p in players):
            if len(players) == MAX_PLAYERS:
                raise PitchMambaError(
                    f"{key}: {player} would be one more than the limit of {MAX_PLAYERS} players."
                )
            role = spadl.ROLES.index(fields.word(message, "role", spadl.ROLES, spadl.ROLES[0]))
            given = player if isinstance(message[key], str) else int(player)
            self.updates["match"] = self.header | {
                "players": [*players, [team, given, role, starter]]
            }
        return player
