"""Adapters that turn Wyscout's raw events into OpenSTARLab's and LEM's rows, as our matches.

Each has an action set of its own, and the second question predicts the next row. What a class does
not say goes in as extra features. Those describe the row's own outcome, which is fair only because
the first question is not used.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from pitchmamba.data import Match, spadl
from pitchmamba.data.action_sets import ActionSet
from pitchmamba.data.build import build_match
from pitchmamba.data.feed import Cut, Feed, Source
from pitchmamba.data.files import File
from pitchmamba.data.match import MatchInfo
from pitchmamba.data.providers.wyscout import WyscoutFeed
from pitchmamba.data.providers.wyscout_actions import TAGS
from pitchmamba.pipeline.features.custom import feature, symmetric

Event = dict[str, Any]
MARKER = "_"
_PASSES = "short_pass", "long_pass", "high_pass", "cross"
OPENSTARLAB = ActionSet(
    (*_PASSES, "carry", "dribble", "goal", "shot", MARKER),
    passes=_PASSES,
    open_passes=_PASSES[:3],
    shots=("goal", "shot"),
    restarts=("cross",),
    habits=(*((name,) for name in _PASSES), ("carry", "dribble"), ("goal", "shot")),
    placeless=(MARKER,),
)
_SUBTYPES = (
    0,
    *range(10, 14),
    *range(20, 28),
    *range(30, 37),
    40,
    50,
    51,
    *range(70, 73),
    *range(80, 87),
    90,
    91,
    100,
)


def _subtypes(*numbers: int) -> tuple[str, ...]:
    return tuple(map(str, numbers))


#: Wyscout's subtypes, by their numbers. Offside has none, and is 0.
_OPEN = _subtypes(*range(80, 87))
LEM = ActionSet(
    (*_OPEN, *(name for name in _subtypes(*_SUBTYPES) if name not in _OPEN)),
    passes=_OPEN + _subtypes(30, 31, 32, 34, 36),
    open_passes=_OPEN,
    shots=_subtypes(33, 35, 100),
    restarts=_subtypes(*range(30, 37)),
    habits=tuple(
        _subtypes(*group)
        for group in ([85, 86], [80, 83, 84], [11, 70], [33, 35, 100], [71], [10, 12, 13], [36])
    ),
    placeless=_subtypes(90, 91),
)
#: Tags that describe the event itself. Assists, key passes and the like are hindsight.
_TAGS = (
    101,
    102,
    401,
    402,
    403,
    501,
    502,
    503,
    504,
    601,
    602,
    701,
    702,
    703,
    801,
    901,
    1302,
    1401,
    1601,
    1801,
    1802,
    2101,
)


def _register(name: str, value: pl.Expr) -> str:
    def function(match: Match) -> pl.Expr:
        return value

    function.__name__ = name
    feature(symmetric(function))
    return name


_OWN = [_register(f"wyscout_subtype_{s}", pl.col("subtype") == s) for s in _SUBTYPES]
_BEFORE = [_register(f"wyscout_follows_{s}", pl.col("before") == s) for s in _SUBTYPES]
_TAGGED = {
    tag: _register(f"wyscout_tag_{tag}", pl.col("tags") & 2**i > 0) for i, tag in enumerate(_TAGS)
}
_HOME = _register("wyscout_home", pl.col("home"))
_CLASS = [
    _register(f"openstarlab_{name}", pl.col("type_id") == kind)
    for kind, name in enumerate(OPENSTARLAB.types)
]
FEATURES = {
    "openstarlab": [*_CLASS, _TAGGED[1801], _HOME],
    "openstarlab-full": [*_CLASS, *_OWN, *_BEFORE, *_TAGGED.values(), _HOME],
    "lem": [*_OWN, _TAGGED[101], _TAGGED[1801], _HOME],
}


def _tags(event: Event) -> set[int]:
    return {tag for tag, bit in TAGS.items() if event["tags"] & bit}


def openstarlab_class(event: Event, before: Event | None) -> str | None:
    subtype, tags = event["subtype"], _tags(event)
    if subtype in (85, 86, 82, 81, 80, 34, 36, 31):
        dx, dy = event["end_x"] - event["x"], event["end_y"] - event["y"]
        return "short_pass" if np.hypot(1.05 * dx, 0.68 * dy) < 45 else "long_pass"
    follows_own = subtype == 10 and before is not None and before["team"] == event["team"]
    if (
        (event["event"] == 1 and tags & {501, 502, 503, 504})
        or (subtype == 72 and not tags)
        or follows_own
    ):
        return "dribble"
    if subtype == 100 and 101 in tags:
        return "goal"
    return {
        83: "high_pass",
        30: "cross",
        32: "cross",
        70: "carry",
        100: "shot",
        33: "shot",
        35: "shot",
    }.get(subtype)


@dataclass(frozen=True)
class Adapted:
    """A Wyscout source, as one protocol's rows. Its matches stay in memory."""

    source: Source
    protocol: str
    several = True

    @property
    def files(self) -> tuple[File, ...]:
        return ()

    def feeds(self) -> Iterator[Feed]:
        return (
            _AdaptedFeed(feed, self.protocol)
            for feed in self.source.feeds()
            if isinstance(feed, WyscoutFeed)
        )


