"""SPADL tables as socceraction's users keep them: CSV, Parquet, an HDF5 store or a data frame."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from pitchmamba.data import spadl
from pitchmamba.data.build import build_match, turned
from pitchmamba.data.errors import PitchMambaError
from pitchmamba.data.feed import Feed, Moment, Source
from pitchmamba.data.match import Match, MatchInfo
from pitchmamba.data.providers import spadl_checks as checks
from pitchmamba.data.providers.table_files import (
    HDF5,
    PARQUET,
    TEXT,
    from_frame,
    ids,
    read_tables,
)

_SUFFIXES = TEXT + PARQUET + HDF5
_BESIDE = ("games", "teams", "players")
_IGNORED = ("player_games", "competitions", "truth", "predictions", "readme")
_DRIBBLE = spadl.TYPES.index("dribble")


def find(path: Path) -> list[Source]:
    folder = path if path.is_dir() else path.parent
    tables = [
        file
        for file in sorted(folder.iterdir())
        if file.suffix.lower() in _SUFFIXES and file.name[0] != "."
    ]
    beside = tuple(file for file in tables if file.stem.lower() in _BESIDE)
    if path.is_dir():
        actions = [file for file in tables if file.stem.lower() not in _BESIDE + _IGNORED]
    else:
        actions = [path] if path.suffix.lower() in _SUFFIXES else []
    return [TableSource(file, () if file.suffix.lower() in HDF5 else beside) for file in actions]


@dataclass(frozen=True, eq=False)
class TableSource:
    #: A file, or a pandas or polars frame.
    table: Any
    beside: tuple[Path, ...] = ()

    @property
    def files(self) -> tuple[Path, ...]:
        return (self.table, *self.beside) if isinstance(self.table, Path) else ()

    def feeds(self) -> Iterator[Feed]:
        origin = str(self.table) if self.files else "the data frame"
        tables = read_tables(self.table) if self.files else {"1": from_frame(self.table, origin)}
        if self.files and self.table.suffix.lower() in HDF5:
            parts = {name: t for name, t in tables.items() if name.startswith("actions")}
        else:
            parts = dict(tables)
        if not any(part.height for part in parts.values()):
            raise PitchMambaError(f"{origin}: holds no actions.")
        for file in self.beside:
            tables |= {name.lower(): table for name, table in read_tables(file).items()}
        rows = pl.concat(
            [
                checks.typed(t, name.removeprefix("actions/game_"), origin)
                for name, t in parts.items()
                if t.height
            ],
            how="diagonal_relaxed",
        )
        games = _by_id(tables.get("games"), "game_id", origin)
        teams, players = (
            _by_id(tables.get(f"{kind}s"), f"{kind}_id", origin) for kind in ("team", "player")
        )
        matches = [checks.in_order(game, origin) for game in rows.partition_by("game_id")]
        one_way = checks.share_one_direction([game for game, _ in matches])
        sheets = [
            games.get(game["game_id"][0], {})
            | {k: v for k, v in game.row(0, named=True).items() if v is not None}
            for game, _ in matches
        ]
        dates = {facts.get("game_date") for facts in sheets}
        for (game, repairs), facts in zip(matches, sheets, strict=True):
            facts["game_date"] = checks.kickoff(facts.get("game_date"), origin, dates)
            yield _feed(
                game,
                facts,
                teams,
                players,
                checks.share_one_direction([game], one_way),
                repairs,
                origin,
            )


@dataclass(frozen=True)
class TableFeed:
    info: MatchInfo
    #: In order, each team playing left to right, and still with any inserted dribbles.
    rows: pl.DataFrame
    players: pl.DataFrame

    @property
    def game_id(self) -> str:
        return self.info.game_id

    def convert(self) -> Match | None:
        actions = self.rows.filter(~_inserted(self.rows))
        # Wyscout's "no point" survives conversion as one of two corners.
        no_point = pl.any_horizontal(
            ((pl.col("end_x") - x).abs() + (pl.col("end_y") - y).abs() < 1e-6)
            for x, y in ((0, spadl.WIDTH_M), (spadl.LENGTH_M, 0))
        ) & pl.col("type_id").is_in(spadl.PASSES + spadl.SHOTS)
        repairs = {
            "inserted dribble dropped": self.rows.height - actions.height,
            "end point that stands for 'no point' masked": actions.filter(no_point).height,
        }
        actions = actions.with_columns(pl.when(~no_point).then(pl.col("end_x", "end_y")))
        return build_match(
            replace(self.info, repairs=self.info.repairs | repairs), actions, self.players
        )

    def cut(self, moment: Moment) -> "TableFeed":
        placed = self.rows["start_x"].is_not_null() & self.rows["start_y"].is_not_null()
        last = (placed & ~_inserted(self.rows)).arg_true()[moment.action_id]
        row = self.rows[last : last + 1]
        return replace(
            self, rows=pl.concat([self.rows[:last], row if moment.ended else falsified(row)])
        )


def falsified(row: pl.DataFrame) -> pl.DataFrame:
    """A SPADL row with the same opening, and another type and outcome."""
    changed = row.with_columns(
        type_id=pl.col("type_id") == 0,
        result_id=pl.col("result_id") != spadl.SUCCESS,
        bodypart_id=pl.col("bodypart_id") == 0,
        end_x=(pl.col("start_x") + 37) % spadl.LENGTH_M,
        end_y=(pl.col("start_y") + 23) % spadl.WIDTH_M,
    )
    return changed.cast(row.schema)


def _inserted(rows: pl.DataFrame) -> pl.Series:
    """The dribbles that socceraction builds from the following action."""
    dribble = pl.col("type_id") == _DRIBBLE
    if "original_event_id" in rows.columns and rows["original_event_id"].count():
        return rows.select(dribble & pl.col("original_event_id").is_null()).to_series()
    time, team = pl.col("time_seconds"), pl.col("team_id")
    midway = (time - (time.shift(1) + time.shift(-1)) / 2).abs() < 0.011
    joins = pl.all_horizontal(
        team == team.shift(1),
        pl.col("player_id").eq_missing(pl.col("player_id").shift(-1)),
        *((pl.col(f"start_{a}") - pl.col(f"end_{a}").shift(1)).abs() < 0.02 for a in "xy"),
    )
    return rows.select((dribble & midway & joins).fill_null(False)).to_series()


def _by_id(table: pl.DataFrame | None, key: str, origin: str) -> dict[str, dict[str, Any]]:
    if table is None or key not in table.columns:
        return {}
    table = table.with_columns(ids(table, c, origin) for c in table.columns if c.endswith("_id"))
    return {row[key]: row for row in table.iter_rows(named=True)}


def _feed(
    game: pl.DataFrame,
    facts: dict[str, Any],
    teams: dict[str, dict[str, Any]],
    players: dict[str, dict[str, Any]],
    one_way: bool | None,
    repairs: dict[str, int],
    origin: str,
) -> TableFeed:
    where, home = f"{origin}, match {facts['game_id']}", facts.get("home_team_id")
    acting = game["team_id"].unique(maintain_order=True).to_list()
    sides = list(dict.fromkeys(filter(None, [home, *acting, facts.get("away_team_id")])))
    if len(sides) > 2:
        raise PitchMambaError(f"{where}: teams {', '.join(sides[:4])} are named, expected two.")
    if home is None and one_way is not False and len(acting) > 1:
        cause = (
            "the teams play towards opposite ends"
            if one_way
            else "too few actions show the direction of play"
        )
        raise PitchMambaError(
            f"{where}: {cause}, and home_team_id is missing. Add that column, or a games table "
            "beside the file."
        )
    if home is not None and one_way is not False:
        game = game.with_columns(turned(pl.col("team_id") != home, *spadl.PLACES))
    elif home is not None:
        repairs = repairs | {"match with home_team_id found already flipped": 1}
    for period in checks.backward_periods(game):
        raise PitchMambaError(
            f"{where}: in period {period}, most shots and goal kicks face the wrong way. SPADL has "
            "the home team play left to right throughout. Is home_team_id right?"
        )

    def names(kind: str, table: dict[str, dict[str, Any]]) -> dict[str, str]:
        known = {key: table.get(key, {}) for key in game[f"{kind}_id"].drop_nulls().unique()}
        found = {key: row.get("nickname") or row.get(f"{kind}_name") for key, row in known.items()}
        if f"{kind}_name" in game.columns:
            found |= dict(game.select(f"{kind}_id", f"{kind}_name").drop_nulls().unique().rows())
        return {key: str(name) for key, name in found.items() if name}

    provider = str(facts.get("provider", "spadl")).lower()
    info = MatchInfo(
        provider,
        facts["game_id"],
        sides[0],
        sides[1] if len(sides) > 1 else "unknown",
        origin,
        team_names=names("team", teams),
        kickoff=facts["game_date"],
        competition=facts.get("competition_id") and str(facts["competition_id"]),
        simulated=provider == "simulated",
        repairs=repairs,
    )
    people = game.select("team_id", "player_id").unique(maintain_order=True)
    name = pl.col("player_id").replace_strict(
        names("player", players), default=None, return_dtype=pl.String
    )
    return TableFeed(
        info,
        game.select(c for c in checks.KEPT if c in game.columns),
        people.with_columns(name=name),
    )
