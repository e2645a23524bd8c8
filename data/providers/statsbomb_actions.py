"""StatsBomb's events to SPADL rows. They are the rows that socceraction gives."""

from typing import Any

import polars as pl

from pitchmamba.data import spadl
from pitchmamba.data.build import CLEARANCE_ENDS

LENGTH, WIDTH = 120, 80
DISMISSALS = ("Red Card", "Second Yellow")
_kind, _subtype, _outcome = pl.col("kind"), pl.col("subtype"), pl.col("outcome")
_pass, _keeper = _kind == "Pass", _kind == "Goal Keeper"
_SAVES = (
    "Save",
    "Shot Saved",
    "Shot Saved Off Target",
    "Shot Saved to Post",
    "Penalty Saved",
    "Penalty Saved to Post",
)


def _choice(names: tuple[str, ...], *cases: tuple[pl.Expr, str], otherwise: str) -> pl.Expr:
    chain: Any = pl
    for condition, name in cases:
        chain = chain.when(condition).then(names.index(name))
    return chain.otherwise(names.index(otherwise))


_lofted = (pl.col("height") == "High Pass") | pl.col("cross")
_TYPE = _choice(
    spadl.TYPES,
    (_pass & _outcome.is_in(["Injury Clearance", "Unknown"]), "non_action"),
    (_pass & (_subtype == "Free Kick") & _lofted, "freekick_crossed"),
    (_pass & (_subtype == "Free Kick"), "freekick_short"),
    (_pass & (_subtype == "Corner") & _lofted, "corner_crossed"),
    (_pass & (_subtype == "Corner"), "corner_short"),
    (_pass & (_subtype == "Goal Kick"), "goalkick"),
    (_pass & (_subtype == "Throw-in"), "throw_in"),
    (_pass & pl.col("cross"), "cross"),
    (_pass, "pass"),
    (_kind == "Carry", "dribble"),
    (_kind == "Dribble", "take_on"),
    (_kind == "Foul Committed", "foul"),
    ((_kind == "Duel") & (_subtype == "Tackle"), "tackle"),
    (_kind == "Interception", "interception"),
    ((_kind == "Shot") & (_subtype == "Free Kick"), "shot_freekick"),
    ((_kind == "Shot") & (_subtype == "Penalty"), "shot_penalty"),
    (_kind == "Shot", "shot"),
    (_keeper & _subtype.is_in(_SAVES), "keeper_save"),
    (_keeper & _subtype.is_in(["Collected", "Keeper Sweeper"]), "keeper_claim"),
    (_keeper & (_subtype == "Punch"), "keeper_punch"),
    (_kind == "Clearance", "clearance"),
    (_kind.is_in(["Miscontrol", "Own Goal Against"]), "bad_touch"),
    otherwise="non_action",
)
_FAILURES = ["Incomplete", "Out", "Lost In Play", "Lost Out", "In Play Danger", "No Touch"]
_RESULT = _choice(
    spadl.RESULTS,
    (_kind == "Own Goal Against", "owngoal"),
    (_outcome == "Pass Offside", "offside"),
    (pl.col("card").is_in(DISMISSALS), "red_card"),
    (pl.col("card").is_not_null(), "yellow_card"),
    ((_kind == "Shot") & _outcome.ne_missing("Goal"), "fail"),
    (_kind.is_in(["Foul Committed", "Miscontrol"]), "fail"),
    (_outcome.is_in(_FAILURES) & (_kind != "Shot"), "fail"),
    otherwise="success",
)
_part = pl.col("body_part")
_BODYPART = _choice(
    spadl.BODYPARTS,
    (_part == "Head", "head"),
    (_part == "Left Foot", "foot_left"),
    (_part == "Right Foot", "foot_right"),
    (_part == "Drop Kick", "foot"),
    (_part.is_not_null() | _keeper | (_subtype == "Throw-in"), "other"),
    otherwise="foot",
)
#: A pass that cuts the ball out is two actions. These make the first of its two copies.
_SPLITS = (_pass & (_subtype == "Interception")).fill_null(False)
_copy = pl.col("id") == pl.col("id").shift(-1)
_INTERCEPTION = [
    pl.when(_copy).then(value).otherwise(name).alias(name)
    for name, value in {
        "kind": pl.lit("Interception"),
        "end_x": pl.col("x"),
        "end_y": pl.col("y"),
        **dict.fromkeys(("outcome", "body_part", "other"), pl.lit(None)),
    }.items()
]


def _spadl_columns(cell: float) -> dict[str, pl.Expr]:
    """A place is the far corner of a cell, so its centre lies half a cell back."""

    def x(yards: pl.Expr) -> pl.Expr:
        return ((yards - cell / 2) / LENGTH * spadl.LENGTH_M).clip(0, spadl.LENGTH_M)

    def y(yards: pl.Expr, half: Any = cell / 2) -> pl.Expr:
        return (spadl.WIDTH_M - (yards - half) / WIDTH * spadl.WIDTH_M).clip(0, spadl.WIDTH_M)

    def start(axis: str) -> pl.Expr:
        # On the old grid only shots have decimals, which would give their type away.
        return pl.col(axis).round() if cell == 1 else pl.col(axis)

    return {
        "original_event_id": pl.col("id"),
        "period_id": pl.col("period"),
        "time_seconds": pl.col("seconds"),
        "team_id": pl.col("team"),
        "player_id": pl.col("player"),
        "recipient_id": pl.when(_pass).then("other"),
        "type_id": pl.col("type_id"),
        "result_id": _RESULT,
        "bodypart_id": _BODYPART,
        "start_x": x(start("x")),
        "start_y": y(start("y")),
        "end_x": x(pl.col("end_x")),
        "end_y": y(pl.col("end_y"), pl.when("in_goal_mouth").then(0.05).otherwise(cell / 2)),
        "provider_xg": pl.col("xg"),
    }


_SPADL = {True: _spadl_columns(0.1), False: _spadl_columns(1)}


def to_actions(events: pl.DataFrame, fine_grid: bool) -> tuple[pl.DataFrame, int]:
    """The actions among one match's events in order, and how many more had no place."""
    rows = events[
        events.select(pl.int_range(pl.len()).repeat_by(1 + _SPLITS).explode()).to_series()
    ]
    rows = rows.with_columns(_INTERCEPTION).with_columns(type_id=_TYPE)
    rows = rows.filter(pl.col("type_id") != spadl.NO_TYPE)
    placed = rows.drop_nulls("x")
    actions = placed.select(**_SPADL[fine_grid]).with_columns(CLEARANCE_ENDS)
    return actions, rows.height - placed.height


def falsified(event: dict[str, Any]) -> dict[str, Any]:
    """A pass with another outcome, that opens the same way."""
    if event["kind"] == "Own Goal Against":
        return event
    return event | {
        "kind": "Pass",
        # An interception makes an action of its own, which has already happened.
        "subtype": "Interception" if event["subtype"] == "Interception" else None,
        "outcome": None if event["outcome"] else "Incomplete",
        "cross": not event["cross"],
        "end_x": (event["x"] + 31) % 79,
        "end_y": (event["y"] + 31) % 79,
        **dict.fromkeys(("body_part", "card", "other", "xg")),
    }
