"""The data frames that statsbombpy returns for events, 360 frames and matches, in memory or saved."""

import ast
import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import polars as pl

from pitchmamba.data import table_files
from pitchmamba.data.errors import PitchMambaError
from pitchmamba.data.feed import Feed, Item, Reading, Source
from pitchmamba.data.files import shaped
from pitchmamba.data.finding.kinds import Kind
from pitchmamba.data.finding.shelf import Shelf, game_id_of, likeliest, numbers
from pitchmamba.data.providers.facts import ident, stated_score
from pitchmamba.data.providers.statsbomb import Listing, statsbomb_feed
from pitchmamba.data.providers.statsbomb_events import DETAILS, Details, Event
from pitchmamba.data.providers.statsbomb_frames import Frame

_NAMED = ("type", "outcome", "body_part", "height", "card", "recipient", "replacement")
_NESTED = ("end_location", "freeze_frame")
_GROUPS = [name.rstrip("_") for name in DETAILS.values() if name != "tactics"]


def find(shelf: Shelf) -> Iterator[Source]:
    for table in shelf.take(Kind.STATSBOMBPY_EVENTS):
        frames = shelf.nearest(table, Kind.STATSBOMBPY_360, use=False)
        frames = likeliest(
            table, [f for f in frames if len(frames) == 1 or numbers(f) == numbers(table)]
        )
        shelf.used.update(frames[:1])
        parts = (
            table,
            frames[0] if frames else None,
            *shelf.nearest(table, Kind.STATSBOMBPY_MATCHES),
        )
        yield Reading(read, parts, {"game_id": game_id_of(table)}, several=True)


def read(item: Item, three_sixty: Item | None, *lists: Item, game_id: str) -> Iterator[Feed]:
    table = table_files.read_table(item)
    table_files.require(table, ("id", "index", "team"), "statsbombpy's events", item)
    ids = [c for c in table.columns if c.endswith("_id") and c != "period_id"]
    table = table.with_columns(table_files.ids(table, column, item) for column in ids)
    if "game_id" not in table.columns:
        table = table.with_columns(game_id=pl.lit(game_id))
    listed = [row for each in lists for row in table_files.read_table(each).to_dicts()]
    facts, dates = (
        {ident(row["game_id"]): row for row in listed},
        [row["match_date"] for row in listed],
    )
    frames = _frames(three_sixty) if three_sixty else {}
    for game in table.drop_nulls("game_id").partition_by("game_id"):
        rows = [
            {k: v for k, v in row.items() if v is not None} for row in game.iter_rows(named=True)
        ]
        events = _events(rows, item)
        listing = Listing(rows[0]["game_id"])
        if known := facts.get(listing.game_id):
            listing = _listing(known, dates, {e.team.name: ident(e.team.id) for e in events}, item)
        shown = [frames[event.id] for event in events if event.id in frames]
        yield statsbomb_feed(listing, str(item), events, frames=shown)


def _listing(row: dict[str, Any], dates: list[Any], teams: dict[Any, Any], origin: Item) -> Listing:
    day = table_files.kickoff(row["match_date"], origin, dates)
    return Listing(
        str(ident(row["game_id"])),
        teams.get(row["home_team"]),
        day and table_files.kickoff(f"{day[:10]} {row.get('kick_off') or ''}".strip(), origin),
        ident(row.get("competition")),
        stated_score(row.get("home_score"), row.get("away_score")),
    )


def _value(cell: Any, origin: Item) -> Any:
    """A list or a dictionary, which a saved table holds as Python or JSON wrote it."""
    if not isinstance(cell, str):
        return cell
    with suppress(ValueError, RecursionError):
        return json.loads(cell)
    with suppress(ValueError, SyntaxError, RecursionError, MemoryError):
        # numpy prints its arrays without commas.
        return (
            ast.literal_eval(cell) if "," in cell else [float(v) for v in cell.strip("[]").split()]
        )
    raise PitchMambaError(f"{origin}: found {cell[:40]!r}, expected a list such as [60.0, 40.0].")


def _events(rows: list[dict[str, Any]], origin: Item) -> list[Event]:
    """Back in StatsBomb's own shape. Older versions of statsbombpy give some names without ids."""
    known = {
        row[c]: row[f"{c}_id"]
        for c in ("team", "player")
        for row in rows
        if c in row and f"{c}_id" in row
    }

    def named(row: dict[str, Any], column: str) -> dict[str, Any] | None:
        name = row.get(column)
        return name and {"name": name, "id": row.get(f"{column}_id") or known.get(name, name)}

    events = []
    for row in rows:
        event = {c: row.get(c) for c in ("id", "index", "period", "timestamp")}
        event |= {c: named(row, c) for c in ("type", "team", "player", "position")}
        event |= {c: _value(row.get(c), origin) for c in ("location", "tactics")}
        event["timestamp"] = (
            event["timestamp"] if isinstance(event["timestamp"], int) else str(event["timestamp"])
        )
        group = DETAILS.get(row.get("type", ""), "").rstrip("_")
        if group in _GROUPS:
            event[group] = {
                field: named(row, column)
                if field in _NAMED
                else _value(row[column], origin)
                if field in _NESTED
                else row[column]
                for field in Details.__struct_fields__
                if (column := f"{group}_{field}") in row
            }
        events.append(shaped(event, Event, f"{origin}, row {row[table_files.ROW]}", "an event"))
    return events


def _frames(item: Item) -> dict[str, Frame]:
    """statsbombpy gives one row for each player in each frame."""
    people: defaultdict[str, list[Any]] = defaultdict(list)
    areas = {}
    for row in table_files.read_table(item).iter_rows(named=True):
        if row["id"] not in areas:
            areas[row["id"]] = _value(row["visible_area"], item)
        if "freeze_frame" in row:
            people[row["id"]] += _value(row["freeze_frame"], item) or []
        elif row["location"] is not None:
            people[row["id"]].append(row | {"location": _value(row["location"], item)})
    frames = [
        {"event_uuid": k, "freeze_frame": people[k], "visible_area": v} for k, v in areas.items()
    ]
    return {frame.event_uuid: frame for frame in shaped(frames, list[Frame], item, "360 frames")}
