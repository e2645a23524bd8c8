"""Who is on the pitch."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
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
    playing: dict[Any, list[int]] = field(default_factory=dict)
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
        record = self.playing[player]
        record[1:] = self.now, record[2] + 1
        if record[2] == 1:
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
            self.playing[enters] = [self.now, self.now, 0]
        return [] if leaves is enters is None else [(leaves, enters)]

    def _most_likely_gone(self, enters: Any) -> Any:
        """Whoever has missed most of his usual involvement. Only a keeper replaces a keeper."""

        def overdue(player: Any) -> tuple[bool, float]:
            came, last, seen = self.playing[player]
            keepers = (self.roles.get(who) == spadl.GOALKEEPER for who in (player, enters))
            rate = (seen + 1) / (last - came + TEAM_SIZE)
            return len(set(keepers)) == 1, (self.now - last) * rate

        return max(self.playing, key=overdue)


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
    sides: defaultdict[str, Side] = defaultdict(Side)
    for team, player, role, starter in players.select(
        "team_id", "player_id", "role_id", "starter"
    ).rows():
        sides[team].roles[player] = role
        if starter:
            sides[team].change(None, player)
    due: defaultdict[int, list[tuple[str, Any, Any]]] = defaultdict(list)
    for action, *change in stated.rows():
        due[action].append(tuple(change))

    changes: list[tuple[Any, ...]] = []

    def see(action: int, team: str, player: str) -> None:
        too_early = player in sides[team].gone  # a sheet's minute is vague, so he leaves again
        for leaves, enters in sides[team].sees(player):
            changes.append((action, team, leaves, enters))
            if too_early:
                repairs["action by a player who is said to have left"] += 1
                due[action + 1].append((team, enters, leaves))
            elif leaves is not None:
                repairs["substitution inferred from who acts"] += 1

    columns = (actions[c].to_list() for c in ("team_id", "player_id", "type_id"))
    for action, (team, player, kind) in enumerate(zip(*columns, strict=True)):
        for changed, leaves, enters in due.pop(action, ()):
            changes += [(action, changed, *swap) for swap in sides[changed].change(leaves, enters)]
        for seen in sighted.get(action, ()) if sighted else ():
            see(action, *seen)
        if player is not None:
            see(action, team, player)
            if kind in _KEEPERS_OWN and spadl.GOALKEEPER not in sides[team].roles.values():
                sides[team].roles[player] = spadl.GOALKEEPER
    return from_rows(changes, CHANGES)
