"""What a SPADL table must satisfy, so that other units or a wrong order are never misread."""

import polars as pl

from pitchmamba.data import spadl
from pitchmamba.data.errors import PitchMambaError
from pitchmamba.data.sense.clocks import MAX_PERIOD_S
from pitchmamba.data.table_files import ROW, has_decimal_commas, ids, numbers, refuse

_VOCABULARIES = {"type": spadl.TYPES, "result": spadl.RESULTS, "bodypart": spadl.BODYPARTS}
_IDS = ("game_id", "original_event_id", "team_id", "player_id", "home_team_id", "away_team_id")
_NUMBERS = ("action_id", "period_id", "time_seconds", *spadl.PLACES)
#: The allow-list of columns that reach a match.
KEPT = (*_IDS[1:4], *_NUMBERS[1:], "type_id", "result_id", "bodypart_id")
_FACTS = ("team_name", "player_name", "game_date", "competition_id", "provider")
_ENOUGH = 30  # rows to judge a unit by


def typed(table: pl.DataFrame, default_game_id: str, origin: str) -> pl.DataFrame:
    """The known columns, as ids and numbers in their ranges."""
    have = set(table.columns)
    have |= {f"{kind}_id" for kind in _VOCABULARIES if f"{kind}_name" in have} | {"bodypart_id"}
    if missing := [column for column in KEPT[1:] if column not in have]:
        raise PitchMambaError(f"{origin}: not a SPADL table, since it lacks {', '.join(missing)}.")
    comma = has_decimal_commas(table, (*spadl.PLACES, "time_seconds"))
    columns = [ids(table, c, origin) for c in _IDS if c in table.columns]
    columns += [numbers(table, c, comma, origin) for c in _NUMBERS if c in table.columns]
    columns += [_class_ids(table, kind, origin) for kind in _VOCABULARIES]
    columns += [table[c].cast(pl.String) for c in _FACTS if c in table.columns]
    rows = pl.DataFrame([table[ROW], *columns])
    if "game_id" not in rows.columns:
        rows = rows.with_columns(game_id=pl.lit(default_game_id))
    for column in ("game_id", "team_id", "period_id", "time_seconds", "result_id"):
        refuse(rows, rows[column].is_null(), column, "a value. Is the file cut short?", origin)
    refuse(
        rows, ~rows["period_id"].is_in([1.0, 2.0, 3.0, 4.0, 5.0]), "period_id", "1 to 5.", origin
    )
    hint = "seconds since the period began. Is the clock in milliseconds?"
    refuse(
        rows, ~rows["time_seconds"].is_between(-60, 2 * MAX_PERIOD_S), "time_seconds", hint, origin
    )
    if "action_id" in rows.columns:
        whole = (rows["action_id"] % 1 == 0) & (rows["action_id"].abs() < 2**53)
        refuse(rows, ~whole, "action_id", "a whole number.", origin)
    for column in spadl.PLACES:
        size = spadl.LENGTH_M if column.endswith("x") else spadl.WIDTH_M
        hint = f"0 to {size:g} m. Is the file in a provider's units?"
        refuse(rows, ~rows[column].is_between(-1e-3, size + 1e-3), column, hint, origin)
        rows = rows.with_columns(pl.col(column).clip(0, size))
    if rows.height >= _ENOUGH and (rows["start_x"] <= 1.5).all():
        raise PitchMambaError(
            f"{origin}: start_x is never above 1.5, expected metres from 0 to 105."
        )
    # socceraction keeps Wyscout's 0 for an unknown player.
    return rows.with_columns(
        pl.col("player_id").replace("0", None),
        pl.col("bodypart_id").fill_null(0),
        pl.col("type_id").fill_null(spadl.NO_TYPE),
    )


def _class_ids(table: pl.DataFrame, kind: str, origin: str) -> pl.Series:
    """From the id column or the name column, which must agree. Either may hold ids or names."""
    names, found = _VOCABULARIES[kind], []
    lookup = {key: i for i, name in enumerate(names) for key in (name, str(i))}
    for column in (c for c in (f"{kind}_id", f"{kind}_name") if c in table.columns):
        words = ids(table, column, origin).str.to_lowercase().str.replace_all(r"[ -]", "_")
        found.append(words.replace_strict(lookup, default=None, return_dtype=pl.Int8))
        hint = f"one of SPADL's: {', '.join(names)}."
        refuse(table, found[-1].is_null() & words.is_not_null(), column, hint, origin)
        refuse(table, found[-1] != found[0], column, f"the name of that row's {kind}_id.", origin)
    values = (
        found[0].fill_null(found[-1])
        if found
        else pl.repeat(None, table.height, dtype=pl.Int8, eager=True)
    )
    return values.alias(f"{kind}_id")


def in_order(game: pl.DataFrame, origin: str) -> tuple[pl.DataFrame, dict[str, int]]:
    """One match's rows in order of time, without repeats, and the count of those."""
    unique = game.unique([c for c in game.columns if c != ROW], keep="first", maintain_order=True)
    numbered = "action_id" in game.columns and not game["action_id"].has_nulls()
    clock = pl.col("period_id") * 4 * MAX_PERIOD_S + pl.col("time_seconds")
    if numbered:
        hint = "a number that no other action of the period has."
        refuse(
            unique,
            ~unique.select(pl.struct("period_id", "action_id").is_first_distinct()).to_series(),
            "action_id",
            hint,
            origin,
        )
        unique = unique.sort("period_id", "action_id")
        jumps = unique.select(clock.diff() < -60).to_series()
        refuse(unique, jumps, "time_seconds", "no less than that of the action before it.", origin)
    elif unique.select((clock.diff() < 0).any()).item():
        hint = (
            "a time of its own: the rows are out of order, and without action_id ties cannot be "
            "sorted."
        )
        refuse(
            unique, unique.select(clock.is_duplicated()).to_series(), "time_seconds", hint, origin
        )
    rows = unique.sort(clock, maintain_order=True)
    return rows, {
        "repeated row dropped": game.height - rows.height,
        "action without a type": rows.filter(type_id=spadl.NO_TYPE).height,
    }