@dataclass(frozen=True)
class _AdaptedFeed:
    feed: WyscoutFeed
    protocol: str

    @property
    def info(self) -> MatchInfo:
        return self.feed.info

    @property
    def action_set(self) -> ActionSet:
        return LEM if self.protocol == "lem" else OPENSTARLAB

    def cut(self, at: Cut) -> "_AdaptedFeed":
        return replace(self, feed=self.feed.cut(at))

    def convert(self) -> Match | None:
        events = self.feed.events.filter(pl.col("period") < 5).drop_nulls("x").to_dicts()
        rows = pl.DataFrame(list(self._rows(events)), infer_schema_length=None)
        if rows.is_empty():
            return None
        full = self.protocol == "openstarlab-full"
        if not full:
            rows = rows.with_columns(
                pl.lit(None).cast(rows.schema[c]).alias(c) for c in ("player_id", "end_x", "end_y")
            )
        info = replace(
            self.feed.info, provider=self.protocol, kickoff=None, stated_score=None
        )  # they split by id
        players, changes = self.feed.team_sheets() if full else (None, None)
        match = build_match(info, rows, players, changes, self.action_set)
        extras = rows.select(
            "subtype", "before", "tags", home=pl.col("team_id") == info.home_team_id
        )
        return match and replace(match, actions=match.actions.hstack(extras))

    def _rows(self, events: list[Event]) -> Iterator[dict[str, Any]]:
        last, marker, classes = None, {"type_id": OPENSTARLAB.types.index(MARKER)}, self.action_set
        for before, event in zip([None, *events], events, strict=False):
            subtype, tags = event["subtype"], _tags(event)
            name = str(subtype if subtype in _SUBTYPES else 0)
            if classes is OPENSTARLAB and not (name := openstarlab_class(event, before) or ""):
                continue
            period, seconds, kind = event["period"], event["seconds"], classes.types.index(name)
            start, end = (
                (min(max(x, 0), 100) * 1.05, (100 - min(max(y, 0), 100)) * 0.68)
                for x, y in ((event["x"], event["y"]), (event["end_x"], event["end_y"]))
            )
            row = {
                "original_event_id": str(event["id"]),
                "period_id": period,
                "time_seconds": float(int(seconds)) if self.protocol == "lem" else seconds,
                "team_id": str(event["team"]),
                "player_id": str(event["player"]) if event["player"] else None,
                **dict(zip(spadl.PLACES, (*start, *end), strict=True)),
                "type_id": kind,
                # A success among shots is a goal, which keeps the score right.
                "result_id": int(101 in tags if name in classes.shots else 1801 in tags),
                "bodypart_id": 0,
                "subtype": subtype,
                "before": before["subtype"] if before else -1,
                "tags": sum(2**i for i, tag in enumerate(_TAGS) if tag in tags),
            }
            if last and (last["team_id"], last["period_id"]) != (row["team_id"], period):
                yield last | marker
            last = None if self.protocol == "lem" else row
            yield row
        if last:
            yield last | marker
