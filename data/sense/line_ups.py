"""Who is on the pitch."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from pitchmamba.data import spadl
from pitchmamba.data.match import CHANGES, from_rows

TEAM_SIZE = 11
#: Who leaves and who enters. Either may be None.
Change = tuple[Any, Any]
_KEEPERS_OWN = spadl.type_ids("goalkick", "keeper_claim", "keeper_punch", "keeper_pick_up")


@dataclass
class Side:
    """One team's players on the pitch, never more than the laws allow.

    Each method returns the changes that follow. It knows only what it has been told so far.
    """

    roles: dict[Any, int] = field(default_factory=dict)
    #: For each player on the pitch: when he came on, when he was last seen, and how often.
    playing: dict[Any, tuple[int, int, int]] = field(default_factory=dict)
    #: For each player who is said to have left: his substitute, until that one is seen, or None.
    gone: dict[Any, Any] = field(default_factory=dict)
    now: int = 0

    @property
    def size(self) -> int:
        return TEAM_SIZE - list(self.gone.values()).count(None)

    def change(self, leaves: Any, enters: Any) -> list[Change]:
        """A change that the feed states. Someone who leaves unreplaced has been sent off."""
        self.gone.pop(enters, None)
        if leaves in self.playing and enters not in self.playing:
            self.gone[leaves] = enters
        return self._swap(leaves, enters)

    def sees(self, player: Any) -> list[Change]:
        """Someone has acted or been tracked, and so is on the pitch."""
        self.now += 1
        changes = [] if player in self.playing else self._swap(self.gone.pop(player, None), player)
        came, _, times = self.playing[player]
        self.playing[player] = came, self.now, times + 1
        if not times:
            self.gone = {left: came for left, came in self.gone.items() if came != player}
        return changes

    def _swap(self, leaves: Any, enters: Any) -> list[Change]:
        if self.playing.pop(leaves, None) is None:
            leaves = None
        if enters in self.playing:
            enters = None
        if enters is not None:
            if self.playing and len(self.playing) >= self.size and leaves is None:
                del self.playing[leaves := self._most_likely_gone(enters)]
            self.playing[enters] = self.now, self.now, 0
        return [] if leaves is enters is None else [(leaves, enters)]

    def _most_likely_gone(self, enters: Any) -> Any:
        """Whoever has missed most of his usual involvement. Only a keeper replaces a keeper."""

        def overdue(player: Any) -> tuple[bool, float]:
            came, last, seen = self.playing[player]
            keepers = (self.roles.get(who) == spadl.GOALKEEPER for who in (player, enters))
            rate = (seen + 1) / (last - came + TEAM_SIZE)
            return len(set(keepers)) == 1, (self.now - last) * rate

        return max(self.playing, key=overdue)


@dataclass
class LineUps:
    """Both sides, as a match goes on. A change is a team, who leaves and who enters."""

    sides: defaultdict[str, Side] = field(default_factory=lambda: defaultdict(Side))
    repairs: Counter[str] = field(default_factory=Counter)
    #: A sheet's minute is vague, so a player who acts after it is on for that action alone.
    leaving_again: list[tuple[str, Any, Any]] = field(default_factory=list)

    @classmethod
    def at_kick_off(cls, players: Sequence[tuple[Any, ...]]) -> "LineUps":
        """From each player's team, id, role and whether he starts."""
        line_ups = cls()
        line_ups.learn_roles(players)
        for team, player, _, starter in players:
            if starter:
                line_ups.sides[team].change(None, player)
        return line_ups

    def learn_roles(self, players: Sequence[tuple[Any, ...]]) -> None:
        for team, player, role, _ in players:
            self.sides[team].roles[player] = role

    def copy(self) -> "LineUps":
        sides = {
            t: Side({**s.roles}, {**s.playing}, {**s.gone}, s.now) for t, s in self.sides.items()
        }
        return LineUps(defaultdict(Side, sides), leaving_again=self.leaving_again)

    def begin(
        self, stated: Iterable[Sequence[Any]], seen: Iterable[tuple[str, Any]]
    ) -> list[tuple[str, Any, Any]]:
        """The changes before an action: those stated, and those that follow from who is seen."""
        due, self.leaving_again = [*stated, *self.leaving_again], []
        changes = [(team, *swap) for team, *pair in due for swap in self.sides[team].change(*pair)]
        for team, player in seen:
            too_early = player in self.sides[team].gone
            for leaves, enters in self.sides[team].sees(player) if player is not None else ():
                changes.append((team, leaves, enters))
                if too_early:
                    self.repairs["action by a player who is said to have left"] += 1
                    self.leaving_again.append((team, enters, leaves))
                elif leaves is not None:
                    self.repairs["substitution inferred from who acts"] += 1
        return changes

    def end(self, team: str, player: Any, kind: int) -> None:
        roles = self.sides[team].roles
        if kind in _KEEPERS_OWN and player is not None and spadl.GOALKEEPER not in roles.values():
            roles[player] = spadl.GOALKEEPER


