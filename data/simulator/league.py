"""The simulated league as matches with named positions, and its true probabilities."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property
from itertools import permutations

import numpy as np
import polars as pl

from pitchmamba.data import spadl
from pitchmamba.data.build import build_match, with_positions
from pitchmamba.data.feed import Cut, Feed, falsified
from pitchmamba.data.files import File
from pitchmamba.data.match import KINDS, Match, MatchInfo
from pitchmamba.data.simulator.engine import ROLES, SQUAD, TEAM, Action, play, substitution_minute

_CLUBS = ("Alder", "Birch", "Cedar", "Érable", "Fir", "Hazel")
_PLACES = ("GK", "RB", "RCB", "LCB", "LB", "RCM", "DM", "LCM", "RW", "ST", "LW", "Sub")
_FIXTURES = sorted(
    permutations(range(1, len(_CLUBS) + 1), 2),
    key=lambda pair: ((pair[1] - pair[0]) % len(_CLUBS), pair),
)


@dataclass(frozen=True)
class League:
    """A source for ``load``. The defaults are the data set named ``demo``."""

    matches: int = 20
    minutes: float = 20.0
    seed: int = 0
    #: Pairs of a team's id and one of the engine's ``HABITS``.
    habits: tuple[tuple[int, str], ...] = ()
    several = True

    @property
    def files(self) -> tuple[File, ...]:
        return ()

    def games(self) -> Iterator["Game"]:
        return (Game(self, number) for number in range(self.matches))

    def feeds(self) -> Iterator[Feed]:
        return self.games()

    def truth(self) -> pl.DataFrame:
        """The true chances at each action, keyed by ``game_id`` and ``action_id``."""
        return pl.concat(game.truth() for game in self.games())


@dataclass(frozen=True)
class Game:
    league: League
    number: int
    until: Cut | None = None

    @property
    def game_id(self) -> str:
        return str(10_000 * (self.league.seed + 1) + self.number)

    @property
    def teams(self) -> tuple[int, ...]:
        return _FIXTURES[self.number % len(_FIXTURES)]

    @property
    def info(self) -> MatchInfo:
        home, away = map(str, self.teams)
        names = {str(team): f"{_CLUBS[team - 1]} (simulated)" for team in self.teams}
        kickoff = (datetime(2030, 8, 1, 15) + timedelta(days=self.number)).isoformat()
        return MatchInfo(
            "simulated",
            self.game_id,
            home,
            away,
            "the simulated league",
            names,
            kickoff,
            "Simulated",
            True,
        )

    @cached_property
    def actions(self) -> list[Action]:
        habits = [[h for who, h in self.league.habits if who == team] for team in self.teams]
        actions = play(
            np.random.default_rng([self.league.seed, self.number]), self.league.minutes, habits
        )
        return actions[: self.until.action_id + 1] if self.until else actions

    def player_ids(self, action: Action) -> list[int]:
        return (100 * np.repeat(self.teams, TEAM) + action.squad + 1).tolist()

    def event_id(self, number: int) -> int:
        return int(self.game_id) * 100_000 + number

    def players(self) -> pl.DataFrame:
        rows = [
            (
                str(team),
                str(100 * team + n + 1),
                f"{_CLUBS[team - 1]} {_PLACES[n]}",
                ROLES[n],
                n < TEAM,
                n + 1,
            )
            for team in self.teams
            for n in range(SQUAD)
        ]
        return pl.DataFrame(
            rows, ["team_id", "player_id", "name", "role_id", "starter", "shirt"], orient="row"
        )

    def changes(self) -> pl.DataFrame:
        minute = substitution_minute(self.league.minutes)
        rows = [
            (str(team), minute, str(100 * team + 10), str(100 * team + SQUAD))
            for team in self.teams
        ]
        return pl.DataFrame(rows, ["team_id", "minute", "player_out", "player_in"], orient="row")

    def table(self) -> pl.DataFrame:
        """SPADL rows, with each team playing left to right."""
        rows = [
            (
                self.event_id(i),
                a.period,
                a.seconds,
                self.teams[a.team],
                self.player_ids(a)[a.actor],
                *a.facing(a.start),
                *a.facing(a.end),
                spadl.TYPES.index(a.type),
                spadl.RESULTS.index(a.result),
                0,
            )
            for i, a in enumerate(self.actions)
        ]
        columns = [
            "original_event_id",
            "period_id",
            "time_seconds",
            "team_id",
            "player_id",
            *spadl.PLACES,
        ]
        return pl.DataFrame(rows, [*columns, "type_id", "result_id", "bodypart_id"], orient="row")

    def truth(self) -> pl.DataFrame:
        return pl.DataFrame(
            [
                {"game_id": int(self.game_id), "action_id": i}
                | {f"p_type_{name}": a.p_type.get(name, 0.0) for name in spadl.TYPES}
                | {
                    "candidates": [
                        {"player_id": who, "p_pass": p}
                        for who, p in zip(self.player_ids(a), a.p_pass.tolist(), strict=True)
                        if p
                    ]
                }
                | {"remembered_action_id": a.remembered}
                for i, a in enumerate(self.actions)
            ],
            schema_overrides={"remembered_action_id": pl.Int64},
        )

    def cut(self, at: Cut) -> "Game":
        return replace(self, until=at)

    def convert(self) -> Match | None:
        table, size = self.table(), 2 * TEAM
        if self.until and not self.until.ended:
            table = pl.concat([table[:-1], falsified(table[-1:])])
        if (match := build_match(self.info, table, self.players(), self.changes())) is None:
            return None
        actors = np.array([a.actor for a in self.actions])[:, None]
        kinds = np.where(
            np.arange(size) == actors, 0, np.where(np.arange(size) // TEAM == actors // TEAM, 1, 2)
        )
        places = np.concatenate([a.facing(a.places) for a in self.actions])
        positions = {
            "action_id": np.repeat(np.arange(len(actors)), size),
            "kind": pl.Series(KINDS).gather(kinds.ravel()),
            "player_id": [who for a in self.actions for who in self.player_ids(a)],
            "keeper": np.tile(np.arange(size) % TEAM == 0, len(actors)),
            "x": places[:, 0],
            "y": places[:, 1],
        }
        return with_positions(match, pl.DataFrame(positions))
