"""Which tracked player is which player of the events."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from pitchmamba.data import spadl
from pitchmamba.data.match import PLAYERS, Match, from_rows
from pitchmamba.data.sense.line_ups import lawful_changes
from pitchmamba.data.tracking.tracks import Person, Tracks


@dataclass(frozen=True)
class Squads:
    """By column of the tracks, the ball's included. ``ids`` are the events', or None if unmatched."""

    away: NDArray[Any]
    ids: list[str | None]
    keeper: NDArray[Any]
    people: tuple[Person, ...]

    def columns(self, player_ids: pl.Series, away: NDArray[Any]) -> NDArray[Any]:
        """Each player's column, or 0 if he is not tracked."""
        column = {
            key: i for i, key in enumerate(zip(self.away.tolist(), self.ids, strict=True)) if key[1]
        }
        return np.array(
            [column.get(key, 0) for key in zip(away.tolist(), player_ids, strict=True)], int
        )

    def with_line_up(self, match: Match, positions: pl.DataFrame) -> Match:
        """Where the events have no line-up, a player enters when he is first tracked."""
        if match.info.has_line_ups or not any(self.ids):
            return match
        teams = match.info.home_team_id, match.info.away_team_id
        named = {c: (teams[self.away[c].item()], who) for c, who in enumerate(self.ids) if who}
        frames = positions.group_by("action_id", maintain_order=True).agg("column").rows()
        sighted = {action: [named[c] for c in columns if c in named] for action, columns in frames}
        tracked = [
            (*named[c], *self.people[c - 1][3:], False)
            for c in sorted(named.keys() & set(positions["column"]))
        ]
        players = (
            pl.concat([from_rows(tracked, PLAYERS), match.players])
            .group_by("team_id", "player_id", maintain_order=True)
            .agg(pl.all().drop_nulls().first())
        )
        changes = lawful_changes(match.actions, players, match.changes.clear(), Counter(), sighted)
        return replace(match, players=players, changes=changes)


def identify(match: Match, tracks: Tracks) -> Squads:
    """By id if both feeds use the same ones, else by shirt number, else not at all."""
    info, people = match.info, tracks.people
    sheet = {
        (team != info.home_team_id, player): shirt
        for team, player, shirt in match.players.select("team_id", "player_id", "shirt").rows()
    }
    tracked = {(p.away, p.player_id) for p in people}
    agree, oppose = (
        sum((away ^ swap, player) in tracked for away, player in sheet) for swap in (False, True)
    )
    # A table without home_team_id does not say which team is at home.
    swapped = oppose > agree or tracks.team_ids == (info.away_team_id, info.home_team_id)
    away = [p.away ^ swapped for p in people]
    if 2 * max(agree, oppose) >= min(len(sheet), len(tracked)) > 0:
        ids: list[str | None] = [p.player_id for p in people]
    else:
        by_shirt = {
            (side, shirt): player for (side, player), shirt in sheet.items() if shirt is not None
        }
        ids = [by_shirt.get((side, p.shirt)) for side, p in zip(away, people, strict=True)]
    keepers = set(match.players.filter(role_id=spadl.ROLES.index("goalkeeper"))["player_id"])
    keeper = [
        p.role_id == spadl.ROLES.index("goalkeeper") or i in keepers
        for p, i in zip(people, ids, strict=True)
    ]
    return Squads(np.array([False, *away]), [None, *ids], np.array([False, *keeper]), people)
