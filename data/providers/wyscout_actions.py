"""Wyscout v2 events to SPADL rows, by socceraction's rules.

Its converter's steps are called one by one. That shows which values they take from later rows,
leaves out the inserted dribbles, and avoids the row-by-row pandas calls that take most of its time.
"""

import warnings
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from pitchmamba.data import spadl
from pitchmamba.data.build import ending_clearances

if TYPE_CHECKING:
    import pandas as pd

Event = dict[str, Any]

PERIODS = {"1H": 1, "2H": 2, "E1": 3, "E2": 4, "P": 5}
_DUEL, _PASS, _SAVE = 1, 8, 9
_GOAL_KICK, _TOUCH, _CROSS, _HEAD_PASS, _SIMPLE_PASS = 34, 72, 80, 82, 85
_ACCURATE, _NOT_ACCURATE, _INTERCEPTION = 1801, 1802, 1401


def clock(event: Event) -> tuple[int, float]:
    return PERIODS[event["matchPeriod"]], float(event["eventSec"])


def to_actions(events: list[Event]) -> tuple[pl.DataFrame, dict[str, int]]:
    """The actions among one match's events, and the counts of what was dropped or repaired."""
    from socceraction.spadl import wyscout as rules

    unique = list({event["id"]: event for event in events}.values())
    table, clipped = _event_table(unique, rules.wyscout_tags)
    recorded = table.set_index("event_id")[["accurate", "not_accurate", "end_x", "end_y"]].copy()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)  # socceraction's use of pandas
        table = rules.fix_wyscout_events(table)
    columns = {name: values.tolist() for name, values in table.items()}
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    recorded = recorded.loc[table["event_id"]].reset_index(drop=True)
    # Later events rewrite some duels and touches as passes. A sliding tackle among them stays a
    # tackle, so it only needs its own result and end back.
    rewritten = table["may_derive"] & table["subtype_id"].isin([_HEAD_PASS, _SIMPLE_PASS])
    as_passes = set(table["event_id"][rewritten & (table["type_id"] == _PASS)])
    changed = set(table["event_id"][rewritten])
    # A duel is rewritten by the event after its partner, so the partner's history holds that too.
    duels = (pair for pair in pairwise(unique) if pair[0]["eventId"] == pair[1]["eventId"] == _DUEL)
    partners = {str(second["id"]) for first, second in duels if str(first["id"]) in changed}
    own_tags = recorded[["accurate", "not_accurate"]].to_dict("records")
    actions = table[["event_id", "period_id", "team_id", "player_id", *spadl.PLACES]].assign(
        time_seconds=table["milliseconds"] / 1000,
        type_id=[rules.determine_type_id(row) for row in rows],
        bodypart_id=[rules.determine_bodypart_id(row) for row in rows],
        result_id=[rules.determine_result_id(row) for row in rows],
        known_result_id=[
            rules.determine_result_id(row | {"offside": 0} | (tags if undo else {}))
            for row, tags, undo in zip(rows, own_tags, rewritten, strict=True)
        ],
        known_end_x=(recorded["end_x"] * spadl.LENGTH_M / 100).where(rewritten),
        known_end_y=((100 - recorded["end_y"]) * spadl.WIDTH_M / 100).where(rewritten),
        end_late=table["event_id"].isin(as_passes),
        derived=table["event_id"].isin(as_passes | partners),
        no_end=(table["end_x"] == table["end_y"]) & table["end_x"].isin([0, 100]),
    )
    actions = rules.fix_actions(rules.remove_non_actions(actions))
    converted = _finish(pl.DataFrame({name: actions[name].to_numpy() for name in actions}))
    return converted, {
        "repeated event dropped": len(events) - len(unique),
        "event that is no SPADL action dropped": len(unique) - actions["event_id"].nunique(),
        "coordinate outside the pitch clipped": clipped,
        "end point that stands for 'no point' masked": converted["end_x"].null_count(),
        "duel or touch read as a pass from later events": int(actions["end_late"].sum()),
    }


def falsified(event: Event) -> Event:
    """Another kind of event, with another outcome, that opens the same way."""
    start = event["positions"][0]
    tags = {tag["id"] for tag in event["tags"]}
    if event["subEventId"] == _GOAL_KICK:
        start = {"x": 500 / spadl.LENGTH_M, "y": 50}
    elif event["eventId"] == _SAVE:
        start = {axis: 100 - event["positions"][-1][axis] for axis in "xy"}
    # An interception tag makes an action of its own, which has already happened.
    splits = event["eventId"] == _PASS or event["subEventId"] in (70, 71)
    kept = [_INTERCEPTION] if splits and _INTERCEPTION in tags else []
    return event | {
        "eventId": _PASS,
        "subEventId": _SIMPLE_PASS if event["subEventId"] == _CROSS else _CROSS,
        "positions": [start, {axis: (event["positions"][-1][axis] + 37) % 99 for axis in "xy"}],
        "tags": [{"id": t} for t in (*kept, _NOT_ACCURATE if _ACCURATE in tags else _ACCURATE)],
    }


def _event_table(events: list[Event], tags: list[tuple[int, str]]) -> tuple["pd.DataFrame", int]:
    """The table that socceraction's rules expect, and how many coordinates were clipped."""
    import pandas as pd

    column = {tag: number for number, (tag, _) in enumerate(tags)}
    flags = np.zeros((len(events), len(tags)), dtype=bool)
    places = np.full((len(events), 4), np.nan)
    for row, event in enumerate(events):
        for tag in event["tags"]:
            if tag["id"] in column:
                flags[row, column[tag["id"]]] = True
        if points := event["positions"]:
            places[row] = points[0]["x"], points[0]["y"], points[-1]["x"], points[-1]["y"]
    kind = np.array([int(event["eventId"]) for event in events])
    subtype = np.array([int(event["subEventId"] or 0) for event in events])
    period, seconds = np.array([clock(event) for event in events]).T
    basics = {
        "event_id": [str(event["id"]) for event in events],
        "period_id": period.astype(int),
        "milliseconds": seconds * 1000,
        "team_id": [int(event["teamId"]) for event in events],
        "player_id": [int(event["playerId"] or 0) for event in events],
        "type_id": kind,
        "subtype_id": subtype,
        "may_derive": (kind == _DUEL) | (subtype == _TOUCH),
    }
    parts = [
        pd.DataFrame(basics),
        pd.DataFrame(places.clip(0, 100), columns=list(spadl.PLACES)),
        pd.DataFrame(flags, columns=[name for _, name in tags]),
    ]
    return pd.concat(parts, axis=1), int(((places < 0) | (places > 100)).sum())


def _finish(actions: pl.DataFrame) -> pl.DataFrame:
    foul = pl.col("type_id") == spadl.TYPES.index("foul")  # ends where it starts
    actions = actions.with_columns(
        pl.when(foul | ~pl.col("no_end")).then(pl.col("end_x", "end_y")),
        result_late="end_late",
        original_event_id=pl.col("event_id").cast(pl.String),
        player_id=pl.col("player_id").replace(0, None),
    )
    return ending_clearances(actions)
