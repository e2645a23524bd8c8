"""Which tracked player is which player of the events."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from pitchmamba.data import spadl
from pitchmamba.data.build import conform
from pitchmamba.data.match import CHANGES, PLAYERS, Match
from pitchmamba.data.providers.tracks import Person, Tracks

_TEAM_SIZE = 11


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
        """Where the events have no line-up, a player enters when he is first seen.

        He then replaces whoever of a full team has gone unseen for longest.
        """
        if match.players["starter"].any() or not any(self.ids):
            return match
        last_seen: list[dict[int, int]] = [{}, {}]
        entered, changes = {0: None}, []
        for action, columns in (
            positions.group_by("action_id", maintain_order=True).agg("column").rows()
        ):
            for column in columns:
                if column in last_seen[self.away[column].item()]:
                    last_seen[self.away[column].item()][column] = action
            for column in (c for c in columns if c not in entered and self.ids[c]):
                team, leaves = last_seen[self.away[column].item()], None
                if (
                    len(team) >= _TEAM_SIZE
                    and team[oldest := min(team, key=team.__getitem__)] < action
                ):
                    leaves = self.ids[oldest]
                    del team[oldest]
                entered[column], team[column] = None, action
                changes.append((action, leaves, self.ids[column]))
        teams = match.info.home_team_id, match.info.away_team_id
        tracked = [
            (
                teams[self.away[c].item()],
                self.ids[c],
                self.people[c - 1].name,
                self.people[c - 1].role_id,
                False,
            )
            for c in entered
            if c
        ]
        players = conform(pl.DataFrame(tracked, list(PLAYERS)[:5], orient="row"), PLAYERS)
        players = (
            pl.concat([players, match.players])
            .group_by("team_id", "player_id", maintain_order=True)
            .agg(pl.all().drop_nulls().first())
        )
        return replace(match, players=players, changes=pl.DataFrame(changes, CHANGES, orient="row"))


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