def checked_starters(players: pl.DataFrame) -> tuple[pl.DataFrame, list[str]]:
    """A sheet with too many starters says nothing, so that team's players enter as they act."""
    counts = Counter(players.filter("starter")["team_id"])
    doubts = [f"team {team} has {n} starters" for team, n in counts.items() if n != TEAM_SIZE]
    if crowded := [team for team, n in counts.items() if n > TEAM_SIZE]:
        players = players.with_columns(pl.col("starter") & ~pl.col("team_id").is_in(crowded))
    return players, doubts


def placed_changes(changes: pl.DataFrame, actions: pl.DataFrame) -> pl.DataFrame:
    """Tie each of ``TIMED_CHANGES`` to the first action that it applies to."""
    period, seconds = actions["period_id"].to_numpy(), actions["time_seconds"].to_numpy()
    clock = seconds + np.array(spadl.PERIOD_START_S)[period - 1]
    placed = []
    for team, leaves, enters, in_period, at, minute in changes.rows():
        if minute is None:
            due = (period > in_period) | ((period == in_period) & (seconds > at))
        elif minute in (45, 46):  # how team sheets write half-time
            due = period > 1
        else:
            due = (clock >= 60 * minute) & ((period > 1) | (minute < 45))
        # A minute is vague, so the new player may act before it. A timed change is an event of
        # the feed, and until it comes nobody knows who left.
        if minute is not None and enters is not None:
            acts = actions["player_id"].eq_missing(enters) & (actions["team_id"] == team)
            due |= acts.to_numpy()
        if due.any():
            placed.append((int(due.argmax()), team, leaves, enters))
    return from_rows(sorted(placed, key=lambda change: change[0]), CHANGES)


def lawful_changes(
    actions: pl.DataFrame,
    players: pl.DataFrame,
    stated: pl.DataFrame,
    repairs: Counter[str],
    sighted: Mapping[int, Iterable[tuple[str, str]]] | None = None,
) -> pl.DataFrame:
    """The stated changes, and those that the actions show to be missing.

    ``sighted`` gives the team and id of everyone who is tracked as an action begins.
    """
    line_ups = LineUps.at_kick_off(players["team_id", "player_id", "role_id", "starter"].rows())
    due, changes = stated.rows_by_key("action_id"), []
    columns = (actions[c].to_list() for c in ("team_id", "player_id", "type_id"))
    for action, (team, player, kind) in enumerate(zip(*columns, strict=True)):
        seen = [*(sighted.get(action, ()) if sighted else ()), (team, player)]
        changes += [(action, *change) for change in line_ups.begin(due.get(action, ()), seen)]
        line_ups.end(team, player, kind)
    repairs.update(line_ups.repairs)
    return from_rows(changes, CHANGES)
